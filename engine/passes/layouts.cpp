#include "engine/passes/layouts.h"

#include <algorithm>

namespace fuselens {
namespace {

/// By falling stride. Axes whose stride means nothing keep their places. Any order would be right, so hints decide.
Axes orderOf(const Shape& sizes, const Shape& strides) {
    Axes order = identityAxes(sizes.size());
    Axes places;
    for (const int axis : order)
        if (sizes.hints()[axis] > 1 && strides.hints()[axis] != 0)
            places.push_back(axis);
    Axes sorted = places;
    std::ranges::stable_sort(sorted, std::greater<>(), [&](int axis) { return strides.hints()[axis]; });
    for (size_t i = 0; i < places.size(); ++i)
        order[places[i]] = sorted[i];
    return order;
}

bool isExpanded(const Shape& sizes, const Shape& strides) {
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        if (sizes.symbolic(axis) > 1 && strides.symbolic(axis) == 0)
            return true;
    return false;
}

/// Whether a cat lengthens the innermost axis of `order` so that it no longer holds whole vectors, where row-major rows
/// would. A vision transformer does so when it puts one class token before its 196 transposed patches.
bool breaksVectors(const Node& node, const Axes& order) {
    constexpr int64_t vectorElements = 8;
    return node.kind == Kind::Cat && node.axis == order.back() && node.shape.hints()[node.axis] % vectorElements != 0 &&
           node.shape.hints().back() % vectorElements == 0;
}

/// A reshape that cannot be a view is row-major. But where only gaps keep it from being one, and row-major would mean a
/// transpose, it takes the order that it would have as a view of a dense operand.
Axes reshapedOrder(const Shape& sizes, const Layout& operand, const Shape& newSizes) {
    const auto strides = reshapedStrides(sizes, denseStrides(sizes, operand.order), newSizes);
    const bool wouldTranspose = operand.decided && strides && !newSizes.empty() && strides->hints().back() > 1;
    return wouldTranspose ? orderOf(newSizes, *strides) : identityAxes(newSizes.size());
}

/// The order that a computed node takes over from its operands, if any has one.
std::optional<Axes> inheritedOrder(const Graph& graph, const Layouts& layouts, const Node& node,
                                   Implementation implementation) {
    if (node.kind == Kind::Attention || (node.kind == Kind::Boundary && !node.axes.empty()))
        return node.axes;
    if (infoOf(implementation).hasRowMajorResult || node.kind == Kind::Gather)
        return identityAxes(node.shape.size());
    if (node.kind == Kind::Reshape)
        return reshapedOrder(graph[node.operands[0]].shape, layouts[node.operands[0]], node.shape);
    for (const NodeId operand : node.operands) {
        if (!layouts[operand].decided || graph[operand].shape.empty())
            continue;
        if (breaksVectors(node, layouts[operand].order))
            return identityAxes(node.shape.size());
        if (node.kind != Kind::Reduce)
            return layouts[operand].order;
        Axes order;
        for (const int axis : layouts[operand].order)
            if (!std::ranges::binary_search(node.axes, axis))
                order.push_back(axis - static_cast<int>(std::ranges::lower_bound(node.axes, axis) - node.axes.begin()));
        return order;
    }
    return std::nullopt;
}

} // namespace

Layout layoutOf(const Graph& graph, const Layouts& layouts, NodeId id, Implementation implementation) {
    const Node& node = graph[id];
    if (node.kind == Kind::Input) {
        const GraphInput& input = graph.inputs[node.slot];
        return storedLayout(id, node.shape, input.strides, input.alignment);
    }
    if (!node.operands.empty()) {
        const Layout& operand = layouts[node.operands[0]];
        if (const auto strides = viewStrides(node, graph[node.operands[0]].shape, operand.viewStrides)) {
            Layout view{.order = orderOf(node.shape, *strides),
                        .decided = operand.decided && !isExpanded(node.shape, *strides),
                        .base = operand.base,
                        .viewStrides = *strides,
                        .viewOffset = operand.viewOffset};
            view.strides = denseStrides(node.shape, view.order);
            for (size_t axis = 0; axis < node.offsets.size(); ++axis)
                view.viewOffset += node.offsets.symbolic(axis) * view.viewStrides.symbolic(axis);
            return view;
        }
    }
    const std::optional<Axes> order = inheritedOrder(graph, layouts, node, implementation);
    Layout layout = storedLayout(id, node.shape, order ? denseStrides(node.shape, *order) : denseStrides(node.shape));
    layout.decided = order.has_value();
    layout.implementation = implementation;
    return layout;
}

Layout storedLayout(NodeId id, const Shape& sizes, const Shape& strides, int alignment) {
    return {.order = orderOf(sizes, strides),
            .decided = !isExpanded(sizes, strides),
            .strides = strides,
            .alignment = alignment,
            .base = id,
            .viewStrides = strides};
}

void inferLayouts(const Graph& graph, Layouts& layouts) {
    for (auto id = static_cast<NodeId>(layouts.size()); id < graph.size(); ++id)
        layouts.push_back(layoutOf(graph, layouts, id, candidatesFor(graph, graph[id])[0]));
}

NodeId addCopy(Graph& graph, Layouts& layouts, NodeId x, const Shape& strides, int alignment) {
    inferLayouts(graph, layouts);
    const NodeId copy = graph.elementwise(Op::Set, {x});
    layouts.push_back(storedLayout(copy, graph[copy].shape, strides, alignment));
    return copy;
}

std::optional<Shape> viewStrides(const Node& node, const Shape& sizes, const Shape& strides) {
    Shape result(node.shape.size(), 0);
    switch (node.kind) {
    case Kind::Elementwise: return node.op == Op::Set ? std::optional(strides) : std::nullopt;
    case Kind::Slice: return strides;
    case Kind::Reshape: return reshapedStrides(sizes, strides, node.shape);
    case Kind::Permute:
        for (size_t axis = 0; axis < result.size(); ++axis)
            result.set(axis, strides.symbolic(node.axes[axis]));
        return result;
    case Kind::Broadcast:
        for (size_t axis = 0; axis < sizes.size(); ++axis)
            result.set(node.axes[axis], sizes.symbolic(axis) == 1 ? Size(0) : strides.symbolic(axis));
        return result;
    default: return std::nullopt;
    }
}

Shape distinctShape(Shape sizes, const Shape& strides) {
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        if (strides.symbolic(axis) == 0)
            sizes.set(axis, std::min<Size>(sizes.symbolic(axis), 1));
    return sizes;
}

Shape expandedStrides(const Shape& sizes, Shape strides) {
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        if (sizes.symbolic(axis) == 1)
            strides.set(axis, 0);
    return strides;
}

bool sameStrides(const Shape& sizes, const Shape& a, const Shape& b) {
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        if (sizes.symbolic(axis) > 1 && !isSame(a.symbolic(axis), b.symbolic(axis)))
            return false;
    return true;
}

std::optional<Shape> reshapedStrides(const Shape& sizes, const Shape& strides, const Shape& newSizes) {
    if (isEmpty(sizes))
        return denseStrides(newSizes);
    // Merge the old axes into runs that have one stride each; a new axis must lie within a run.
    std::vector<std::pair<Size, Size>> runs;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
        const Size size = sizes.symbolic(axis);
        const Size stride = strides.symbolic(axis);
        if (size == 1)
            continue;
        if (!runs.empty() && isSame(runs.back().second, size * stride))
            runs.back() = {runs.back().first * size, stride};
        else
            runs.emplace_back(size, stride);
    }
    Shape result(newSizes.size(), 1);
    for (auto axis = std::ssize(newSizes) - 1; axis >= 0 && !runs.empty(); --axis) {
        auto& [size, stride] = runs.back();
        const Size taken = newSizes.symbolic(axis);
        const std::optional<Size> rest = exactQuotient(size, taken);
        if (!rest)
            return std::nullopt;
        result.set(axis, stride);
        size = *rest;
        stride *= taken;
        if (isSame(size, 1))
            runs.pop_back();
    }
    return result;
}

Shape matrixSizes(const Shape& sizes) {
    const size_t batchAxes = sizes.size() - 2;
    return {symbolicCount(sizes.part(0, batchAxes)), sizes.symbolic(batchAxes), sizes.symbolicBack()};
}

std::optional<Shape> matrixStrides(const Shape& sizes, const Shape& strides) {
    const Shape matrices = matrixSizes(sizes);
    const std::optional<Shape> viewed = reshapedStrides(sizes, strides, matrices);
    if (!viewed)
        return std::nullopt;
    const Size rows = matrices.symbolic(1);
    const Size columns = matrices.symbolic(2);
    const Size batchStride = matrices.symbolic(0) == 1 ? Size(0) : viewed->symbolic(0);
    const Size columnStride = columns == 1 ? Size(1) : viewed->symbolic(2);
    const Size rowStride = rows != 1 ? viewed->symbolic(1) : columnStride == 1 ? columns : Size(1);
    const bool readable = (columnStride == 1 && rowStride >= columns) || (rowStride == 1 && columnStride >= rows);
    return readable ? std::optional(Shape{batchStride, rowStride, columnStride}) : std::nullopt;
}

} // namespace fuselens
