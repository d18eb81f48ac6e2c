// Ops that make a tensor from scalars: fills, ranges and random numbers.
#include "engine/bind/op_rules.h"
#include "engine/bind/ops/checks.h"
#include "engine/ir/rounding.h"

#include <cmath>
#include <numbers>

namespace fuselens {
namespace {

/// Whether the argument is None, or a constant with that value.
bool isJust(Call& call, std::string_view name, double number) {
    if (!call.has(name))
        return true;
    const ValueInfo& value = call.scalar(name);
    return value.isConstant() && convert(*value.scalar, DType::ComplexDouble) == Scalar(std::complex<double>(number));
}

Values inferFull(Call& call) {
    const DType fillType = call.scalar("fill_value").type;
    return {tensorValue(call.dtype().value_or(fillType), newAxes(call, "shape"))};
}

Lowered lowerFull(Call& call, Lowering& lowering) {
    return {lowering.get(call.scalar("fill_value"), call.result().type)};
}

Values inferIota(Call& call) {
    const DType type = call.dtype().value_or(DType::Int);
    if (type == DType::Bool)
        call.fail("`dtype` must not be Bool");
    requireFits(call, "start", type);
    requireFits(call, "step", type);
    if (call.has("step") && isJust(call, "step", 0))
        call.fail("`step` must not be 0");
    for (const char* name : {"start", "step"})
        if (call.has(name) && call.scalar(name).isConstant() && !std::isfinite(realOf(*call.scalar(name).scalar)))
            call.fail("`{}` must be finite", name);
    call.scalar("length");
    return {tensorValue(type, newAxes(call, "length"))};
}

Lowered lowerIota(Call& call, Lowering& lowering) {
    const ValueInfo& result = call.result();
    const DType type = computeTypeOf(result.type);
    Parts x = convert({coordinates(lowering.graph(), result.sizes(), 0)}, DType::Int, type);
    if (!isJust(call, "step", 1))
        x = x * lowering.get(call.scalar("step"), type);
    if (!isJust(call, "start", 0))
        x = x + lowering.get(call.scalar("start"), type);
    return {convert(x, type, result.type)};
}

Values checkedDraws(Call& call, ValueInfo result) {
    if (!isFloating(result.type))
        call.fail("it gives floating values, not {}", nameOf(result.type));
    if (call.has("rng_seed") != call.has("rng_offset"))
        call.fail("`rng_seed` and `rng_offset` go together: give both or neither");
    requireFits(call, "rng_seed", DType::Int);
    requireFits(call, "rng_offset", DType::Int);
    return {std::move(result)};
}

Values inferDistribution(Call& call) {
    for (const int position : {0, 1})
        requireOrdered(call, call.scalar(call.signature().parameters[position].name));
    return checkedDraws(call, tensorValue(call.dtype().value_or(DType::Float), newAxes(call, "shape")));
}

Values inferDrawsLike(Call& call) {
    const ValueInfo& x = call.tensor("arg");
    return checkedDraws(call, tensorValue(x.type, newAxesLike(x.axes)));
}

/// Uniform random numbers in [0, 1), of the type in which the result is computed.
Expr draw(Call& call, Lowering& lowering, const Shape& shape) {
    NodeId seed = noNode;
    NodeId offset = noNode;
    if (call.has("rng_seed")) {
        seed = lowering.get(call.scalar("rng_seed"), DType::Int).re.id;
        offset = lowering.get(call.scalar("rng_offset"), DType::Int).re.id;
    }
    Graph& graph = lowering.graph();
    return cast({&graph, graph.random(shape, seed, offset)}, computeTypeOf(call.result().type));
}

Lowered lowerUniform(Call& call, Lowering& lowering) {
    const DType type = call.result().type;
    Expr x = draw(call, lowering, call.result().sizes());
    const bool unit = call.op() == "rand_like" || (isJust(call, "minval", 0) && isJust(call, "maxval", 1));
    if (unit && !isNarrow(type))
        return {{x}};
    const Expr low = unit ? x.number(0.0) : lowering.get(call.scalar("minval"), x.type()).re;
    const Expr high = unit ? x.number(1.0) : lowering.get(call.scalar("maxval"), x.type()).re;
    if (!unit)
        x = x * (high - low) + low;
    // Rounding can reach the upper bound, which the range excludes. As in PyTorch, that number becomes the lower one.
    x = cast(x, type);
    return {{where(compute(Op::Eq, x, cast(high, type)), cast(low, type), x)}};
}

/// The Box-Muller transform.
Lowered lowerNormal(Call& call, Lowering& lowering) {
    const Shape shape = call.result().sizes();
    std::vector<Size> twice = shape.symbolic();
    twice.insert(twice.begin(), 2);
    const Expr draws = draw(call, lowering, twice);
    const Expr radius = compute(Op::Sqrt, compute(Op::Log, 1.0 - reshape(narrow(draws, 0, 0, 1), shape)) * -2.0);
    Expr x = radius * compute(Op::Cos, reshape(narrow(draws, 0, 1, 1), shape) * (2 * std::numbers::pi));
    if (call.op() == "normal" && !isJust(call, "std", 1))
        x = x * lowering.get(call.scalar("std"), x.type()).re;
    if (call.op() == "normal" && !isJust(call, "mean", 0))
        x = x + lowering.get(call.scalar("mean"), x.type()).re;
    return {{cast(x, call.result().type)}};
}

} // namespace

RuleTable factoryRules() {
    return {
        {"full", {inferFull, lowerFull}},
        {"iota", {inferIota, lowerIota}},
        {"uniform", {inferDistribution, lowerUniform}},
        {"normal", {inferDistribution, lowerNormal}},
        {"rand_like", {inferDrawsLike, lowerUniform}},
        {"randn_like", {inferDrawsLike, lowerNormal}},
    };
}

} // namespace fuselens
