// Ops that read or write at positions held in a tensor. A position that is out of range is an error when it is met.
#include "engine/bind/op_rules.h"
#include "engine/bind/ops/checks.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fuselens {
namespace {

const ValueInfo& indexTensor(Call& call, std::string_view name) {
    const ValueInfo& index = call.tensor(name);
    if (!isInteger(index.type) && !isFloating(index.type))
        call.fail("`{}` must hold integers, but is {}", name, describe(index));
    return index;
}

/// A floating index is cast to an integer, as in nvFuser. Promotion makes one of `where(kept, labels, 0.0)`.
Expr positionsOf(Lowering& lowering, const ValueInfo& index) {
    return lowering.get(index, isFloating(index.type) ? DType::Int : index.type).re;
}

/// The tensor `arg`, and its axis `dim`.
std::pair<const ValueInfo&, int> indexed(Call& call) {
    const ValueInfo& x = call.tensor("arg");
    requireRank(call, "arg", x, 1, anyRank);
    return {x, call.axis("dim", x.rank())};
}

void requireTargets(const Call& call, const ValueInfo& x, int axis, const ValueInfo& positions) {
    if (x.axes[axis].size == 0 && countOf(positions.axes) > 0)
        call.fail("axis {} of {} is empty, so no index is in range", axis, describe(x));
}

/// The index must be no larger than `x`, except on the axis `exempt` and, if allowed, where `x` is broadcast.
void requireWithin(const Call& call, const ValueInfo& index, const ValueInfo& x, int exempt, bool mayBroadcast) {
    if (index.rank() != x.rank())
        call.fail("the index {} must have the rank of {}", describe(index), describe(x));
    for (int axis = 0; axis < x.rank(); ++axis) {
        const Extent& room = x.axes[axis];
        if (axis != exempt && room.known() && index.axes[axis].size > room.size &&
            !(mayBroadcast && room.role == Extent::Role::Broadcast))
            call.fail("the index {} is larger than {} on axis {}", describe(index), describe(x), axis);
    }
}

/// Positions for a tensor of `shape`, from a list of them that runs along `axis`.
Expr positionsAlong(Expr index, const Shape& shape, int axis) {
    return broadcast(reshape(index, {shape.symbolic(axis)}), shape, {axis});
}

/// Makes a negative index count from the end. One that would still be out of range is kept, so that the error names it.
Expr wrapNegative(Expr index, Size size) {
    const Expr wrapped = index + sizeAs(*index.graph, index.type(), size);
    return where(compute(Op::Lt, index, 0.0), where(compute(Op::Lt, wrapped, 0.0), index, wrapped), index);
}

Values inferIndexSelect(Call& call) {
    const auto [x, axis] = indexed(call);
    const ValueInfo& index = indexTensor(call, "index");
    ValueInfo result = tensorValue(x.type, x.axes);
    // nvfuser_direct prints the index already broadcast to the tensor's rank.
    const int along = index.rank() > 1 ? axis : 0;
    for (int other = 0; other < index.rank(); ++other)
        if (index.rank() > 1 && (index.rank() != x.rank() || (other != along && differ(index.axes[other].size, 1))))
            call.fail("the index must have rank 0 or 1, but is {}", describe(index));
    result.axes[axis] = Extent::made(index.rank() == 0 ? Size(1) : index.axes[along].size);
    requireTargets(call, x, axis, result);
    return {result};
}

Lowered lowerIndexSelect(Call& call, Lowering& lowering) {
    const int axis = indexed(call).second;
    const Expr positions = positionsAlong(positionsOf(lowering, call.tensor("index")), call.result().sizes(), axis);
    return {lowering.get(call.tensor("arg")).map([&](Expr part) { return gather(part, positions, axis); })};
}

/// A floating index is read like a size, so that it is made whole by the same rule.
bool isReadWhenBound(const ValueInfo& index) {
    return index.isConstant() || (!index.isTensor && index.scalar && isFloating(index.type));
}

Values inferSelect(Call& call) {
    const auto [x, axis] = indexed(call);
    const ValueInfo& index = call.scalar("index");
    if (!isInteger(index.type) && !isFloating(index.type))
        call.fail("`index` must be an integer, but is {}", describe(index));
    const Size size = x.axes[axis].size;
    if (isReadWhenBound(index) && size != unknownSize)
        if (const Size position = *call.integer("index"); position < -size || position >= size)
            call.fail("index {} is out of range for axis {} of {}", position, axis, describe(x));
    const ValueInfo result = tensorValue(x.type, reducedValue(x, x.type, {axis}, false).axes);
    requireTargets(call, x, axis, result);
    return {result};
}

Lowered lowerSelect(Call& call, Lowering& lowering) {
    const int axis = indexed(call).second;
    Shape shape = call.tensor("arg").sizes();
    const Size size = shape.symbolic(axis);
    shape.set(axis, 1);
    const auto pick = [&](Expr part) {
        if (isReadWhenBound(call.scalar("index"))) {
            const Size position = *call.integer("index");
            return narrow(part, axis, position < 0 ? position + size : position, 1);
        }
        const Expr index = lowering.get(call.scalar("index"), DType::Int).re;
        return gather(part, broadcastTo(wrapNegative(index, size), shape), axis);
    };
    return {lowering.get(call.tensor("arg")).map([&](Expr x) { return reshape(pick(x), call.result().sizes()); })};
}

Values inferGather(Call& call) {
    const auto [x, axis] = indexed(call);
    const ValueInfo& index = indexTensor(call, "index");
    requireWithin(call, index, x, axis, true);
    ValueInfo result = tensorValue(x.type, index.axes);
    for (int other = 0; other < x.rank(); ++other) {
        Size size = index.axes[other].size;
        if (call.op() == "take_along_axis" && other != axis && x.axes[other].size != 1) {
            if (size != 1 && differ(size, x.axes[other].size))
                call.fail("the index {} and {} do not match on axis {}", describe(index), describe(x), other);
            size = x.axes[other].size;
        }
        result.axes[other] = Extent::made(size);
    }
    requireTargets(call, x, axis, result);
    return {result};
}

Lowered lowerGather(Call& call, Lowering& lowering) {
    const int axis = indexed(call).second;
    const Shape shape = call.result().sizes();
    Shape source = call.tensor("arg").sizes();
    for (int other = 0; other < std::ssize(shape); ++other)
        if (other != axis)
            source.set(other, std::max(source.symbolic(other), shape.symbolic(other)));
    const Expr positions = broadcastTo(positionsOf(lowering, call.tensor("index")), shape);
    return {
        lowering.get(call.tensor("arg")).map([&](Expr x) { return gather(broadcastTo(x, source), positions, axis); })};
}

Values inferEmbedding(Call& call) {
    const ValueInfo& index = indexTensor(call, "input");
    const ValueInfo& weight = call.tensor("weight");
    requireRank(call, "weight", weight, 2, 2);
    if (call.has("max_norm")) {
        requireFits(call, "max_norm", DType::Double);
        if (!isFloating(weight.type))
            call.fail("`max_norm` needs a floating weight, not {}", describe(weight));
        if (const double order = call.real("norm_type", 2); !(order > 0))
            call.fail("`norm_type` is {}, but must be positive", order);
    }
    ValueInfo result = tensorValue(weight.type, index.axes);
    result.axes.push_back(weight.axes[1]);
    requireTargets(call, weight, 0, result);
    return {result};
}

/// Scales down the rows whose norm exceeds `limit`.
Expr limitNorms(Expr rows, Expr limit, double order) {
    const Expr x = cast(rows, limit.type());
    const Expr magnitudes = compute(Op::Abs, x);
    const Expr norm =
        std::isinf(order)
            ? reduce(Reduction::Max, magnitudes, {1})
            : compute(Op::Pow, reduce(Reduction::Sum, compute(Op::Pow, magnitudes, order), {1}), 1 / order);
    // PyTorch adds the same small term to the divisor.
    const Expr scale = where(compute(Op::Gt, norm, limit), limit / (norm + 1e-7), norm.number(1.0));
    return cast(x * restore(scale, x.shape(), {1}), rows.type());
}

Lowered lowerEmbedding(Call& call, Lowering& lowering) {
    const ValueInfo& index = call.tensor("input");
    const ValueInfo& weight = call.tensor("weight");
    const Expr positions = positionsAlong(positionsOf(lowering, index), {countOf(index.axes), weight.axes[1].size}, 0);
    Parts rows = lowering.get(weight).map([&](Expr part) { return gather(part, positions, 0); });
    if (call.has("max_norm"))
        rows.re = limitNorms(rows.re, lowering.get(call.scalar("max_norm"), computeTypeOf(weight.type)).re,
                             call.real("norm_type", 2));
    return {rows.map([&](Expr part) { return reshape(part, call.result().sizes()); })};
}

Parts scatter(Parts x, Expr positions, Parts values, int axis, bool accumulate) {
    const auto write = [&](Expr part, Expr written) {
        if (isEmpty(positions.shape()))
            return compute(Op::Set, part);
        return part.with(part.graph->scatter(part.id, positions.id, written.id, axis, accumulate));
    };
    return {write(x.re, values.re), x.im ? write(x.im, values.im) : Expr{}};
}

Values inferScatter(Call& call) {
    const auto [x, axis] = indexed(call);
    const ValueInfo& index = indexTensor(call, "index");
    requireWithin(call, index, x, axis, false);
    if (const ValueInfo& source = call.operand("src"); source.rank() > 0) {
        requireSameType(call, x, source);
        requireWithin(call, index, source, -1, false);
    }
    requireTargets(call, x, axis, index);
    return {tensorValue(x.type, newAxesLike(x.axes))};
}

Lowered lowerScatter(Call& call, Lowering& lowering) {
    const auto [x, axis] = indexed(call);
    const Expr positions = positionsOf(lowering, call.tensor("index"));
    const Shape shape = positions.shape();
    const Parts values = lowering.get(call.operand("src"), x.type).map([&](Expr part) {
        return part.rank() == 0 ? broadcastTo(part, shape) : slice(part, Shape(shape.size(), 0), shape);
    });
    return {scatter(lowering.get(x), positions, values, axis, false)};
}

Values inferAccumulate(Call& call) {
    const ValueInfo& x = call.tensor("acc");
    const ValueInfo& index = indexTensor(call, "index");
    const ValueInfo& values = call.tensor("value");
    requireRank(call, "acc", x, 1, anyRank);
    requireSameType(call, x, values);
    const int leading = values.rank() - (x.rank() - 1);
    bool fits = leading >= 0 && !differ(countOf(std::span(values.axes).first(leading)), countOf(index.axes));
    for (int axis = 1; fits && axis < x.rank(); ++axis)
        fits = !differ(x.axes[axis].size, values.axes[leading + axis - 1].size);
    if (!fits)
        call.fail("`value` is {}, but needs one row of {} for each entry of the index {}", describe(values),
                  describe(x), describe(index));
    requireTargets(call, x, 0, index);
    return {tensorValue(x.type, newAxesLike(x.axes))};
}

Lowered lowerAccumulate(Call& call, Lowering& lowering) {
    const ValueInfo& index = call.tensor("index");
    Shape shape = call.result().sizes();
    const Size size = shape.symbolic(0);
    shape.set(0, countOf(index.axes));
    const Expr positions =
        positionsAlong(wrapNegative(positionsOf(lowering, index), size), shape, 0); // PyTorch's `index_put_` wraps too.
    const Parts values = lowering.get(call.tensor("value")).map([&](Expr part) { return reshape(part, shape); });
    return {scatter(lowering.get(call.tensor("acc")), positions, values, 0, true)};
}

} // namespace

RuleTable indexingRules() {
    return {
        {"index_select", {inferIndexSelect, lowerIndexSelect}},
        {"select", {inferSelect, lowerSelect}},
        {"gather", {inferGather, lowerGather}},
        {"take_along_axis", {inferGather, lowerGather}},
        {"embedding_fwd", {inferEmbedding, lowerEmbedding}},
        {"scatter", {inferScatter, lowerScatter}},
        {"index_put_accumulate", {inferAccumulate, lowerAccumulate}},
    };
}

} // namespace fuselens
