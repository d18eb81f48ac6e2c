#include "engine/lowering/placement.h"

#include "engine/ir/axes.h"
#include "engine/lowering/rolls.h"

#include <algorithm>
#include <deque>

namespace fuselens {
namespace {

/// With fewer rows, a block would spend as long on starting and finishing its group as on the rows.
constexpr int64_t minGroupRows = 16;
/// Rows of such a length never need shifted lanes, whose column sums only a second kernel can merge.
constexpr int64_t groupColumnMultiple = 8;
/// Each of them needs accumulators and a share of the prefetch ring in every thread.
constexpr size_t maxUnrelatedSums = 4;

bool contains(const Axes& axes, int axis) {
    return std::ranges::find(axes, axis) != axes.end();
}

bool keepsCoordinates(const Node& node) {
    return node.kind == Kind::Elementwise || node.kind == Kind::Scan || node.kind == Kind::Boundary;
}

/// It goes breadth first, and takes per-element places before the others, since they are the surest way to reach a
/// node.
class Spreader {
public:
    Spreader(const Context& context, const Region& region, Placement& placement)
        : m_context(context), m_graph(context.graph), m_region(region), m_placement(placement) {}

    void run(NodeId start) {
        m_elements.push_back(start);
        while (!m_elements.empty() || !m_others.empty()) {
            std::deque<NodeId>& queue = m_elements.empty() ? m_others : m_elements;
            const NodeId id = queue.front();
            queue.pop_front();
            const Place& place = m_placement.places.at(id);
            const Region::Member& member = m_region.members.at(id);
            if (!member.isLoaded)
                visitOperands(m_graph[id], place);
            for (const NodeId user : member.users)
                if (!m_placement.places.contains(user))
                    visitUser(user, id, place);
            visitRolls(id, place);
        }
    }

private:
    /// The coordinates reach every element, so they are a bijection when the count matches what they depend on.
    void offer(NodeId id, Coordinates at, NodeId source = noNode) {
        if (weightOf(m_context.algebra, at) > heaviestCoordinate)
            return;
        const IterationSpace& space = m_placement.space;
        const Size count = symbolicCount(m_graph[id].shape);
        const Dependence dependence = dependenceOf(m_context.algebra, at);
        Level level = Level::Element;
        if (isSame(count, space.sizes.groups * space.sizes.rows) && !(dependence & onColumn) && space.columns > 1)
            level = Level::Row;
        else if (isSame(count, space.sizes.groups * space.sizes.columns) && !(dependence & onRow) && space.rows > 1)
            level = Level::Column;
        else if (!isSame(count, space.sizes.elements()))
            return;
        if (m_placement.places.try_emplace(id, Place{.level = level, .at = std::move(at), .source = source}).second)
            (level == Level::Element ? m_elements : m_others).push_back(id);
    }

    /// Fills `axes` with the variable that a per-row or per-column place lacks.
    void offerWidened(NodeId id, const Place& place, const Axes& axes, Coordinates at) {
        const IterationSpace& space = m_placement.space;
        if (place.level == Level::Element || !isSame(symbolicCount(m_graph[id].shape), space.sizes.elements()))
            return;
        Axes ordered = m_context.layouts[id].order;
        std::erase_if(ordered, [&](int axis) { return !contains(axes, axis); });
        spread(m_context.algebra, place.level == Level::Row ? space.column : space.row, m_graph[id].shape, ordered, at);
        offer(id, std::move(at));
    }

    void visitOperands(const Node& node, const Place& place) {
        for (const NodeId operand : node.operands) {
            if (m_placement.places.contains(operand))
                continue;
            if (keepsCoordinates(node)) {
                if (m_graph[operand].shape == node.shape)
                    offer(operand, place.at);
            } else if (node.kind == Kind::Broadcast || node.kind == Kind::Reshape || node.kind == Kind::Permute) {
                offer(operand, operandCoordinates(m_context.algebra, m_graph, node, place.at));
            } else if (node.kind == Kind::Reduce) {
                Coordinates at = place.at;
                for (const int axis : node.axes)
                    at.insert(at.begin() + axis, Index{});
                offerWidened(operand, place, node.axes, std::move(at));
            }
        }
    }

