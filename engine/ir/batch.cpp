#include "engine/ir/batch.h"

namespace fuselens {

Shape withBatch(Shape sizes, int64_t from, int64_t to) {
    if (growsWith(from, sizes))
        sizes[0] = sizes[0] / from * to;
    return sizes;
}

Graph withBatch(const Graph& graph, int64_t from, int64_t to) {
    Graph result;
    result.inputs = graph.inputs;
    result.outputs = graph.outputs;
    for (GraphInput& input : result.inputs)
        input.sizes = withBatch(input.sizes, from, to);
    for (NodeId id = 0; id < graph.size(); ++id) {
        Node node = graph[id];
        node.shape = withBatch(node.shape, from, to);
        result.setSource(node.line, node.origin);
        result.add(std::move(node));
    }
    return result;
}

} // namespace fuselens
