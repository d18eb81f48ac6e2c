// What a reduction keeps of its terms, and the range that it allows the result in any order of evaluation.
//
// The worst case for a sum of n terms, n·u·Σ|x|, would pass a long sum that has lost whole terms. Rounding errors
// cancel like a random walk unless the terms repeat, so the allowance is that walk's, at six deviations or more.

// A one-pass mean and variance sum the terms' offsets from a centre, which starts as one of the terms. The sums are
// then up to 17 times the results, and their errors grow by these many unit roundoffs.
constexpr double onePassMeanUnits = 32;
constexpr double onePassVarianceUnits = 256;
// Equal terms round alike, so their errors add up, but only along one accumulator's run.
constexpr double longestRun = 16384;

enum class Moment { None, Mean, SquaredDeviations };

/// A reduction. Its op is Add, Mul, Maximum or Minimum, and for a moment Add.
struct Fold {
    Operation operation;
    Rounding rounding;
    double rewriteUnits; ///< The relative error allowed to a one-pass form of this sum, in unit roundoffs.
    double copies;       ///< How often a broadcast repeats each term.
    Moment moment;
};

/// What is known about the terms so far. It starts as all zeros.
struct Tally {
    long long count;
    Real real;
    Whole whole;
    // These are for a sum.
    double magnitude;   ///< Σ|x|, over the finite terms.
    double peak;        ///< No partial sum, in index order, is larger.
    double alternating; ///< The sum with every other term negated, which is how far two accumulators drift apart.
    double previous;    ///< The latest term that was not zero.
    double repeats;     ///< How many terms equalled `previous`,
    double repeated;    ///< and their Σ|x|.
    bool isInexact;     ///< Some term is not surely a whole number.
    bool isAnything;
    // A product's partial products lie between these two.
    double growth;
    double shrinkage;
    // These are for the moments. Measuring from the first term keeps the digits in which large terms differ.
    double origin;
    double meanOffset; ///< The mean, less `origin`.
    double deviations; ///< Σ (x − mean)².
    double radii;      ///< The sum of the squared distances from each term to the far end of its range.
};

/// Chan's rule for merging moments. `tally.count` already includes the `count` terms of the later part.
PORTABLE void addMoments(Tally& tally, long long count, double origin, double meanOffset, double deviations) {
    if (tally.count == count)
        tally.origin = origin;
    const double gap = (origin - tally.origin) + (meanOffset - tally.meanOffset);
    const double step = gap * double(count) / double(tally.count);
    tally.meanOffset += step;
    tally.deviations += deviations + double(tally.count - count) * step * gap;
}

PORTABLE void addToSum(Tally& tally, Real term) {
    const double size = magnitudeOf(term);
    tally.real = {tally.real.value + term.value, tally.real.low + term.low, tally.real.high + term.high};
    if (!isFiniteNumber(size)) {
        // A range that reaches infinity may hold numbers that overflow the sum.
        tally.isAnything |= !isPoint(term);
        return;
    }
    tally.magnitude += size;
    tally.alternating = term.value - tally.alternating;
    tally.peak = greater(fabs(tally.real.value), tally.peak);
    tally.isInexact = tally.isInexact || !(term.low == term.high && size < 0x1p31 && term.low == int(term.low));
    if (term.value == 0)
        return;
    if (term.value == tally.previous) {
        tally.repeats += 1;
        tally.repeated += size;
    }
    tally.previous = term.value;
}

PORTABLE void include(const Fold& fold, Tally& tally, Real term) {
    const bool isFirst = tally.count++ == 0;
    if (fold.moment != Moment::None) {
        const double radius = greater(term.value - term.low, term.high - term.value);
        tally.radii += radius * radius;
        addMoments(tally, 1, term.value, 0, 0);
    }
    if (fold.operation.op == Op::Add)
        return addToSum(tally, term);
    tally.real = isFirst ? term : rangeOf(fold.operation, tally.real, term);
    if (fold.operation.op != Op::Mul)
        return;
    const double size = term.value == 0 || !isFiniteNumber(term.value) ? 1 : fabs(term.value);
    tally.growth = (isFirst ? 1 : tally.growth) * greater(size, 1.0);
    tally.shrinkage = (isFirst ? 1 : tally.shrinkage) * lesser(size, 1.0);
}
PORTABLE void include(const Fold& fold, Tally& tally, Whole term) {
    tally.whole = tally.count++ == 0 ? term : rangeOf(fold.operation, tally.whole, term);
}

