#include "engine/passes/copies.h"

#include "engine/passes/rewrite.h"

namespace fuselens {
namespace {

bool isReadableInPlace(const Graph& graph, const Layouts& layouts, const Node& user, size_t position) {
    const Shape& shape = graph[user.operands[position]].shape;
    const Layout& layout = layouts[user.operands[position]];
    // Both cuBLASLt's fast kernels and the template kernels want an aligned start.
    const bool isAligned = layouts[layout.base].alignment == 16;
    if (user.kind == Kind::Matmul && position < 2)
        return isAligned && layout.viewOffset * bytesOf(user.type) % 16 == 0 &&
               matrixStrides(shape, layout.viewStrides);
    return isAligned && layout.viewOffset == 0 && sameStrides(shape, layout.viewStrides, denseStrides(shape));
}

} // namespace

LaidOutGraph addCopies(const Graph& graph, const std::set<int>& deferred) {
    LaidOutGraph result;
    result.layouts.reserve(graph.size() + graph.outputs.size());
    result.graph = rewrite(graph, [&](Graph& copy, Node node) {
        if (standsAlone(copy, node)) {
            inferLayouts(copy, result.layouts);
            for (size_t i = 0; i < node.operands.size(); ++i)
                if (NodeId& operand = node.operands[i]; !isReadableInPlace(copy, result.layouts, node, i))
                    operand = addCopy(copy, result.layouts, operand, denseStrides(copy[operand].shape));
        }
        return copy.add(std::move(node));
    });
    inferLayouts(result.graph, result.layouts);
    placeOutputs(result.graph, result.layouts, deferred);
    for (const GraphOutput& output : result.graph.outputs)
        result.outputBases.push_back(result.layouts[output.node].base);
    return result;
}

} // namespace fuselens
