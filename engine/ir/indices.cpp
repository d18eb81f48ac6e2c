#include "engine/ir/indices.h"

namespace fuselens {

Size indexedSize(const Graph& graph, const Node& node) {
    return graph[node.operands[0]].shape.symbolic(node.axis);
}

bool needsIndexCheck(const Graph& graph, const Node& node) {
    if (node.kind != Kind::Gather && node.kind != Kind::Scatter)
        return false;
    const Node* source = &graph[node.operands[1]];
    while (source->kind == Kind::Slice || source->kind == Kind::Broadcast || source->kind == Kind::Boundary)
        source = &graph[source->operands[0]];
    return source->kind != Kind::Sort ||
           graph[source->operands[0]].shape.symbolic(source->axis) > indexedSize(graph, node);
}

} // namespace fuselens