/// `later` is not empty.
PORTABLE void merge(const Fold& fold, Tally& tally, const Tally& later) {
    if (tally.count == 0) {
        tally = later;
        return;
    }
    tally.count += later.count;
    if (isWhole(fold.operation.type)) {
        tally.whole = rangeOf(fold.operation, tally.whole, later.whole);
    } else if (fold.operation.op != Op::Add) {
        tally.real = rangeOf(fold.operation, tally.real, later.real);
        tally.growth *= later.growth;
        tally.shrinkage *= later.shrinkage;
    } else {
        tally.peak = greater(fabs(tally.real.value) + later.peak, tally.peak);
        tally.real = {tally.real.value + later.real.value, tally.real.low + later.real.low,
                      tally.real.high + later.real.high};
        tally.magnitude += later.magnitude;
        tally.alternating = later.alternating + (later.count % 2 ? -tally.alternating : tally.alternating);
        tally.previous = later.previous;
        tally.repeats += later.repeats;
        tally.repeated += later.repeated;
        tally.isInexact |= later.isInexact;
        tally.isAnything |= later.isAnything;
        tally.radii += later.radii;
        addMoments(tally, later.count, later.origin, later.meanOffset, later.deviations);
    }
}

/// Whether overflow in some order of evaluation counts. Jittered runs leave it out, so that they still show an error.
PORTABLE bool heedsOverflow(const Rounding& rounding) {
    return rounding.arithmetic != Arithmetic::Jittered;
}

PORTABLE Real sumOf(const Fold& fold, const Tally& tally) {
    const Real sum = tally.real;
    if (tally.isAnything || (tally.magnitude > largestOf(fold.operation.type) && heedsOverflow(fold.rounding)))
        return anything(sum.value);
    if (!isFiniteNumber(sum.low))
        return exactly(sum.value);
    if (tally.count <= 1 || (!tally.isInexact && fold.rewriteUnits == 0 && tally.magnitude <= 0x1p24))
        return sum;
    const double coherent =
        lesser(tally.repeats, longestRun) * tally.repeated + lesser(fold.copies - 1, longestRun) * tally.magnitude;
    const double peak = greater(tally.peak, fabs(tally.alternating));
    const double units =
        (6 + fold.rewriteUnits) * tally.magnitude + 2 * sqrt(double(tally.count)) * peak + coherent / 2;
    return widened(sum, units * unitOf(fold.operation.type));
}

/// Unlike that of a sum, the error of a moment may not grow with the mean, but for the result's own rounding.
PORTABLE Real momentOf(const Fold& fold, const Tally& tally) {
    const DType type = fold.operation.type;
    const bool isMean = fold.moment == Moment::Mean;
    const double mean = tally.origin + tally.meanOffset, count = double(tally.count);
    const double value = isFiniteNumber(mean) ? (isMean ? mean : tally.deviations)
                         : isMean             ? tally.real.value
                                              : notANumber();
    // The root of Σ (x − mean)² is a seminorm, so moving the terms within their ranges changes it by at most `radius`.
    const double spread = sqrt(tally.deviations), radius = sqrt(tally.radii), most = spread + radius;
    const double largestSum = onePassMeanUnits * (isMean ? tally.magnitude : most * most);
    if (tally.isAnything || (largestSum > largestOf(type) && heedsOverflow(fold.rounding)))
        return anything(value);
    if (!isFiniteNumber(value) || most == 0)
        return exactly(value);

    if (!isMean) {
        const double least = greater(spread - radius, 0.0);
        const double units = onePassVarianceUnits + 2 * sqrt(count) + lesser(tally.repeats, longestRun) / 2;
        return withError({value, least * least, most * most}, units * unitOf(type), count * tiniestOf(type));
    }
    // Either bound holds. The sum's is the tighter one for terms around zero, and the spread's for terms far from it.
    const Real sum = sumOf(fold, tally);
    const double bySum = greater(sum.value - sum.low, sum.high - sum.value) / count;
    const double units = onePassMeanUnits + lesser(count, longestRun) / 2;
    const double bySpread = (radius + units * unitOf(type) * most) / sqrt(count);
    const Real range = widened(exactly(value), lesser(bySum, bySpread) + 2 * tiniestOf(type));
    return withError(range, 2 * unitOf(fold.rounding.type), 0);
}

PORTABLE Real realTotal(const Fold& fold, const Tally& tally) {
    if (fold.moment != Moment::None)
        return momentOf(fold, tally);
    if (fold.operation.op == Op::Add)
        return sumOf(fold, tally);
    const DType type = fold.operation.type;
    const bool leavesRange = tally.growth > largestOf(type) || tally.shrinkage < tiniestOf(type) * 0x1p24;
    if (fold.operation.op != Op::Mul || tally.count <= 2)
        return tally.real;
    // Partial products that are exact in index order need not be so in another.
    return leavesRange && heedsOverflow(fold.rounding) ? anything(tally.real.value)
                                                       : withError(tally.real, tally.count * unitOf(type), 0);
}

PORTABLE void storeTotal(const Fold& fold, const Tally& tally, const Planes& result, long long at) {
    if (isWhole(fold.operation.type))
        store(result, at, tally.whole);
    else
        store(result, at, settle(fold.rounding, realTotal(fold, tally), at));
}
