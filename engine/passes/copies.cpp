#include "engine/passes/copies.h"

#include "engine/passes/rewrite.h"

#include <algorithm>

namespace fuselens {
namespace {

/// cuBLASLt's fast kernels and the template kernels both need their tensors to start on a multiple of this many bytes.
constexpr int operandAlignment = 16;

Implementation chooseImplementation(const Graph& graph, const Node& node, const ImplementationChoices& choices) {
    const std::span<const Implementation> candidates = candidatesFor(graph, node);
    const auto choice = choices.find(node.origin);
    return choice != choices.end() && std::ranges::count(candidates, choice->second) > 0 ? choice->second
                                                                                         : candidates[0];
}

bool isReadableInPlace(const Node& operand, const Layouts& layouts, NodeId id, bool isMatrix) {
    const Layout& layout = layouts[id];
    if (layouts[layout.base].alignment < operandAlignment)
        return false;
    if (isMatrix)
        return layout.viewOffset * bytesOf(operand.type) % operandAlignment == 0 &&
               matrixStrides(operand.shape, layout.viewStrides);
    return layout.viewOffset == 0 && sameStrides(operand.shape, layout.viewStrides, denseStrides(operand.shape));
}

} // namespace

int LaidOutGraph::inputHolding(NodeId id) const {
    if (graph[id].kind == Kind::Input)
        return graph[id].slot;
    const auto overwritten = overwrittenInputs.find(id);
    return overwritten == overwrittenInputs.end() ? -1 : overwritten->second;
}

LaidOutGraph addCopies(const Graph& graph, const std::set<int>& deferred, const ImplementationChoices& choices) {
    LaidOutGraph result;
    Layouts& layouts = result.layouts;
    layouts.reserve(graph.size() + graph.outputs.size());
    result.graph = rewrite(graph, [&](Graph& copy, Node node) {
        const Implementation implementation = chooseImplementation(copy, node, choices);
        const OperandLayout needed = infoOf(implementation).operands;
        for (size_t i = 0; i < node.operands.size() && needed != OperandLayout::Any; ++i) {
            NodeId& operand = node.operands[i];
            if (!isReadableInPlace(copy[operand], layouts, operand, needed == OperandLayout::Matrices && i < 2))
                operand = addCopy(copy, layouts, operand, denseStrides(copy[operand].shape));
        }
        const NodeId id = copy.add(std::move(node));
        layouts.push_back(layoutOf(copy, layouts, id, implementation));
        return id;
    });
    inferLayouts(result.graph, layouts);
    placeOutputs(result.graph, layouts, deferred);
    for (const GraphOutput& output : result.graph.outputs) {
        result.outputBases.push_back(layouts[output.node].base);
        if (output.overwrites >= 0)
            result.overwrittenInputs[output.node] = output.overwrites;
    }
    return result;
}

} // namespace fuselens
