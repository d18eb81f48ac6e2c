// The jobs for gathers and scatters. Both clamp their positions, as the kernels do.

PORTABLE Whole clampPosition(Whole position, long long size) {
    const auto clamp = [&](long long x) { return lesser(greater(x, 0LL), size - 1); };
    return {clamp(position.value), clamp(position.low), clamp(position.high)};
}

struct GatherJob {
    DType type;
    Planes source;
    Planes positions;
    Planes result;
    Walk walk; ///< Those three; the source does not move along the axis.
    long long axisSize;
    long long axisStride;
};

template <class Element>
PORTABLE void gatherOne(const GatherJob& job, const Cursor& cursor) {
    constexpr long long maxCandidates = 64;
    const Whole position = clampPosition(load<Whole>(job.positions, cursor.at[1]), job.axisSize);
    Element x = load<Element>(job.source, cursor.at[0] + position.value * job.axisStride);
    if (position.high - position.low >= maxCandidates)
        x = anything(x.value, job.type);
    else if (!isPoint(position))
        for (long long other = position.low; other <= position.high; ++other)
            x = either(x, load<Element>(job.source, cursor.at[0] + other * job.axisStride));
    store(job.result, cursor.at[2], x);
}

/// An item is an element.
PORTABLE void run(const GatherJob& job, Items items) {
    for (Cursor cursor = seek(job.walk, items.first); cursor.index < items.limit; advance(job.walk, cursor, items.step))
        isWhole(job.type) ? gatherOne<Whole>(job, cursor) : gatherOne<Real>(job, cursor);
}

/// `result` is dense, and starts as a copy of the tensor that is scattered into.
struct ScatterJob {
    enum class Pass {
        Overwrite,
        StartTallies, ///< These three accumulate. The first and the last have an item for each element of the result.
        Accumulate,
        StoreTotals,
    };
    Pass pass;
    Fold fold;
    Planes positions;
    Planes values;
    Planes result;
    Walk lines; ///< Those three, over all axes but the scattered one. An item is a line.
    long long steps;
    long long strides[3];
    long long axisSize;
    unsigned long long tallies;
};

template <class Element>
PORTABLE void scatterLine(const ScatterJob& job, long long line) {
    const Cursor start = seek(job.lines, line);
    const bool overwrites = job.pass == ScatterJob::Pass::Overwrite;
    Tally* tallies = pointerTo<Tally>(job.tallies);
    Whole doubted = {0, job.axisSize, -1};
    for (long long step = 0; step < job.steps; ++step) {
        const Whole position =
            clampPosition(load<Whole>(job.positions, start.at[0] + step * job.strides[0]), job.axisSize);
        const Element x = load<Element>(job.values, start.at[1] + step * job.strides[1]);
        const long long at = start.at[2] + position.value * job.strides[2];
        overwrites ? store(job.result, at, x) : include(job.fold, tallies[at], x);
        if (!isPoint(position))
            doubted = either(doubted, position);
    }
    for (long long position = doubted.low; position <= doubted.high; ++position) {
        const long long at = start.at[2] + position * job.strides[2];
        if (overwrites) {
            store(job.result, at, anything(load<Element>(job.result, at).value, job.fold.operation.type));
        } else {
            tallies[at].isAnything = true;
            tallies[at].whole = anything(tallies[at].whole.value, job.fold.operation.type);
        }
    }
}

template <class Element>
PORTABLE void scatterItem(const ScatterJob& job, long long item) {
    Tally* tallies = pointerTo<Tally>(job.tallies);
    if (job.pass == ScatterJob::Pass::StartTallies) {
        tallies[item] = {};
        include(job.fold, tallies[item], load<Element>(job.result, item));
    } else if (job.pass == ScatterJob::Pass::StoreTotals) {
        storeTotal(job.fold, tallies[item], job.result, item);
    } else {
        scatterLine<Element>(job, item);
    }
}

PORTABLE void run(const ScatterJob& job, Items items) {
    for (long long item = items.first; item < items.limit; item += items.step)
        isWhole(job.fold.operation.type) ? scatterItem<Whole>(job, item) : scatterItem<Real>(job, item);
}
