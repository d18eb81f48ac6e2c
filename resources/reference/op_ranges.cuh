// The range of each elementwise op's honest results, from the ranges of its operands.

/// What a rule knows of its op besides the operands.
struct Operation {
    Op op;
    DType type;          ///< The operands have this type.
    bool sameOperands;   ///< Both operands are one value, as in x · x.
    bool zerosAreSigned; ///< Every operand's zeros have a known sign.
    bool isUnary;
};

PORTABLE Real between(double value, double a, double b) {
    return a == a && b == b ? Real{value, lesser(a, b), greater(a, b)} : anything(value);
}

/// A function of one operand that is not a point, from the function at the operand's ends.
PORTABLE Real unaryImage(const Operation& operation, Real x, double value) {
    const Op op = operation.op;
    const double first = realResult(op, operation.type, x.low, 0), last = realResult(op, operation.type, x.high, 0);
    if (first != first && last != last && value != value && !holds(x, 0))
        return exactly(value);
    const Real ends = between(value, first, last);
    const double width = x.high - x.low;
    switch (op) {
    case Op::Abs: return holds(x, 0) ? either(ends, exactly(0.0)) : ends;
    case Op::Cosh: return holds(x, 0) ? either(ends, exactly(1.0)) : ends;
    case Op::Silu: return holds(x, -1.278464542761074) ? either(ends, exactly(-0.278464542761074)) : ends;
    case Op::Frac: return trunc(x.low) == trunc(x.high) ? ends : either(ends, Real{0, -1, 1});
    case Op::Sin:
    case Op::Cos: return width < 2 ? widened(ends, width * width / 8) : either(ends, Real{0, -1, 1});
    case Op::Tan: return width < 1 && first <= last ? ends : anything(value);
    case Op::Lgamma: {
        // It is convex between its poles, and bends less than 10 / distance² + 1 does.
        const double distance = x.low > 0 ? x.low : lesser(x.low - floor(x.low), floor(x.low) + 1 - x.high);
        return distance > 0 ? widened(ends, width * width * (2 / (distance * distance) + 1 / greater(distance, 1.0)))
                            : anything(value);
    }
    default: return ends;
    }
}

/// A function of two operands that are not both points, from the function at the corners.
PORTABLE Real binaryImage(const Operation& operation, Real a, Real b, double value) {
    const Op op = operation.op;
    if ((isOnlyNan(a) || isOnlyNan(b)) && op != Op::Pow)
        return exactly(value);
    const auto at = [&](double x, double y) { return realResult(op, operation.type, x, y); };
    const Real corners = either(between(value, at(a.low, b.low), at(a.low, b.high)),
                                between(value, at(a.high, b.low), at(a.high, b.high)));
    switch (op) {
    case Op::Mul: return holds(a, 0) || holds(b, 0) ? anything(value) : corners;
    case Op::Fmod:
    case Op::Remainder: {
        const double turns = floor(a.low / b.low);
        const bool jumps = holds(a, 0) || floor(a.low / b.high) != turns || floor(a.high / b.low) != turns ||
                           floor(a.high / b.high) != turns || trunc(a.low / b.low) != trunc(a.high / b.high) ||
                           trunc(a.low / b.high) != trunc(a.high / b.low);
        return jumps ? either(corners, Real{0, -magnitudeOf(b), magnitudeOf(b)}) : corners;
    }
    case Op::Pow:
        if (a.low < 0 && !isPoint(b))
            return anything(value);
        if (a.high < 0 && isFiniteNumber(a.low) && value != value)
            return exactly(value);
        return holds(a, 0) ? either(corners, exactly(at(0, b.value))) : corners;
    default: return corners;
    }
}

/// Whether the op has a pole or a jump at a zero that an operand may be.
PORTABLE bool turnsOnZero(Op op, Real a, Real b) {
    switch (op) {
    case Op::Reciprocal:
    case Op::Rsqrt: return holds(a, 0);
    case Op::Div:
    case Op::Fmod:
    case Op::Remainder: return holds(b, 0);
    case Op::Pow: return holds(a, 0) && b.low < 0;
    case Op::Atan2: return holds(a, 0) && b.low <= 0;
    default: return false;
    }
}

/// The op's exact results over its operands' ranges.
PORTABLE_OUTLINED Real imageOf(const Operation& operation, Real a, Real b) {
    const double value = realResult(operation.op, operation.type, a.value, b.value);
    const bool points = isPoint(a) && isPoint(b);
    if (isAnything(a) || isAnything(b) || (turnsOnZero(operation.op, a, b) && !(points && operation.zerosAreSigned)))
        return anything(value);
    if (points)
        return exactly(value);
    return operation.isUnary ? unaryImage(operation, a, value) : binaryImage(operation, a, b, value);
}

