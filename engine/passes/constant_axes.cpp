#include "engine/passes/constant_axes.h"

#include "engine/ir/axes.h"
#include "engine/passes/layouts.h"

namespace fuselens {
namespace {

Shape varyingShapeOf(const Graph& graph, const Node& node, const std::vector<Shape>& known) {
    if (node.kind == Kind::Input)
        return distinctShape(node.shape, graph.inputs[node.slot].strides);
    if (node.operands.empty() || isEmpty(node.shape))
        return node.shape;
    const Shape& first = known[node.operands[0]];
    if (isView(node)) {
        const Shape strides = expandedStrides(first, denseStrides(first));
        const std::optional<Shape> viewed = viewStrides(node, graph[node.operands[0]].shape, strides);
        return viewed ? distinctShape(node.shape, *viewed) : node.shape;
    }
    if (node.kind == Kind::Reduce)
        return withoutAxes(first, node.axes);
    if (node.kind != Kind::Elementwise && node.kind != Kind::Pad && node.kind != Kind::Cat)
        return node.shape;

    Shape varying(node.shape.size(), 1);
    for (const NodeId operand : node.operands) {
        for (size_t axis = 0; axis < known[operand].size(); ++axis) {
            const bool isPaddedOrJoined = !isSame(graph[operand].shape.symbolic(axis), node.shape.symbolic(axis));
            if (known[operand].symbolic(axis) > 1 || isPaddedOrJoined)
                varying.set(axis, node.shape.symbolic(axis));
        }
    }
    return varying;
}

} // namespace

std::vector<Shape> findVaryingShapes(const Graph& graph) {
    std::vector<Shape> shapes;
    shapes.reserve(graph.size());
    for (NodeId id = 0; id < graph.size(); ++id)
        shapes.push_back(varyingShapeOf(graph, graph[id], shapes));
    return shapes;
}

} // namespace fuselens
