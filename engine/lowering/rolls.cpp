#include "engine/lowering/rolls.h"

#include <algorithm>
#include <utility>

namespace fuselens {
namespace {

/// Whether the coordinate stays the same over each aligned run of columns that could be a vector.
bool keepsVectorsWhole(IndexAlgebra& algebra, const IterationSpace& space, Index coordinate) {
    constexpr int widestVector = 8;
    const auto atLane = [&](int lane) {
        const Index column = algebra.shift(algebra.scale(space.column, widestVector), lane);
        return algebra.substitute(coordinate, space.column, column);
    };
    return !(algebra[coordinate].dependence & onColumn) || atLane(0) == atLane(widestVector - 1);
}

/// Moves the coordinates forward along the roll's axis by the length of one of its pieces, and wraps them around.
std::optional<Coordinates> advancedBy(const Context& context, const IterationSpace& space, const Node& roll,
                                      NodeId piece, Coordinates at) {
    Index& coordinate = at[roll.axis];
    if (!keepsVectorsWhole(context.algebra, space, coordinate))
        return std::nullopt;
    coordinate = context.algebra.mod(context.algebra.shift(coordinate, context.graph[piece].shape.symbolic(roll.axis)),
                                     roll.shape.symbolic(roll.axis));
    return at;
}

} // namespace

NodeId sourceOfRoll(const Graph& graph, const Region& region, NodeId id) {
    const Node& cat = graph[id];
    const auto isSlice = [&](NodeId piece) {
        return graph[piece].kind == Kind::Slice && !region.members.at(piece).isLoaded;
    };
    if (cat.kind != Kind::Cat || cat.operands.size() != 2 || region.members.at(id).isLoaded ||
        !std::ranges::all_of(cat.operands, isSlice))
        return noNode;
    const Node& end = graph[cat.operands[0]];
    const Node& start = graph[cat.operands[1]];
    const NodeId source = end.operands[0];
    const bool isRoll = source == start.operands[0] && isSame(cat.shape, graph[source].shape) &&
                        isSame(start.offsets.symbolic(cat.axis), 0) &&
                        isSame(end.offsets.symbolic(cat.axis), start.shape.symbolic(cat.axis));
    return isRoll ? source : noNode;
}

std::optional<Coordinates> placeInSource(const Context& context, const IterationSpace& space, const Node& roll,
                                         Coordinates at) {
    return advancedBy(context, space, roll, roll.operands[1], std::move(at));
}

std::optional<Coordinates> placeInRoll(const Context& context, const IterationSpace& space, const Node& roll,
                                       Coordinates at) {
    return advancedBy(context, space, roll, roll.operands[0], std::move(at));
}

} // namespace fuselens