/// The error of a correctly rounded op. An unrounded result, as inside a fused multiply-add, is also within it.
PORTABLE Real roundedOnce(DType type, Real x, Real a, Real b) {
    const auto isFloat = [](double number) { return float(number) == number; };
    if (x.low == x.high && isFloat(x.low) && (type != DType::Double || (isFloat(a.value) && isFloat(b.value))))
        return x;
    return withError(x, 2 * unitOf(type), tiniestOf(type));
}

PORTABLE Real productRange(const Operation& operation, Real a, Real b) {
    Real x = {a.value * b.value, 0, 0};
    if (isFiniteNumber(a.high - a.low + b.high - b.low)) {
        const double p = a.low * b.low, q = a.low * b.high, r = a.high * b.low, s = a.high * b.high;
        x.low = greater(lesser(lesser(p, q), lesser(r, s)), operation.sameOperands ? 0 : -infinite());
        x.high = greater(greater(p, q), greater(r, s));
    } else {
        x = imageOf(operation, a, b);
    }
    x = roundedOnce(operation.type, x, a, b);
    // A product that is fused into a sum does not overflow.
    const double largest = largestOf(operation.type);
    if (x.low > largest && isFiniteNumber(a.low) && isFiniteNumber(b.low))
        x.low = largest;
    if (x.high < -largest && isFiniteNumber(a.low) && isFiniteNumber(b.low))
        x.high = -largest;
    return x;
}

/// The allowances cover CUDA's own functions and device/fast_math.cuh; docs/checking.md lists them.
PORTABLE_OUTLINED Real approximateRange(const Operation& operation, Real a, Real b) {
    const Real x = imageOf(operation, a, b);
    const double unit = unitOf(operation.type), underflow = 4 * tiniestOf(operation.type);
    const double size = isFiniteNumber(magnitudeOf(a)) ? magnitudeOf(a) : 0;
    const double exponential = (12 + 1.5 * lesser(size, 750.0)) * unit, flushed = underflow * 0x1p22;
    switch (operation.op) {
    case Op::Set:
    case Op::Neg:
    case Op::Abs:
    case Op::Ceil:
    case Op::Floor:
    case Op::Round:
    case Op::Trunc:
    case Op::Frac:
    case Op::Relu:
    case Op::Sign:
    case Op::Fmod:
    case Op::Minimum:
    case Op::Maximum:
    case Op::Nextafter: return x;
    case Op::Remainder: return roundedOnce(operation.type, x, a, b);
    case Op::Exp: return withError(x, exponential, underflow);
    case Op::Sigmoid: return withError(x, a.low > 0 ? 12 * unit : exponential, flushed);
    case Op::Silu:
        return withError(x, a.low > 0 ? 14 * unit : exponential + 2 * unit, flushed * (1 + lesser(size, 750.0)));
    case Op::Reciprocal:
    case Op::Sqrt: return withError(x, 4 * unit, underflow);
    case Op::Rsqrt: return withError(x, 6 * unit, underflow);
    case Op::Div: return withError(x, 6 * unit, underflow * (1 + (magnitudeOf(b) > 0x1p126 ? size : 0)));
    case Op::Lgamma: return widened(withError(x, 16 * unit, underflow), a.low < 3 ? 64 * unit * (1 + size) : 0);
    default: return withError(x, 16 * unit, underflow);
    }
}

/// The range of any op that gives its operands' type, except Where. A unary op is given its operand twice.
PORTABLE Real rangeOf(const Operation& operation, Real a, Real b) {
    if (operation.op == Op::Mul)
        return productRange(operation, a, b);
    // The common ops have a quick path where nothing is infinite or NaN.
    if (isFiniteNumber(a.high - a.low + b.high - b.low)) {
        switch (operation.op) {
        case Op::Set: return a;
        case Op::Neg: return {-a.value, -a.high, -a.low};
        case Op::Add: return roundedOnce(operation.type, {a.value + b.value, a.low + b.low, a.high + b.high}, a, b);
        case Op::Sub: return roundedOnce(operation.type, {a.value - b.value, a.low - b.high, a.high - b.low}, a, b);
        case Op::Maximum: return {greater(a.value, b.value), greater(a.low, b.low), greater(a.high, b.high)};
        case Op::Minimum: return {lesser(a.value, b.value), lesser(a.low, b.low), lesser(a.high, b.high)};
        default: break;
        }
    } else if (operation.op == Op::Add || operation.op == Op::Sub) {
        return roundedOnce(operation.type, imageOf(operation, a, b), a, b);
    }
    return approximateRange(operation, a, b);
}

