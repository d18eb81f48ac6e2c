#include "engine/bind/scalars.h"

#include "engine/ir/ops.h"
#include "engine/ir/rounding.h"

#include <array>
#include <cmath>
#include <unordered_map>

namespace fuselens {

DType naturalTypeOf(const Scalar& value) {
    constexpr DType types[] = {DType::Bool, DType::Int, DType::Double, DType::ComplexDouble};
    return types[value.index()];
}

std::optional<Scalar> foldScalars(std::string_view name, DType type, std::span<const Scalar> operands) {
    // Once their operands are converted, these are ops of the Graph under another name.
    static const std::unordered_map<std::string_view, Op> aliases = {
        {"segment_set", Op::Set},        {"truediv", Op::Div},          {"mod", Op::Fmod},
        {"logical_and", Op::BitwiseAnd}, {"logical_or", Op::BitwiseOr}, {"logical_not", Op::BitwiseNot}};
    if (name == "ceilDiv") {
        const Scalar excess = evaluate(Op::Sub, type, std::array<Scalar, 2>{operands[1], int64_t{1}});
        const Scalar raised = evaluate(Op::Add, type, std::array{operands[0], excess});
        return foldScalars("div", type, std::array{raised, operands[1]});
    }
    const std::optional<Op> op = aliases.contains(name) ? aliases.at(name) : opNamed(name);
    if (op == Op::Set)
        return operands[0];
    if (op == Op::Where)
        return operands[std::get<bool>(operands[0]) ? 1 : 2];
    if (!op || isComplex(type) || !accepts(*op, type))
        return std::nullopt;
    // A kernel gives 0 here, but a size that came out so would hide the script's mistake.
    const bool divides = op == Op::Div || op == Op::Fmod || op == Op::Remainder;
    if (divides && !isFloating(type) && integerOf(operands[1]) == 0)
        return std::nullopt;
    return evaluate(*op, type, operands);
}

int64_t wholeNumberOf(const Scalar& value, DType type) {
    if (!isFloating(type))
        return integerOf(value);
    // A division is often written as a product with a reciprocal, whose two roundings may leave it just short.
    const double roundingError = type == DType::Double ? 0x1p-51 : 0x1p-22;
    const double number = realOf(value), nearest = std::round(number);
    return integerOf(std::abs(nearest - number) <= roundingError * std::abs(number) ? nearest : number);
}

} // namespace fuselens