    /// The slices between a roll and its source are only parts of the tensor, so they get no place.
    void visitRolls(NodeId id, const Place& place) {
        const IterationSpace& space = m_placement.space;
        if (const NodeId source = sourceOfRoll(m_graph, m_region, id); source != noNode)
            if (std::optional<Coordinates> at = placeInSource(m_context, space, m_graph[id], place.at))
                offer(source, std::move(*at));
        for (const NodeId slice : m_region.members.at(id).users) {
            if (m_graph[slice].kind != Kind::Slice)
                continue;
            for (const NodeId roll : m_region.members.at(slice).users)
                if (!m_placement.places.contains(roll) && sourceOfRoll(m_graph, m_region, roll) == id)
                    if (std::optional<Coordinates> at = placeInRoll(m_context, space, m_graph[roll], place.at))
                        offer(roll, std::move(*at), id);
        }
    }

    void visitUser(NodeId id, NodeId operand, const Place& place) {
        const Shape& shape = m_graph[operand].shape;
        const Node& user = m_graph[id];
        Coordinates at(user.shape.size());
        if (keepsCoordinates(user) && user.shape == shape) {
            offer(id, place.at);
        } else if (user.kind == Kind::Reshape) {
            offer(id, reshaped(m_context.algebra, place.at, shape, user.shape), operand);
        } else if (user.kind == Kind::Permute) {
            for (size_t axis = 0; axis < at.size(); ++axis)
                at[axis] = place.at[user.axes[axis]];
            offer(id, std::move(at), operand);
        } else if (user.kind == Kind::Reduce && place.level == Level::Element) {
            offer(id, withoutAxes(place.at, user.axes));
        } else if (user.kind == Kind::Broadcast) {
            Axes expanded = identityAxes(at.size());
            for (size_t axis = 0; axis < shape.size(); ++axis) {
                at[user.axes[axis]] = place.at[axis];
                if (shape.symbolic(axis) > 1)
                    std::erase(expanded, user.axes[axis]);
            }
            if (isSame(symbolicCount(user.shape), symbolicCount(shape)))
                offer(id, std::move(at));
            else
                offerWidened(id, place, expanded, std::move(at));
        }
    }

