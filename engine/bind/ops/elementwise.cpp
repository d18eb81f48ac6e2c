// Elementwise ops on tensors and scalars: those of the Graph's own table, and those written in terms of them.
#include "engine/bind/op_rules.h"
#include "engine/bind/open_scalars.h"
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

/// A bound that was left out has no node. An integer bound may be wider than the values.
Parts clamp(Given x) {
    Expr value = x[0].re;
    for (const auto& [op, bound] : {std::pair(Op::Maximum, x[1].re), std::pair(Op::Minimum, x[2].re)}) {
        if (!bound)
            continue;
        const DType type = std::max(value.type(), bound.type());
        value = primitive(op, {cast(value, type)}, {cast(bound, type)}).re;
    }
    return {cast(value, x[0].re.type())};
}

/// The limit may be wider than the values, and is compared exactly.
Parts threshold(Given x) {
    const Expr limit = x[1].re;
    if (limit.type() != DType::Double || x[0].re.type() == DType::Double)
        return where(compute(Op::Le, cast(x[0].re, limit.type()), limit), x[2], x[0]);
    // Comparing in Float spares each element a conversion to Double. Only the limit's own rounding is then in doubt.
    const Expr value = cast(x[0].re, DType::Float);
    const Expr rounded = cast(limit, DType::Float);
    const Expr roundedUp = compute(Op::Gt, cast(rounded, DType::Double), limit);
    return where(where(roundedUp, compute(Op::Lt, value, rounded), compute(Op::Le, value, rounded)), x[2], x[0]);
}

/// It starts from the nearer end, so that the weights 0 and 1 give the ends exactly.
Parts lerp(Given x) {
    const Parts &start = x[0], &end = x[1], &weight = x[2];
    if (!isFloating(weight.re.type()))
        return start + weight * (end - start);
    const Expr size = weight.im ? primitive(Op::Abs, weight, weight).re : weight.re;
    const Parts beyondEnd = {weight.re - 1.0, weight.im};
    if (const std::optional<double> known = size.constantValue())
        return *known < 0.5 ? start + weight * (end - start) : end + beyondEnd * (end - start);
    const Expr isNearStart = compute(Op::Lt, size, 0.5);
    return where(isNearStart, start, end) + where(isNearStart, weight, beyondEnd) * (end - start);
}

const std::unordered_map<std::string_view, Composite>& composites() {
    using enum TypeRule;
    // clang-format off
    static const std::unordered_map<std::string_view, Composite> table = {
        {"truediv", {Floating, true, [](Given x) { return x[0] / x[1]; }}},
        {"mod", {Ordinary, false, [](Given x) { return Parts{compute(Op::Fmod, x[0].re, x[1].re)}; }}},
        {"ceilDiv", {Integer, false, [](Given x) { return Parts{(x[0].re + x[1].re - 1.0) / x[1].re}; }}},
        {"lerp", {Ordinary, true, lerp}},
        {"addcmul", {Ordinary, true, [](Given x) { return x[0] + x[1] * (x[2] * x[3]); }}},
        {"add_alpha", {Ordinary, true, [](Given x) { return x[0] + x[2] * x[1]; }}},
        {"sub_alpha", {Ordinary, true, [](Given x) { return x[0] - x[2] * x[1]; }}},
        {"clamp", {Keep, false, clamp}},
        {"threshold", {Keep, false, threshold}},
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
DType typeAt(const Call& call, size_t position, const ValueInfo& operand, DType operandType) {
    if (call.op() == "where" && position == 0)
        return DType::Bool;
    // A limit of the values' own kind keeps its width. Rounding a floating bound first would not change a clamp.
    const bool isLimit = call.op() == "threshold" ? position == 1 : call.op() == "clamp" && isInteger(operandType);
    const bool keepsWidth = isLimit && kindOf(operand.type) == kindOf(operandType);
    return keepsWidth ? std::max(partTypeOf(computeTypeOf(operand.type)), operandType) : operandType;
}

void noteSources(const Call& call, ValueInfo& result, const Operands& operands) {
    for (const ValueInfo* operand : operands)
        if (operand->varies)
            result.sources.push_back(operand->id);
    result.varies = !result.sources.empty();
    followOpenSizes(call.op(), operands, result);
}

std::optional<Scalar> fold(const Call& call, const Operands& operands, const ValueInfo& result) {
    std::vector<Scalar> numbers;
    for (const ValueInfo* operand : operands) {
        if (!operand->scalar)
            return std::nullopt;
        numbers.push_back(scalarAs(*operand, typeAt(call, numbers.size(), *operand, result.operandType)));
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
    if (call.op() == "segment_set")
        result.order = operands[0]->order;
    result.isTensor = std::ranges::any_of(operands, &ValueInfo::isTensor);
    if (!result.isTensor) {
        result.scalar = fold(call, operands, result);
        noteSources(call, result, operands);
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
        if (call.has(parameter.name)) {
            const ValueInfo& operand = call.operand(parameter.name);
            parts = lowering.get(operand, typeAt(call, x.size(), operand, result.operandType))
                        .map([&](Expr part) { return viaInteger ? cast(part, DType::Int32) : part; })
                        .map([&](Expr part) { return part.rank() == 0 ? part : broadcastTo(part, shape); });
        }
        x.push_back(parts);
    }
    const Composite* composite = compositeNamed(call.op());
    const Parts parts = composite != nullptr ? composite->lower(x) : primitive(*opNamed(call.op()), x[0], x.back());
    // The tensor that `segment_set` stores keeps the layout that `stride_order` has given its operand.
    for (const Expr part : {parts.re, parts.im})
        if (part && result.order && part.rank() == result.rank())
            lowering.graph().annotate(part.id).axes = *result.order;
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
    noteSources(call, result, {&x});
    return {result};
}

Lowered lowerCast(Call& call, Lowering& lowering) {
    const ValueInfo& x = call.operand("arg");
    const Parts converted = lowering.get(x, call.result().type);
    // nvfuser_direct prints `set` as a cast to the same type.
    return {x.type == call.result().type ? primitive(Op::Set, converted, converted) : converted};
}

} // namespace

RuleTable elementwiseRules() {
    RuleTable rules = {{"cast", {inferCast, lowerCast}}};
    for (const OpSignature& signature : opSignatures())
        if (compositeNamed(signature.name) != nullptr || opNamed(signature.name))
            rules.emplace(signature.name, OpRules{inferElementwise, lowerElementwise});
    return rules;
}

} // namespace fuselens
