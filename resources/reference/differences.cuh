// How a result differs from the reference, and how far it may. It needs only <cmath>, so an export judges by it too.

/// How some elements of a result differ from the reference. All zero when there are none.
struct Differences {
    long long outside;      ///< Elements outside their range,
    long long firstOutside; ///< and the first of them.
    long long inexact;      ///< Elements other than the reference's value, rounded to the type.
    long long unlike;       ///< The inexact ones with no distance, which are unequal integers, infinities or NaN,
    long long firstUnlike;  ///< and the first of them.
    long long vague;        ///< Elements whose range is too wide to mean anything.
    long long undefined;    ///< Elements whose reference is NaN.
    long long worst;        ///< The element with the largest error.
    double largestError;
    double largestValue;
    double squaredErrors;
    double squaredValues;
};

PORTABLE Differences joined(const Differences& a, const Differences& b) {
    Differences both = a;
    both.firstOutside = a.outside > 0 ? a.firstOutside : b.firstOutside;
    both.firstUnlike = a.unlike > 0 ? a.firstUnlike : b.firstUnlike;
    both.worst = a.largestError >= b.largestError ? a.worst : b.worst;
    both.outside += b.outside;
    both.inexact += b.inexact;
    both.unlike += b.unlike;
    both.vague += b.vague;
    both.undefined += b.undefined;
    both.largestError = fmax(a.largestError, b.largestError);
    both.largestValue = fmax(a.largestValue, b.largestValue);
    both.squaredErrors += b.squaredErrors;
    both.squaredValues += b.squaredValues;
    return both;
}

/// The relative L2 distance over the finite elements; the absolute one where the reference is all zero.
PORTABLE double distanceOf(const Differences& differences) {
    return sqrt(differences.squaredErrors) / (differences.squaredValues > 0 ? sqrt(differences.squaredValues) : 1);
}

/// Where over a quarter of the elements have a vague range, trial evaluations say how far off a result may be.
PORTABLE bool needsTrials(const Differences& differences, long long elements) {
    return differences.outside == 0 && differences.inexact > 0 && differences.vague * 4 > elements;
}

/// The largest error among few elements varies widely, so one trial that fails to explain a result proves little.
constexpr int maxTrials = 4;

PORTABLE void keepWorst(Differences& trials, const Differences& trial) {
    trials.unlike = trials.unlike > trial.unlike ? trials.unlike : trial.unlike;
    trials.largestError = fmax(trials.largestError, trial.largestError);
    trials.squaredErrors = fmax(trials.squaredErrors, trial.squaredErrors);
}

enum class Excess { None, Unlike, LargestError, Norm };

/// The measure in which a result is further off than the trials explain. A single rounding of `unit` that went the
/// other way is always allowed.
PORTABLE Excess excessOf(const Differences& found, const Differences& trials, bool isReal, double unit) {
    // A trial already errs by about the whole allowance in every op. This factor is allowed on top of that.
    const double margin = 4;
    const double chanceFlips = !isReal || trials.unlike > 0 ? 8 : 0;
    if (found.unlike > margin * trials.unlike + chanceFlips)
        return Excess::Unlike;
    if (isReal && found.largestError > margin * (trials.largestError + unit * found.largestValue))
        return Excess::LargestError;
    if (isReal &&
        sqrt(found.squaredErrors) > margin * sqrt(trials.squaredErrors) + 2 * unit * sqrt(found.squaredValues))
        return Excess::Norm;
    return Excess::None;
}