/// Integers are in doubt only after a comparison or a cast that may go either way.
PORTABLE_OUTLINED Whole doubtfulRange(const Operation& operation, Whole a, Whole b, long long value) {
    const Op op = operation.op;
    const auto isPair = [](Whole x) { return 0ULL + x.high - x.low <= 1; };
    const auto isSmall = [](Whole x) { return x.low > -(1LL << 31) && x.high < 1LL << 31; };
    const bool onlyCorners = isPair(a) && isPair(b);
    const bool peaksAtCorners = op == Op::Set || op == Op::Neg || op == Op::Relu || op == Op::Add || op == Op::Sub ||
                                op == Op::Mul || op == Op::Minimum || op == Op::Maximum;
    if (!onlyCorners && !(peaksAtCorners && isSmall(a) && isSmall(b)))
        return anything(value, operation.type);
    Whole range = exactly(value);
    for (int corner = 0; corner < 4; ++corner) {
        const long long x = wholeResult(op, operation.type, corner & 1 ? a.high : a.low, corner & 2 ? b.high : b.low);
        if (!onlyCorners && x != wrapWhole(operation.type, x))
            return anything(value, operation.type);
        range = either(range, exactly(wrapWhole(operation.type, x)));
    }
    return range;
}

PORTABLE Whole rangeOf(const Operation& operation, Whole a, Whole b) {
    const long long value = wrapWhole(operation.type, wholeResult(operation.op, operation.type, a.value, b.value));
    return isPoint(a) && isPoint(b) ? exactly(value) : doubtfulRange(operation, a, b, value);
}

/// The range of a predicate whose operands are not NaN.
template <class Element>
PORTABLE Whole orderedTruthOf(const Operation& operation, Element a, Element b) {
    const Op op = operation.op;
    const long long value = predicateResult(op, a.value, b.value);
    if (operation.sameOperands)
        return exactly(value);
    const bool overlap = a.low <= b.high && b.low <= a.high && !(isPoint(a) && isPoint(b));
    const bool spansAll = operation.isUnary && a.low < 0 && a.high > 0 && !isFiniteNumber(double(a.high));
    if (predicateResult(op, a.low, b.high) != value || predicateResult(op, a.high, b.low) != value || spansAll ||
        (overlap && (op == Op::Eq || op == Op::Ne)))
        return {value, 0, 1};
    return exactly(value);
}

PORTABLE Whole truthOf(const Operation& operation, Whole a, Whole b) {
    return orderedTruthOf(operation, a, b);
}
PORTABLE Whole truthOf(const Operation& operation, Real a, Real b) {
    const long long value = predicateResult(operation.op, a.value, b.value);
    const bool signUnknown = isOnlyNan(a) || (holds(a, 0) && !operation.zerosAreSigned);
    if (isAnything(a) || isAnything(b) || (operation.op == Op::Signbit && signUnknown))
        return {value, 0, 1};
    return isOnlyNan(a) || isOnlyNan(b) ? exactly(value) : orderedTruthOf(operation, a, b);
}

PORTABLE void cast(Real x, DType type, Real& result) {
    result = rounded(type, x);
}
PORTABLE void cast(Whole x, DType type, Real& result) {
    const double value = wholeToReal(type, x.value);
    const bool isMonotonic = type != DType::Float8E8M0;
    result = isPoint(x)    ? exactly(value)
             : isMonotonic ? Real{value, wholeToReal(type, x.low), wholeToReal(type, x.high)}
                           : anything(value);
}
PORTABLE void cast(Real x, DType type, Whole& result) {
    const long long value = realToWhole(type, x.value);
    if (isAnything(x) || (type == DType::Bool && holds(x, 0) && !isPoint(x)))
        result = anything(value, type);
    else
        result = {value, realToWhole(type, x.low), realToWhole(type, x.high)};
}
PORTABLE void cast(Whole x, DType type, Whole& result) {
    const long long value = wrapWhole(type, x.value);
    if (isPoint(x) || (type == DType::Bool && (x.low > 0 || x.high < 0)))
        result = exactly(value);
    else
        result = wrapWhole(type, x.low) == x.low && wrapWhole(type, x.high) == x.high ? x : anything(value, type);
}