    const Context& m_context;
    const Graph& m_graph;
    const Region& m_region;
    Placement& m_placement;
    std::deque<NodeId> m_elements;
    std::deque<NodeId> m_others;
};

Placement placeAnchor(const Context& context, NodeId anchor, const Axes& rowAxes, const Axes& columnAxes,
                      const Axes& groupAxes = {}) {
    const Shape& shape = context.graph[anchor].shape;
    const auto sizeOf = [&](const Axes& axes) { return countAlong(shape, axes); };
    Placement placement{.space =
                            makeIterationSpace(context.algebra, sizeOf(rowAxes), sizeOf(columnAxes), sizeOf(groupAxes)),
                        .anchor = anchor};
    Coordinates& at = placement.places[anchor].at;
    at.resize(shape.size());
    spread(context.algebra, placement.space.group, shape, groupAxes, at);
    spread(context.algebra, placement.space.row, shape, rowAxes, at);
    spread(context.algebra, placement.space.column, shape, columnAxes, at);
    return placement;
}

/// Reductions of unrelated tensors of one shape and layout can share a kernel, which saves their launches. Row
/// reductions do so only while they are small, since each needs its own registers for the row.
void placeUnrelatedSums(const Context& context, const Region& region, NodeId anchor, Placement& placement) {
    const Node& first = context.graph[anchor];
    const auto isAlike = [&](NodeId id) {
        const Node& node = context.graph[id];
        return node.kind == Kind::Reduce && node.axes == first.axes &&
               isSame(context.graph[node.operands[0]].shape, context.graph[first.operands[0]].shape) &&
               context.layouts[node.operands[0]].order == context.layouts[first.operands[0]].order;
    };
    if (region.reductions.size() > maxUnrelatedSums || !std::ranges::all_of(region.reductions, isAlike))
        return;
    for (const NodeId id : region.reductions)
        if (const NodeId terms = context.graph[id].operands[0];
            placement.places.try_emplace(terms, placement.places.at(placement.anchor)).second)
            Spreader(context, region, placement).run(terms);
}

} // namespace

bool reducesInnermostAxis(const Context& context, NodeId reduction) {
    if (context.graph[reduction].kind != Kind::Reduce)
        return true;
    const NodeId operand = context.graph[reduction].operands[0];
    const Axes& order = context.layouts[operand].order;
    const auto innermost = std::find_if(order.rbegin(), order.rend(),
                                        [&](int axis) { return context.graph[operand].shape.symbolic(axis) > 1; });
    return contains(context.graph[reduction].axes, *innermost);
}

Placement placeAroundReduction(const Context& context, const Region& region, NodeId reduction, bool alongColumns) {
    const Node& node = context.graph[reduction];
    Axes rowAxes;
    Axes columnAxes;
    for (const int axis : context.layouts[node.operands[0]].order)
        (contains(reducedAxes(node), axis) == alongColumns ? columnAxes : rowAxes).push_back(axis);
    Placement placement = placeAnchor(context, node.operands[0], rowAxes, columnAxes);
    spreadPlacement(context, region, placement);
    if (!alongColumns || placement.space.elements() <= elementsWorthALaunch(context.target))
        placeUnrelatedSums(context, region, reduction, placement);
    return placement;
}

Placement placeInGroups(const Context& context, const Region& region, const GroupedAxes& axes) {
    Axes rowAxes;
    Axes columnAxes;
    Axes groupAxes;
    for (const int axis : context.layouts[axes.anchor].order)
        (contains(axes.rows, axis) ? rowAxes : contains(axes.columns, axis) ? columnAxes : groupAxes).push_back(axis);
    Placement placement = placeAnchor(context, axes.anchor, rowAxes, columnAxes, groupAxes);
    spreadPlacement(context, region, placement);
    return placement;
}

std::optional<GroupedAxes> findGroupedAxes(const Context& context, const Region& region) {
    const Graph& graph = context.graph;
    for (const NodeId outer : region.reductions) {
        if (reducesInnermostAxis(context, outer))
            continue;
        const NodeId anchor = graph[outer].operands[0];
        const Size rows = termCount(graph, outer);
        for (const NodeId inner : region.reductions) {
            const Node& node = graph[inner];
            if (node.kind != Kind::Reduce || !isSame(graph[node.operands[0]].shape, graph[anchor].shape) ||
                !reducesInnermostAxis(context, inner))
                continue;
            const Size columns = termCount(graph, inner);
            const bool overlaps =
                std::ranges::any_of(node.axes, [&](int axis) { return contains(graph[outer].axes, axis); });
            const bool isGrouped = !overlaps && rows * columns < symbolicCount(graph[anchor].shape);
            if (isGrouped && rows.hint() >= minGroupRows && isMultipleOf(columns, groupColumnMultiple))
                return GroupedAxes{anchor, graph[outer].axes, node.axes};
            return std::nullopt;
        }
    }
    return std::nullopt;
}

Placement placeFlat(const Context& context, NodeId anchor, const Axes& order) {
    return placeAnchor(context, anchor, {}, order);
}

Placement placeMatrix(const Context& context, NodeId anchor) {
    const size_t last = context.graph[anchor].shape.size() - 1;
    return placeAnchor(context, anchor, identityAxes(last), {static_cast<int>(last)});
}

Place placeInRows(const Context& context, const IterationSpace& space, const Shape& shape) {
    IndexAlgebra& algebra = context.algebra;
    const int64_t width = elementCount(shape) / space.rows;
    Place place{.at = reshaped(algebra, {space.row, space.column}, {space.rows, width}, shape)};
    if (width < space.columns)
        place.guard = {algebra.add(algebra.constant(width - 1), space.column, -1)};
    return place;
}

void spreadPlacement(const Context& context, const Region& region, Placement& placement) {
    Spreader(context, region, placement).run(placement.anchor);
}

std::optional<Place> placeOf(const Context& context, const Placement& placement, NodeId id) {
    if (const auto place = placement.places.find(id); place != placement.places.end())
        return place->second;
    const IterationSpace& space = placement.space;
    const Shape& shape = context.graph[id].shape;
    const Size count = symbolicCount(shape);
    if (isSame(count, space.sizes.elements()))
        return Place{Level::Element, reshaped(context.algebra, placement.places.at(placement.anchor).at,
                                              context.graph[placement.anchor].shape, shape)};
    const bool isPerRow = isSame(count, space.sizes.groups * space.sizes.rows);
    if (!isPerRow && !isSame(count, space.sizes.groups * space.sizes.columns))
        return std::nullopt;
    Place place{isPerRow ? Level::Row : Level::Column, Coordinates(shape.size())};
    const Index position = context.algebra.add(isPerRow ? space.row : space.column, space.group,
                                               isPerRow ? space.sizes.rows : space.sizes.columns);
    spread(context.algebra, position, shape, context.layouts[id].order, place.at);
    return place;
}

} // namespace fuselens
