// An element of the reference: its float64 value, and the range in which every honest evaluation of it lies.

/// With `low` NaN the element can only be NaN. With `high` alone NaN it may be anything, NaN included.
struct Real {
    double value;
    double low;
    double high;
};

/// An element of Bool or an integer type.
struct Whole {
    long long value;
    long long low;
    long long high;
};

enum class Arithmetic {
    Bounded,  ///< This is the reference, which computes values and ranges.
    Declared, ///< It computes values alone, and rounds each to its type.
    Jittered, ///< Each op errs by about its allowance, in a random direction, before it is rounded.
    Outward,  ///< Each op errs away from zero, and gives NaN wherever it may.
};

/// How an op's results are finished.
struct Rounding {
    Arithmetic arithmetic;
    DType type;
    unsigned long long seed;
};

/// Unlike fmin and fmax these are one instruction on a CPU. Neither operand may be NaN.
template <class T>
PORTABLE T lesser(T a, T b) {
    return a < b ? a : b;
}
template <class T>
PORTABLE T greater(T a, T b) {
    return a > b ? a : b;
}

/// SplitMix64's finaliser.
PORTABLE unsigned long long scramble(unsigned long long x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
    return x ^ x >> 31;
}
PORTABLE unsigned long long randomBits(unsigned long long seed, unsigned long long index) {
    return scramble(seed + (index + 1) * 0x9e3779b97f4a7c15ULL);
}
/// A uniform random number in [0, 1).
PORTABLE double randomFraction(unsigned long long seed, unsigned long long index) {
    return double(static_cast<long long>(randomBits(seed, index) >> 11)) * 0x1p-53;
}

/// The unit roundoff of the type's arithmetic. Double's is taken four times, since there the reference errs as well.
PORTABLE double unitOf(DType type) {
    return type == DType::Double ? 0x1p-51 : 0x1p-24;
}
PORTABLE double tiniestOf(DType type) {
    return type == DType::Double ? 0x1p-1074 : 0x1p-149;
}
PORTABLE double largestOf(DType type) {
    return type == DType::Double ? 0x1.fffffffffffffp1023 : 0x1.fffffep127;
}

PORTABLE Real exactly(double value) {
    return {value, value, value};
}
PORTABLE Whole exactly(long long value) {
    return {value, value, value};
}
PORTABLE Real anything(double value, DType = DType::Float) {
    return {value, -infinite(), notANumber()};
}
PORTABLE Whole anything(long long value, DType type) {
    const long long highest = realToWhole(type, infinite());
    return {value, type == DType::Bool ? 0 : ~highest, highest};
}

PORTABLE bool isOnlyNan(Real x) {
    return x.low != x.low;
}
PORTABLE bool isAnything(Real x) {
    return x.high != x.high && !isOnlyNan(x);
}
PORTABLE bool isPoint(Real x) {
    return x.low == x.high || isOnlyNan(x);
}
PORTABLE bool isPoint(Whole x) {
    return x.low == x.high;
}
PORTABLE bool holds(Real x, double candidate) {
    return x.low <= candidate && candidate <= x.high;
}
PORTABLE bool admits(Real x, double candidate) {
    return holds(x, candidate) || isAnything(x) || (isOnlyNan(x) && candidate != candidate);
}
PORTABLE double magnitudeOf(Real x) {
    return greater(fabs(x.low), fabs(x.high));
}

/// `a`, or maybe `b`.
PORTABLE Real either(Real a, Real b) {
    if (a.high == a.high && b.high == b.high)
        return {a.value, lesser(a.low, b.low), greater(a.high, b.high)};
    return isOnlyNan(a) && isOnlyNan(b) ? a : anything(a.value);
}
PORTABLE Whole either(Whole a, Whole b) {
    return {a.value, lesser(a.low, b.low), greater(a.high, b.high)};
}

/// Moves finite ends apart by `slack`.
PORTABLE Real widened(Real x, double slack) {
    return isFiniteNumber(slack) ? Real{x.value, x.low - slack, x.high + slack} : anything(x.value);
}

/// An end moved up, or with a `direction` of −1 down, but not past zero. A CPU could not predict a branch on its sign.
PORTABLE double moved(double end, double direction, double relative, double underflow) {
    const double outward = copysign(1.0, end) * direction, size = fabs(end);
    // The underflow term is capped in proportion to the size, so that an exact zero stays zero.
    const double least = lesser(underflow, size * 0x1p1000);
    return copysign(greater(0.0, size * (1 + outward * relative) + outward * least), end);
}

/// Allows an error that is relative to the result, and so never changes its sign.
PORTABLE Real withError(Real x, double relative, double underflow) {
    return {x.value, moved(x.low, -1, relative, underflow), moved(x.high, 1, relative, underflow)};
}

/// Rounding is monotonic, so a cast near a tie may go either way, and any other cast becomes exact.
PORTABLE_OUTLINED Real rounded(DType type, Real x) {
    const double value = roundReal(type, x.value);
    if (x.high != x.high || (type == DType::Float8E8M0 && x.low < 0 && x.low != x.high))
        return isOnlyNan(x) ? exactly(notANumber()) : anything(value);
    if (x.low == x.high && x.low == x.value)
        return exactly(value);
    const double low = roundReal(type, x.low), high = roundReal(type, x.high);
    return low == low ? Real{value, low, high} : anything(value);
}

/// What is kept of the computed element `index`. The reference keeps a Float's value in float64, unless it overflows.
PORTABLE Real settle(const Rounding& rounding, Real x, long long index) {
    if (rounding.arithmetic == Arithmetic::Bounded) {
        if (rounding.type != DType::Float)
            return rounded(rounding.type, x);
        return {fabs(x.value) < 0x1.ffffffp127 ? x.value : float(x.value), float(x.low), float(x.high)};
    }
    if (rounding.arithmetic == Arithmetic::Outward && isAnything(x))
        return exactly(notANumber());
    if (rounding.arithmetic != Arithmetic::Declared) {
        const double draw = randomFraction(rounding.seed, index);
        const bool upward = rounding.arithmetic == Arithmetic::Outward ? x.value >= 0 : draw < 0.5;
        const double step = ((upward ? x.high : x.low) - x.value) * (draw < 0.5 ? 0.5 + draw : draw);
        x.value += isFiniteNumber(step) && step != 0 ? step : -0.0;
    }
    return exactly(roundReal(rounding.type, x.value));
}
PORTABLE Whole settle(const Rounding&, Whole x, long long) {
    return x;
}
