// Ops that cut elements away or bring new ones in: slice, pad, cat and triu.
#include "engine/bind/op_rules.h"
#include "engine/bind/ops/checks.h"
#include "engine/report/limits.h"

#include <algorithm>

namespace fuselens {
namespace {

/// Wraps and clamps as Python does.
Size boundWithin(Size bound, Size size) {
    return std::clamp<Size>(bound < 0 ? bound + size : bound, 0, size);
}

std::vector<OpenInteger> boundsOf(Call& call, std::string_view name, const ValueInfo& x) {
    std::vector<OpenInteger> bounds = call.integers(name);
    if (std::ssize(bounds) != x.rank())
        call.fail("`{}` has {} entries, but {} has {} axes", name, bounds.size(), describe(x), x.rank());
    return bounds;
}

Values inferSlice(Call& call) {
    const ValueInfo& x = call.tensor("arg");
    const std::vector<OpenInteger> starts = boundsOf(call, "start_indices", x);
    const std::vector<OpenInteger> ends = boundsOf(call, "end_indices", x);
    if (!call.list("strides").empty())
        for (const OpenInteger& stride : boundsOf(call, "strides", x))
            if (stride.value_or(1) != 1)
                call.fail("`strides` holds {}, but every stride must be 1", *stride);

    ValueInfo result = tensorValue(x.type, x.axes);
    for (int axis = 0; axis < x.rank(); ++axis) {
        const OpenInteger& start = starts[axis];
        const OpenInteger& end = ends[axis];
        const bool written = std::holds_alternative<Scalar>(call.list("start_indices")[axis].value) &&
                             std::holds_alternative<Scalar>(call.list("end_indices")[axis].value);
        if (written && (*start < 0 || *end < *start))
            call.fail("axis {} is sliced from {} to {}, but constants need 0 <= start <= end", axis, *start, *end);
        const Size size = x.axes[axis].size;
        const Size kept = start && end && x.axes[axis].known()
                              ? std::max<Size>(boundWithin(*end, size) - boundWithin(*start, size), 0)
                              : Size(unknownSize);
        const bool staysExpanded = x.axes[axis].role == Extent::Role::Expanded && kept == size;
        result.axes[axis] = staysExpanded ? Extent::expanded(kept) : Extent::made(kept);
    }
    return {result};
}

Lowered lowerSlice(Call& call, Lowering& lowering) {
    const ValueInfo& x = call.tensor("arg");
    Shape starts = call.constants("start_indices");
    for (int axis = 0; axis < x.rank(); ++axis)
        starts.set(axis, boundWithin(starts.symbolic(axis), x.axes[axis].size));
    return {lowering.get(x).map([&](Expr part) { return slice(part, starts, call.result().sizes()); })};
}

Values inferPad(Call& call) {
    const ValueInfo& x = call.tensor("arg");
    const std::vector<OpenInteger> widths = call.integers("pad_widths");
    if (widths.size() % 2 != 0 || std::ssize(widths) > 2 * x.rank())
        call.fail("`pad_widths` has {} entries, but takes a pair for at most each of the {} axes of {}", widths.size(),
                  x.rank(), describe(x));
    requireFits(call, "value", x.type);

    ValueInfo result = tensorValue(x.type, x.axes);
    result.padOf = x.id;
    result.padStarts.resize(x.rank());
    for (int pair = 0; 2 * pair < std::ssize(widths); ++pair) {
        const int axis = x.rank() - 1 - pair;
        const OpenInteger& before = widths[2 * pair];
        const OpenInteger& after = widths[2 * pair + 1];
        result.padStarts.set(axis, before.value_or(0));
        if (before == 0 && after == 0)
            continue;
        result.axes[axis] = {};
        if (!before || !after || !x.axes[axis].known())
            continue;
        const auto sane = [](Size width) { return width >= -maxElements && width <= maxElements; };
        if (!sane(*before) || !sane(*after) || x.axes[axis].size + *before + *after < 0)
            call.fail("axis {} of {} cannot be padded by {} and {}", axis, describe(x), *before, *after);
        result.axes[axis] = Extent::made(x.axes[axis].size + *before + *after);
    }
    return {result};
}

Lowered lowerPad(Call& call, Lowering& lowering) {
    const ValueInfo& x = call.tensor("arg");
    const Shape& before = call.result().padStarts;
    Shape after = call.result().sizes();
    for (int axis = 0; axis < x.rank(); ++axis)
        after.set(axis, after.symbolic(axis) - before.symbolic(axis) - x.axes[axis].size);
    const Parts parts = lowering.get(x);
    const Parts fill = call.has("value") ? lowering.get(call.scalar("value"), x.type) : lowering.number(x.type, false);
    return {{pad(parts.re, fill.re, before, after), parts.im ? pad(parts.im, fill.im, before, after) : Expr{}}};
}

/// With `manual_padding`, the pieces are what the given tensors were padded from.
std::vector<const ValueInfo*> piecesOf(Call& call) {
    std::vector<const ValueInfo*> pieces = call.tensors("tensors");
    if (pieces.empty())
        call.fail("`tensors` is empty");
    if (pieces.size() == 1 || !call.flag("manual_padding"))
        return pieces;
    for (const ValueInfo*& piece : pieces) {
        if (piece->padOf < 0)
            call.fail("with manual_padding each piece must be the result of a pad, and {} is not", describe(*piece));
        piece = &call.values()[piece->padOf];
    }
    return pieces;
}

void checkManualPadding(Call& call, const ValueInfo& result, int along) {
    Shape starts(result.rank(), 0);
    for (const ValueInfo* padded : call.tensors("tensors")) {
        if (padded->sizes() != result.sizes() || padded->padStarts != starts)
            call.fail("with manual_padding each piece must be padded to {}, and this one to start at {} on axis {}; "
                      "it is {} and starts at {}",
                      describe(result), starts[along], along, describe(*padded), padded->padStarts[along]);
        starts.set(along, starts.symbolic(along) + call.values()[padded->padOf].axes[along].size);
    }
}

Values inferCat(Call& call) {
    const std::vector<const ValueInfo*> pieces = piecesOf(call);
    const ValueInfo& first = *pieces[0];
    requireRank(call, "tensors", first, 1, anyRank);
    const int along = call.axis("dim", first.rank());
    ValueInfo result = tensorValue(first.type, first.axes);
    Size total = 0;
    for (const ValueInfo* piece : pieces) {
        requireSameType(call, first, *piece);
        if (piece->rank() != first.rank())
            call.fail("{} and {} must have one rank", describe(first), describe(*piece));
        for (int axis = 0; axis < first.rank(); ++axis) {
            const Extent& given = piece->axes[axis];
            Extent& merged = result.axes[axis];
            if (axis != along && differ(merged.size, given.size))
                call.fail("{} and {} are joined along axis {}, but differ on axis {}: {} against {}", describe(first),
                          describe(*piece), along, axis, merged.size, given.size);
            if (!merged.known() || merged.role == Extent::Role::Expanded)
                merged = given;
        }
        const Extent& length = piece->axes[along];
        total = total == unknownSize || !length.known() ? Size(unknownSize)
                                                        : std::min<Size>(total + length.size, 2 * maxElements);
    }
    result.axes[along] = Extent::made(total);
    if (pieces.size() > 1 && call.flag("manual_padding") && call.values().hasInputs())
        checkManualPadding(call, result, along);
    return {result};
}

Lowered lowerCat(Call& call, Lowering& lowering) {
    const int along = call.axis("dim", call.result().rank());
    std::vector<NodeId> real;
    std::vector<NodeId> imaginary;
    for (const ValueInfo* piece : piecesOf(call)) {
        if (piece->axes[along].size == 0)
            continue;
        const Parts parts = lowering.get(*piece);
        real.push_back(parts.re.id);
        imaginary.push_back(parts.im.id);
    }
    Graph& graph = lowering.graph();
    const auto join = [&](const std::vector<NodeId>& nodes) {
        return Expr{&graph, nodes.size() == 1 ? graph.elementwise(Op::Set, nodes) : graph.cat(nodes, along)};
    };
    return {{join(real), isComplex(call.result().type) ? join(imaginary) : Expr{}}};
}

Values inferTriu(Call& call) {
    const ValueInfo& x = call.tensor("arg");
    requireRank(call, "arg", x, 2, anyRank);
    call.scalar("diagonal");
    requireFits(call, "diagonal", DType::Int);
    ValueInfo result = tensorValue(x.type, x.axes);
    for (const int axis : {x.rank() - 2, x.rank() - 1})
        result.axes[axis] = Extent::made(x.axes[axis].size);
    return {result};
}

Lowered lowerTriu(Call& call, Lowering& lowering) {
    const ValueInfo& x = call.tensor("arg");
    const Expr row = coordinates(lowering.graph(), x.sizes(), x.rank() - 2);
    const Expr column = coordinates(lowering.graph(), x.sizes(), x.rank() - 1);
    const Expr kept = compute(Op::Ge, column - row, lowering.get(call.scalar("diagonal"), DType::Int).re);
    return {where(kept, lowering.get(x), lowering.number(x.type, false))};
}

} // namespace

RuleTable resizeRules() {
    return {
        {"slice", {inferSlice, lowerSlice}},
        {"pad", {inferPad, lowerPad}},
        {"cat", {inferCat, lowerCat}},
        {"triu", {inferTriu, lowerTriu}},
    };
}

} // namespace fuselens
