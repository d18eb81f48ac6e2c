// The square root, tangent and inverse functions use Kahan's forms, which keep their accuracy and the sign of zero.
#include "engine/bind/complex.h"

#include <limits>
#include <map>
#include <numbers>

namespace fuselens {
namespace {

Parts one(Parts z) {
    return {z.re.number(1.0), z.re.number(0.0)};
}
Parts oneMinus(Parts z) {
    return {1.0 - z.re, -z.im};
}
Parts plus(Parts z, double real) {
    return {z.re + real, z.im};
}
Parts times(Parts z, double real) {
    return {z.re * real, z.im * real};
}
Parts timesI(Parts z) {
    return {-z.im, z.re};
}
Parts overI(Parts z) {
    return {z.im, -z.re};
}
Expr isZero(Parts z) {
    return compute(Op::Eq, z.re, 0.0) & compute(Op::Eq, z.im, 0.0);
}
Expr eitherPart(Op predicate, Parts z) {
    return compute(predicate, z.re) | compute(predicate, z.im);
}

/// The parts are scaled by the larger one, so that the squares neither overflow nor vanish.
Expr magnitude(Parts z) {
    const Expr a = compute(Op::Abs, z.re);
    const Expr b = compute(Op::Abs, z.im);
    const Expr larger = compute(Op::Maximum, a, b);
    const Expr ratio = compute(Op::Minimum, a, b) / where(compute(Op::Eq, larger, 0.0), a.number(1.0), larger);
    return where(eitherPart(Op::IsInf, z), a.number(std::numeric_limits<double>::infinity()),
                 larger * compute(Op::Sqrt, ratio * ratio + 1.0));
}

Parts squareRoot(Parts z) {
    const Expr larger = compute(Op::Sqrt, compute(Op::Abs, z.re) * 0.5 + magnitude(z) * 0.5);
    const Expr smaller = compute(Op::Abs, z.im) / where(isZero(z), larger.number(1.0), larger * 2.0);
    const Expr left = compute(Op::Lt, z.re, 0.0);
    const Expr height = where(left, larger, smaller);
    return {where(left, smaller, larger), where(compute(Op::Signbit, z.im), -height, height)};
}

Parts exponential(Parts z) {
    const Expr length = compute(Op::Exp, z.re);
    // An infinite length leaves a real number real.
    return {length * compute(Op::Cos, z.im), where(compute(Op::Eq, z.im, 0.0), z.im, length * compute(Op::Sin, z.im))};
}

Parts exponentialMinusOne(Parts z) {
    const Expr halfSine = compute(Op::Sin, z.im * 0.5);
    return {compute(Op::Expm1, z.re) * compute(Op::Cos, z.im) - halfSine * halfSine * 2.0, exponential(z).im};
}

Parts logarithm(Parts z) {
    return {compute(Op::Log, magnitude(z)), compute(Op::Atan2, z.im, z.re)};
}

Parts logarithmOfOnePlus(Parts z) {
    const Parts far = logarithm(plus(z, 1.0));
    const Expr near = compute(Op::Log1p, z.re * (z.re + 2.0) + z.im * z.im) * 0.5;
    return {where(compute(Op::Lt, magnitude(z), 0.5), near, far.re), far.im};
}

Parts power(Parts base, Parts exponent) {
    const Parts zero = {base.re.number(0.0), base.re.number(0.0)};
    const Expr vanishes = isZero(base) & compute(Op::Gt, exponent.re, 0.0);
    return where(isZero(exponent), one(base), where(vanishes, zero, exponential(exponent * logarithm(base))));
}

Parts hyperbolicSine(Parts z) {
    return {compute(Op::Sinh, z.re) * compute(Op::Cos, z.im), compute(Op::Cosh, z.re) * compute(Op::Sin, z.im)};
}

Parts hyperbolicCosine(Parts z) {
    return {compute(Op::Cosh, z.re) * compute(Op::Cos, z.im), compute(Op::Sinh, z.re) * compute(Op::Sin, z.im)};
}

Parts hyperbolicTangent(Parts z) {
    // Beyond this the result is ±1 in Double, and within it the products below stay finite in Float.
    constexpr double saturation = 20;
    const Expr s = compute(Op::Sinh, compute(Op::Minimum, compute(Op::Maximum, z.re, -saturation), saturation));
    const Expr t = compute(Op::Tan, z.im);
    const Expr beta = t * t + 1.0;
    const Expr divisor = beta * s * s + 1.0;
    return {beta * compute(Op::Sqrt, s * s + 1.0) * s / divisor, t / divisor};
}

Parts arcSine(Parts z) {
    const Parts a = squareRoot(oneMinus(z));
    const Parts b = squareRoot(plus(z, 1.0));
    return {compute(Op::Atan2, z.re, a.re * b.re - a.im * b.im), compute(Op::Asinh, a.re * b.im - a.im * b.re)};
}

Parts arcCosine(Parts z) {
    const Parts a = squareRoot(oneMinus(z));
    const Parts b = squareRoot(plus(z, 1.0));
    return {compute(Op::Atan2, a.re, b.re) * 2.0, compute(Op::Asinh, b.re * a.im - b.im * a.re)};
}

Parts areaCosine(Parts z) {
    const Parts a = squareRoot(plus(z, -1.0));
    const Parts b = squareRoot(plus(z, 1.0));
    return {compute(Op::Asinh, a.re * b.re + a.im * b.im), compute(Op::Atan2, a.im, b.re) * 2.0};
}

Parts areaTangent(Parts z) {
    return times(logarithmOfOnePlus(z) - logarithmOfOnePlus({-z.re, -z.im}), 0.5);
}

Parts logistic(Parts z) {
    return one(z) / plus(exponential({-z.re, -z.im}), 1.0);
}

} // namespace

Parts operator+(Parts a, Parts b) {
    return {a.re + b.re, a.im ? a.im + b.im : Expr{}};
}

Parts operator-(Parts a, Parts b) {
    return {a.re - b.re, a.im ? a.im - b.im : Expr{}};
}

Parts operator*(Parts a, Parts b) {
    if (!a.im)
        return {a.re * b.re};
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

Parts operator/(Parts a, Parts b) {
    if (!a.im)
        return {a.re / b.re};
    // Smith's method: a × (c − di) / (b × (c − di)), with c + di being b scaled so that its larger part is 1.
    const Expr unit = b.re.number(1.0);
    const Expr realLarger = compute(Op::Ge, compute(Op::Abs, b.re), compute(Op::Abs, b.im));
    const Expr larger = where(realLarger, b.re, b.im);
    const Expr smaller = where(realLarger, b.im, b.re);
    const Expr ratio = smaller / where(isZero(b), unit, larger);
    const Expr c = where(realLarger, unit, ratio);
    const Expr d = where(realLarger, ratio, unit);
    const Expr divisor = larger + smaller * ratio;
    return {(a.re * c + a.im * d) / divisor, (a.im * c - a.re * d) / divisor};
}

Parts where(Expr condition, Parts a, Parts b) {
    return {where(condition, a.re, b.re), a.im ? where(condition, a.im, b.im) : Expr{}};
}

ComplexFunction complexFunction(Op op) {
    using std::numbers::ln2;
    // clang-format off
    static const std::map<Op, ComplexFunction> functions = {
        {Op::Set, [](Parts z, Parts) { return Parts{compute(Op::Set, z.re), compute(Op::Set, z.im)}; }},
        {Op::Neg, [](Parts z, Parts) { return Parts{-z.re, -z.im}; }},
        {Op::Abs, [](Parts z, Parts) { return Parts{magnitude(z)}; }},
        {Op::Add, [](Parts a, Parts b) { return a + b; }},
        {Op::Sub, [](Parts a, Parts b) { return a - b; }},
        {Op::Mul, [](Parts a, Parts b) { return a * b; }},
        {Op::Div, [](Parts a, Parts b) { return a / b; }},
        {Op::Pow, power},
        {Op::Eq, [](Parts a, Parts b) { return Parts{compute(Op::Eq, a.re, b.re) & compute(Op::Eq, a.im, b.im)}; }},
        {Op::Ne, [](Parts a, Parts b) { return Parts{compute(Op::Ne, a.re, b.re) | compute(Op::Ne, a.im, b.im)}; }},
        {Op::IsFinite, [](Parts z, Parts) { return Parts{compute(Op::IsFinite, z.re) & compute(Op::IsFinite, z.im)}; }},
        {Op::IsInf, [](Parts z, Parts) { return Parts{eitherPart(Op::IsInf, z)}; }},
        {Op::IsNan, [](Parts z, Parts) { return Parts{eitherPart(Op::IsNan, z)}; }},
        {Op::Reciprocal, [](Parts z, Parts) { return one(z) / z; }},
        {Op::Sqrt, [](Parts z, Parts) { return squareRoot(z); }},
        {Op::Rsqrt, [](Parts z, Parts) { return one(z) / squareRoot(z); }},
        {Op::Exp, [](Parts z, Parts) { return exponential(z); }},
        {Op::Exp2, [](Parts z, Parts) { return exponential(times(z, ln2)); }},
        {Op::Expm1, [](Parts z, Parts) { return exponentialMinusOne(z); }},
        {Op::Log, [](Parts z, Parts) { return logarithm(z); }},
        {Op::Log2, [](Parts z, Parts) { return times(logarithm(z), std::numbers::log2e); }},
        {Op::Log10, [](Parts z, Parts) { return times(logarithm(z), std::numbers::log10e); }},
        {Op::Log1p, [](Parts z, Parts) { return logarithmOfOnePlus(z); }},
        {Op::Sigmoid, [](Parts z, Parts) { return logistic(z); }},
        {Op::Silu, [](Parts z, Parts) { return z * logistic(z); }},
        {Op::Sinh, [](Parts z, Parts) { return hyperbolicSine(z); }},
        {Op::Cosh, [](Parts z, Parts) { return hyperbolicCosine(z); }},
        {Op::Tanh, [](Parts z, Parts) { return hyperbolicTangent(z); }},
        {Op::Sin, [](Parts z, Parts) { return overI(hyperbolicSine(timesI(z))); }},
        {Op::Cos, [](Parts z, Parts) { return hyperbolicCosine(timesI(z)); }},
        {Op::Tan, [](Parts z, Parts) { return overI(hyperbolicTangent(timesI(z))); }},
        {Op::Asin, [](Parts z, Parts) { return arcSine(z); }},
        {Op::Acos, [](Parts z, Parts) { return arcCosine(z); }},
        {Op::Atan, [](Parts z, Parts) { return overI(areaTangent(timesI(z))); }},
        {Op::Asinh, [](Parts z, Parts) { return overI(arcSine(timesI(z))); }},
        {Op::Acosh, [](Parts z, Parts) { return areaCosine(z); }},
        {Op::Atanh, [](Parts z, Parts) { return areaTangent(z); }},
    };
    // clang-format on
    const auto found = functions.find(op);
    return found == functions.end() ? nullptr : found->second;
}

} // namespace fuselens
