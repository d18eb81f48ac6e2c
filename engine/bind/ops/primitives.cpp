#include "engine/bind/ops/primitives.h"

namespace fuselens {
namespace {

/// The exponents for which PyTorch, too, uses a cheaper op.
std::optional<Parts> cheapPower(Parts base, Parts exponent) {
    const std::optional<double> power = exponent.re.constantValue();
    if (!power || (exponent.im && exponent.im.constantValue() != 0.0))
        return std::nullopt;
    const auto unary = [](Op op, Parts x) { return primitive(op, x, x); };
    if (*power == 1)
        return unary(Op::Set, base);
    if (*power == 2)
        return base * base;
    if (*power == 3)
        return base * base * base;
    if (!isFloating(base.re.type()))
        return std::nullopt;
    if (*power == 0.5 || *power == -0.5)
        return unary(*power > 0 ? Op::Sqrt : Op::Rsqrt, base);
    if (*power == -1 || *power == -2)
        return unary(Op::Reciprocal, *power == -1 ? base : base * base);
    return std::nullopt;
}

/// The op on Bool or integers. The result is empty where the op needs no form of its own there.
Expr onWholeNumbers(Op op, Expr a, Expr b) {
    const bool boolean = a.type() == DType::Bool;
    switch (op) {
    case Op::Ceil:
    case Op::Floor:
    case Op::Round:
    case Op::Trunc: return compute(Op::Set, a);
    case Op::Frac: return a.number(false);
    case Op::Silu: return cast(compute(op, cast(a, DType::Float)), a.type());
    case Op::IsFinite:
    case Op::IsInf:
    case Op::IsNan:
    case Op::IsNegInf:
    case Op::IsPosInf: return constant(*a.graph, DType::Bool, op == Op::IsFinite);
    case Op::Signbit: return boolean ? a.number(false) : compute(Op::Lt, a, 0.0);
    case Op::Abs:
    case Op::Relu:
    case Op::Sign: return boolean ? compute(Op::Set, a) : Expr{};
    case Op::Add:
    case Op::Maximum: return boolean ? a | b : Expr{};
    case Op::Mul:
    case Op::Minimum: return boolean ? a & b : Expr{};
    default: return {};
    }
}

} // namespace

Parts primitive(Op op, Parts a, Parts b) {
    if (op == Op::Pow)
        if (const std::optional<Parts> power = cheapPower(a, b))
            return *power;
    if (a.im)
        return complexFunction(op)(a, b);
    if (!isFloating(a.re.type()))
        if (const Expr result = onWholeNumbers(op, a.re, b.re))
            return {result};
    return {infoOf(op).arity == 1 ? compute(op, a.re) : compute(op, a.re, b.re)};
}

} // namespace fuselens
