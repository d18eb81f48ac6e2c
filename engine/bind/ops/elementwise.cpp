// Elementwise ops on tensors and scalars: those of the Graph's own table, and those written in terms of them.
#include "engine/bind/meaning.h"
#include "engine/bind/ops/checks.h"
#include "engine/bind/ops/primitives.h"
#include "engine/bind/promotion.h"
#include "engine/bind/scalars.h"
#include "engine/ir/rounding.h"

#include <algorithm>

namespace fuselens {
namespace {

using Operands = std::vector<const ValueInfo*>;
using Given = std::span<const Parts>;

/// An op that the Graph does not have.
struct Composite {
    TypeRule rule;
    bool takesComplex;
    Parts (*lower)(Given x);
};

Parts imaginaryPart(Given x) {
    return {x[0].im ? x[0].im : x[0].re.number(false)};
}

Parts boundary(Given x) {
    return x[0].map([](Expr part) { return part.with(part.graph->boundary(part.id)); });
}

/// A bound that was left out has no node.
Parts clamp(Given x) {
    const Parts raised = x[1].re ? primitive(Op::Maximum, x[0], x[1]) : x[0];
    return x[2].re ? primitive(Op::Minimum, raised, x[2]) : raised;
}

const std::unordered_map<std::string_view, Composite>& composites() {
    using enum TypeRule;
    // clang-format off
    static const std::unordered_map<std::string_view, Composite> table = {
        {"truediv", {Floating, true, [](Given x) { return x[0] / x[1]; }}},
        {"mod", {Ordinary, false, [](Given x) { return Parts{compute(Op::Fmod, x[0].re, x[1].re)}; }}},
        {"ceilDiv", {Integer, false, [](Given x) { return Parts{(x[0].re + x[1].re - 1.0) / x[1].re}; }}},
        {"lerp", {Ordinary, true, [](Given x) { return x[0] + x[2] * (x[1] - x[0]); }}},
        {"addcmul", {Ordinary, true, [](Given x) { return x[0] + x[3] * x[1] * x[2]; }}},
        {"add_alpha", {Ordinary, true, [](Given x) { return x[0] + x[2] * x[1]; }}},
        {"sub_alpha", {Ordinary, true, [](Given x) { return x[0] - x[2] * x[1]; }}},
        {"clamp", {Keep, false, clamp}},
        {"threshold", {Keep, false, [](Given x) { return where(compute(Op::Le, x[0].re, x[1].re), x[2], x[0]); }}},
        {"segment_set", {Keep, true, boundary}},
        {"real", {Keep, true, [](Given x) { return Parts{x[0].re}; }}},
        {"imag", {Keep, true, imaginaryPart}},
        {"isreal", {Predicate, true, [](Given x) { return Parts{compute(Op::Eq, imaginaryPart(x).re, 0.0)}; }}},
        {"logical_and", {Predicate, true, [](Given x) { return Parts{x[0].re & x[1].re}; }}},
        {"logical_or", {Predicate, true, [](Given x) { return Parts{x[0].re | x[1].re}; }}},
        {"logical_not", {Predicate, true, [](Given x) { return Parts{compute(Op::BitwiseNot, x[0].re)}; }}},
        {"complex", {Floating, false, [](Given x) { return Parts{x[0].re, x[1].re}; }}},
        {"where", {Special, true, [](Given x) { return where(x[0].re, x[1], x[2]); }}},
    };
    // clang-format on
    return table;
}

const Composite* compositeNamed(std::string_view name) {
    const auto found = composites().find(name);
    return found == composites().end() ? nullptr : &found->second;
}

bool isAmong(std::string_view op, std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, op) > 0;
}

TypeRule ruleOf(std::string_view op) {
    const Composite* composite = compositeNamed(op);
    return composite != nullptr ? composite->rule : infoOf(opNamed(op).value()).rule;
}

bool isDefinedOn(std::string_view op, DType type) {
    if (op == "nextafter")
        return type == DType::Float || type == DType::Double;
    // The Graph holds a UInt64 as an Int, which serves wherever the sign does not matter.
    if (type == DType::UInt64)
        return isAmong(op, {"set", "segment_set", "where", "add", "sub", "mul", "eq", "ne", "bitwise_and", "bitwise_or",
                            "bitwise_xor", "bitwise_not", "bitwise_left_shift", "logical_right_shift"});
    if (ruleOf(op) == TypeRule::Integer)
        return isInteger(type) ||
               (type == DType::Bool && isAmong(op, {"bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not"}));
    if (!isComplex(type))
        return true;
    const Composite* composite = compositeNamed(op);
    return composite != nullptr ? composite->takesComplex : complexFunction(*opNamed(op)) != nullptr;
}

Operands operandsOf(Call& call) {
    Operands operands;
    for (const OpParameter& parameter : call.signature().parameters)
        if (!parameter.fallback || call.has(parameter.name))
            operands.push_back(&call.operand(parameter.name));
    return operands;
}

DType operandTypeOf(const Call& call, const Operands& operands) {
    if (call.op() == "where") {
        if (operands[0]->type != DType::Bool)
            call.fail("the condition must be Bool, but is {}", describe(*operands[0]));
        return promote(std::span(operands).subspan(1));
    }
    if (isAmong(call.op(), {"logical_and", "logical_or", "logical_not"}))
        return DType::Bool;
    switch (ruleOf(call.op())) {
    case TypeRule::Keep: return operands[0]->type;
    case TypeRule::Floating: return floatingTypeOf(promote(operands));
    case TypeRule::Ordinary:
    case TypeRule::Predicate: return call.op() == "nextafter" ? promote(operands) : computeTypeOf(promote(operands));
    default: return promote(operands);
    }
}

DType resultTypeOf(std::string_view op, DType operandType) {
    if (ruleOf(op) == TypeRule::Predicate)
        return DType::Bool;
    if (op == "complex")
        return complexTypeOf(operandType);
    return isAmong(op, {"abs", "real", "imag"}) ? partTypeOf(operandType) : operandType;
}

/// The type to which the operand at `position` is brought.
DType typeAt(const Call& call, size_t position, DType operandType) {
    return call.op() == "where" && position == 0 ? DType::Bool : operandType;
}

void noteSources(ValueInfo& result, const Operands& operands) {
    for (const ValueInfo* operand : operands)
        if (operand->varies)
            result.sources.push_back(operand->id);
    result.varies = !result.sources.empty();
}

std::optional<Scalar> fold(const Call& call, const Operands& operands, const ValueInfo& result) {
    std::vector<Scalar> numbers;
    for (const ValueInfo* operand : operands) {
        if (!operand->scalar)
            return std::nullopt;
        numbers.push_back(scalarAs(*operand, typeAt(call, numbers.size(), result.operandType)));
    }
    const std::optional<Scalar> folded = foldScalars(call.op(), result.operandType, numbers);
    return folded ? std::optional(convert(*folded, result.type)) : std::nullopt;
}

Values inferElementwise(Call& call) {
    const Operands operands = operandsOf(call);
    const DType type = operandTypeOf(call, operands);
    if (!isDefinedOn(call.op(), type))
        call.fail("it does not take {} values", nameOf(type));
    ValueInfo result = {.type = resultTypeOf(call.op(), type), .axes = broadcastAxes(call, operands)};
    result.operandType = type;
    result.isTensor = std::ranges::any_of(operands, &ValueInfo::isTensor);
    if (!result.isTensor) {
        result.scalar = fold(call, operands, result);
        noteSources(result, operands);
    }
    return {result};
}

Lowered lowerElementwise(Call& call, Lowering& lowering) {
    const ValueInfo& result = call.result();
    const Shape shape = result.sizes();
    // Bool has no arithmetic of its own: as in C, it is done on integers.
    const bool viaInteger = result.operandType == DType::Bool && ruleOf(call.op()) == TypeRule::Ordinary &&
                            !isAmong(call.op(), {"add", "mul", "minimum", "maximum"});
    std::vector<Parts> x;
    for (const OpParameter& parameter : call.signature().parameters) {
        Parts parts;
        if (call.has(parameter.name))
            parts = lowering.get(call.operand(parameter.name), typeAt(call, x.size(), result.operandType))
                        .map([&](Expr part) { return viaInteger ? cast(part, DType::Int32) : part; })
                        .map([&](Expr part) { return part.rank() == 0 ? part : stretch(part, shape); });
        x.push_back(parts);
    }
    const Composite* composite = compositeNamed(call.op());
    const Parts parts = composite != nullptr ? composite->lower(x) : primitive(*opNamed(call.op()), x[0], x.back());
    return {viaInteger ? Parts{cast(parts.re, DType::Bool)} : parts};
}

Values inferCast(Call& call) {
    const ValueInfo& x = call.operand("arg");
    const DType type = requiredDtype(call);
    if (x.isTensor) {
        ValueInfo result = tensorValue(type, x.axes);
        result.castOf = x.id;
        return {result};
    }
    ValueInfo result = scalarValue(type, x.scalar ? std::optional(scalarAs(x, type)) : std::nullopt);
    noteSources(result, {&x});
    return {result};
}

Lowered lowerCast(Call& call, Lowering& lowering) {
    const ValueInfo& x = call.operand("arg");
    const Parts converted = lowering.get(x, call.result().type);
    // nvfuser_direct prints `set` as a cast to the same type.
    return {x.type == call.result().type ? primitive(Op::Set, converted, converted) : converted};
}

} // namespace

Meanings elementwiseMeanings() {
    Meanings meanings = {{"cast", {inferCast, lowerCast}}};
    for (const OpSignature& signature : opSignatures())
        if (compositeNamed(signature.name) != nullptr || opNamed(signature.name))
            meanings.emplace(signature.name, Meaning{inferElementwise, lowerElementwise});
    return meanings;
}

} // namespace fuselens
