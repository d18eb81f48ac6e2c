// The job for sorting: a stable merge sort of positions, which lie dense as long long[row][rank].

struct SortJob {
    enum class Pass {
        Merge,  ///< Merges sorted runs of `width` in pairs. An item is an element.
        Doubts, ///< Gives any position to the ranks whose keys may lie in another order. An item is a row.
    };
    Pass pass;
    Planes keys;
    Walk rows;
    long long length;
    long long stride;
    bool descending;
    long long width;
    unsigned long long runs; ///< 0 before the first merge, when each position is in its own place.
    Planes result;
};

template <class T>
PORTABLE bool sortsBefore(const SortJob& job, T a, T b) {
    return job.descending ? a > b || (a != a && b == b) : a < b || (b != b && a == a);
}

/// An element's place in the merged run is its place in its own, plus the number of the other run's that precede it.
template <class Element>
PORTABLE void mergeOne(const SortJob& job, long long item) {
    const long long row = item / job.length, rank = item % job.length, start = seek(job.rows, row).at[0];
    const auto positionAt = [&](long long i) {
        return job.runs ? pointerTo<long long>(job.runs)[row * job.length + i] : i;
    };
    const auto keyAt = [&](long long i) { return load<Element>(job.keys, start + positionAt(i) * job.stride).value; };

    const long long ownRun = rank / job.width, otherStart = lesser((ownRun ^ 1) * job.width, job.length);
    const auto key = keyAt(rank);
    long long low = otherStart, high = lesser(otherStart + job.width, job.length);
    while (low < high) {
        const long long middle = (low + high) / 2;
        if (ownRun & 1 ? !sortsBefore(job, key, keyAt(middle)) : sortsBefore(job, keyAt(middle), key))
            low = middle + 1;
        else
            high = middle;
    }
    const long long merged = (ownRun & ~1LL) * job.width + rank % job.width + low - otherStart;
    store(job.result, row * job.length + merged, exactly(positionAt(rank)));
}

PORTABLE Real keyRange(Real x) {
    return isOnlyNan(x) ? exactly(infinite()) : isAnything(x) ? Real{0, -infinite(), infinite()} : x;
}
PORTABLE Real keyRange(Whole x) {
    return {0, double(x.low), double(x.high)};
}

/// Doubts each key that an earlier one may pass, going through the row forward or backward. Points keep their order.
template <class Element>
PORTABLE void doubtOverlaps(const SortJob& job, long long row, bool forward) {
    const long long start = seek(job.rows, row).at[0];
    double reachOfAll = notANumber(), reachOfDoubtful = notANumber();
    for (long long i = 0; i < job.length; ++i) {
        const long long at = row * job.length + (forward ? i : job.length - 1 - i);
        const long long position = load<Whole>(job.result, at).value;
        const Element key = load<Element>(job.keys, start + position * job.stride);
        const Real range = keyRange(key);
        const bool rising = forward != job.descending;
        const double near = rising ? range.low : -range.high, far = rising ? range.high : -range.low;
        if (near <= (isPoint(key) ? reachOfDoubtful : reachOfAll))
            store(job.result, at, Whole{position, 0, job.length - 1});
        reachOfAll = fmax(reachOfAll, far);
        reachOfDoubtful = isPoint(key) ? reachOfDoubtful : fmax(reachOfDoubtful, far);
    }
}

template <class Element>
PORTABLE void sortItem(const SortJob& job, long long item) {
    if (job.pass == SortJob::Pass::Merge)
        return mergeOne<Element>(job, item);
    doubtOverlaps<Element>(job, item, true);
    doubtOverlaps<Element>(job, item, false);
}

PORTABLE void run(const SortJob& job, Items items) {
    for (long long item = items.first; item < items.limit; item += items.step)
        isWhole(job.keys.valueType) ? sortItem<Whole>(job, item) : sortItem<Real>(job, item);
}
