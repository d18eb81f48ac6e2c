// Ops that rearrange a tensor's axes and keep every element.
#include "engine/bind/op_rules.h"
#include "engine/bind/ops/checks.h"
#include "engine/bind/ops/primitives.h"
#include "engine/ir/axes.h"

#include <algorithm>

namespace fuselens {
namespace {

using Role = Extent::Role;

/// `x` with its axes at `landings`, and the axes of size 1 expanded to the argument `shape`.
ValueInfo expanded(Call& call, const ValueInfo& x, const Axes& landings) {
    const std::vector<OpenInteger> sizes = call.integers("shape");
    std::vector<Extent> axes(sizes.size(), Extent::made(1));
    for (int axis = 0; axis < x.rank(); ++axis)
        axes[landings[axis]] = x.axes[axis];
    for (size_t axis = 0; axis < axes.size(); ++axis) {
        const OpenInteger& size = sizes[axis];
        if (size == -1 || (axes[axis].size != 1 && size == axes[axis].size))
            continue;
        if (size.value_or(0) < 0)
            call.fail("`shape` gives axis {} the negative size {}", axis, *size);
        if (axes[axis].size == 1)
            axes[axis] = Extent::expanded(size.value_or(unknownSize));
        else if (size && axes[axis].known())
            call.fail("{} cannot be expanded: axis {} of the result would have size {}, but already has size {}",
                      describe(x), axis, *size, axes[axis].size);
        else if (size)
            axes[axis] = *size == 1 ? Extent::made(1) : Extent{*size, axes[axis].role};
    }
    return tensorValue(x.type, axes);
}

Axes landingsOf(Call& call, const ValueInfo& x) {
    Axes landings;
    if (call.op() == "broadcast") {
        const Shape isNew = call.constants("is_broadcast_dim");
        for (int axis = 0; axis < std::ssize(isNew); ++axis)
            if (isNew[axis] == 0)
                landings.push_back(axis);
        if (std::ssize(landings) != x.rank())
            call.fail("`is_broadcast_dim` keeps {} axes, but {} has {}", landings.size(), describe(x), x.rank());
        return landings;
    }
    const int rank = std::ssize(call.list("shape"));
    if (rank < x.rank())
        call.fail("`shape` has {} entries, fewer than the axes of {}", rank, describe(x));
    if (call.op() == "expand")
        return otherAxes(identityAxes(rank - x.rank()), rank);
    landings = call.axes("broadcast_dims", rank);
    if (std::ssize(landings) != x.rank())
        call.fail("`broadcast_dims` has {} entries, but {} has {} axes", landings.size(), describe(x), x.rank());
    if (!std::ranges::is_sorted(landings))
        call.fail("`broadcast_dims` must ascend");
    return landings;
}

Values inferExpand(Call& call) {
    const ValueInfo& x = call.tensor("arg");
    return {expanded(call, x, landingsOf(call, x))};
}

Values inferBroadcast(Call& call) {
    const ValueInfo& x = call.tensor("arg");
    const Axes landings = landingsOf(call, x);
    std::vector<Extent> axes(call.list("is_broadcast_dim").size(), Extent::made(1));
    for (int axis = 0; axis < x.rank(); ++axis)
        axes[landings[axis]] = x.axes[axis];
    return {tensorValue(x.type, axes)};
}

Lowered lowerBroadcast(Call& call, Lowering& lowering) {
    const ValueInfo& x = call.tensor("arg");
    const Axes landings = landingsOf(call, x);
    return {lowering.get(x).map([&](Expr part) { return broadcast(part, call.result().sizes(), landings); })};
}

Values inferReshape(Call& call) {
    const ValueInfo& x = call.tensor("arg");
    ValueInfo result = tensorValue(x.type, {});
    std::optional<int> open;
    std::string wanted;
    for (const OpenInteger& size : call.integers("new_shape")) {
        if (size.value_or(0) < -1)
            call.fail("`new_shape` gives axis {} the negative size {}", result.rank(), *size);
        if (size == -1 && open)
            call.fail("`new_shape` has -1 for both axis {} and axis {}", *open, result.rank());
        if (size == -1)
            open = result.rank();
        result.axes.push_back(Extent::made(size == -1 ? Size(1) : size.value_or(unknownSize)));
        wanted += (wanted.empty() ? "" : ", ") + std::to_string(size.value_or(0).hint());
    }
    const Size count = countOf(x.axes);
    const Size given = countOf(result.axes);
    const bool known = count != unknownSize && given != unknownSize;
    if (known && (open ? given == 0 || !isMultipleOf(count, given) : count != given))
        call.fail("{} has {} elements, which cannot take the shape [{}]", describe(x), count, wanted);
    if (open)
        result.axes[*open] = Extent::made(known ? count / given : Size(unknownSize));
    return {result};
}

Lowered lowerReshape(Call& call, Lowering& lowering) {
    return {lowering.get(call.tensor("arg")).map([&](Expr part) { return reshape(part, call.result().sizes()); })};
}

Axes squeezedAxes(Call& call, const ValueInfo& x) {
    Axes axes = call.axes("dims", x.rank());
    std::ranges::sort(axes);
    return x.rank() == 0 ? Axes{} : axes;
}

Values inferSqueeze(Call& call) {
    const ValueInfo& x = call.tensor("arg");
    const Axes squeezed = squeezedAxes(call, x);
    for (const int axis : squeezed) {
        const Extent& extent = x.axes[axis];
        const bool isExpanded = extent.role == Role::Expanded && extent.size != 0;
        if (differ(extent.size, 1) && !(isExpanded && call.flag("squeeze_expanded")))
            call.fail("axis {} of {} has size {}, not 1{}", axis, describe(x), extent.size,
                      isExpanded ? "; an expanded axis needs squeeze_expanded=True" : "");
    }
    return {tensorValue(x.type, reducedValue(x, x.type, squeezed, false).axes)};
}

Lowered lowerSqueeze(Call& call, Lowering& lowering) {
    const ValueInfo& x = call.tensor("arg");
    const Shape kept = reducedValue(x, x.type, squeezedAxes(call, x), true).sizes();
    return {lowering.get(x).map(
        [&](Expr part) { return reshape(slice(part, Shape(x.rank(), 0), kept), call.result().sizes()); })};
}

Values inferPermute(Call& call) {
    const ValueInfo& x = call.tensor("arg");
    const Axes order = call.axes("dims", x.rank());
    if (std::ssize(order) != x.rank())
        call.fail("`dims` has {} entries, but {} has {} axes", order.size(), describe(x), x.rank());
    ValueInfo result = tensorValue(x.type, {});
    for (const int axis : order)
        result.axes.push_back(x.axes[axis]);
    return {result};
}

Lowered lowerPermute(Call& call, Lowering& lowering) {
    const ValueInfo& x = call.tensor("arg");
    return {lowering.get(x).map([&](Expr part) { return permute(part, call.axes("dims", x.rank())); })};
}

Values inferStrideOrder(Call& call) {
    const ValueInfo& x = call.tensor("arg");
    ValueInfo result = tensorValue(x.type, x.axes);
    result.order = call.memoryOrder(x.rank());
    return {result};
}

Lowered lowerStrideOrder(Call& call, Lowering& lowering) {
    const Parts x = lowering.get(call.tensor("arg"));
    return {primitive(Op::Set, x, x)};
}

} // namespace

RuleTable viewRules() {
    return {
        {"broadcast_in_dim", {inferExpand, lowerBroadcast}},
        {"expand", {inferExpand, lowerBroadcast}},
        {"broadcast", {inferBroadcast, lowerBroadcast}},
        {"reshape", {inferReshape, lowerReshape}},
        {"squeeze", {inferSqueeze, lowerSqueeze}},
        {"permute", {inferPermute, lowerPermute}},
        {"stride_order", {inferStrideOrder, lowerStrideOrder}},
    };
}

} // namespace fuselens
