#include "engine/passes/padded_reductions.h"

#include "engine/ir/axes.h"
#include "engine/passes/rewrite.h"
#include "engine/passes/simplify.h"

#include <algorithm>
#include <map>

namespace fuselens {
namespace {

/// With more padding than one element in this many, reducing it would waste much of the pass that is saved.
constexpr int64_t minElementsPerPadding = 8;

NodeId beforeCast(const Graph& graph, NodeId id) {
    return graph[id].is(Op::Cast) ? graph[id].operands[0] : id;
}

/// Whether the pad adds a few elements, removes none, and leaves the reduced axes as they are.
bool suitsReduction(const Graph& graph, const Node& pad, const Node& reduction) {
    const Shape& inner = graph[pad.operands[0]].shape;
    for (int axis = 0; axis < std::ssize(inner); ++axis) {
        const bool isReduced = std::ranges::binary_search(reduction.axes, axis);
        const Size start = pad.offsets.symbolic(axis);
        if (start < 0 || start + inner.symbolic(axis) > pad.shape.symbolic(axis) ||
            (isReduced && !isSame(pad.shape.symbolic(axis), inner.symbolic(axis))))
            return false;
    }
    const int64_t elements = symbolicCount(inner).hint();
    return graph[pad.operands[1]].kind == Kind::Constant &&
           (symbolicCount(pad.shape).hint() - elements) * minElementsPerPadding <= elements;
}

} // namespace

std::optional<Graph> reducePaddedTensors(const Graph& graph, int64_t minElements) {
    std::map<NodeId, NodeId> padOfTensor;
    for (NodeId id = 0; id < graph.size(); ++id)
        if (graph[id].kind == Kind::Pad && symbolicCount(graph[id].shape).hint() >= minElements)
            padOfTensor.try_emplace(graph[id].operands[0], id);
    std::map<NodeId, NodeId> padOfReduction;
    for (NodeId id = 0; id < graph.size() && !padOfTensor.empty(); ++id) {
        if (!graph[id].is(Reduction::Sum))
            continue;
        const auto pad = padOfTensor.find(beforeCast(graph, graph[id].operands[0]));
        if (pad != padOfTensor.end() && suitsReduction(graph, graph[pad->second], graph[id]))
            padOfReduction[id] = pad->second;
    }
    if (padOfReduction.empty())
        return std::nullopt;

    // The pad may come later than the sum, so the sum gets one of its own, and the two are then merged as equals.
    return simplify(rewrite(graph, [&](Graph& result, Node node, NodeId original) {
        const auto found = padOfReduction.find(original);
        if (found == padOfReduction.end())
            return result.add(std::move(node));
        Node pad = graph[found->second];
        const Shape starts = withoutAxes(pad.offsets, node.axes);
        pad.operands = {beforeCast(result, node.operands[0]), result.add(graph[pad.operands[1]])};
        const NodeId terms = result.cast(result.add(std::move(pad)), result[node.operands[0]].type);
        return result.slice(result.reduce(Reduction::Sum, terms, node.axes), starts, node.shape);
    }));
}

} // namespace fuselens
