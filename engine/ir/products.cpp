#include "engine/ir/products.h"

namespace fuselens {

NodeId biasOf(const Graph& graph, const Node& product) {
    return product.operands.size() > 2 && graph[product.operands[2]].shape.size() == 1 ? product.operands[2] : noNode;
}

NodeId residualOf(const Graph& graph, const Node& product) {
    return product.operands.size() > 2 && graph[product.operands.back()].shape.size() > 1 ? product.operands.back()
                                                                                          : noNode;
}

int64_t termsOf(const Graph& graph, NodeId product) {
    return graph[graph[product].operands[0]].shape.hints().back();
}

NodeId beneathReshapes(const Graph& graph, NodeId id) {
    const auto keepsElements = [&](const Node& node) {
        return node.kind == Kind::Reshape ||
               (node.is(Op::Cast) && node.type == computeTypeOf(graph[node.operands[0]].type));
    };
    while (keepsElements(graph[id]))
        id = graph[id].operands[0];
    return id;
}

std::vector<bool> findAddedProducts(const Graph& graph) {
    std::vector<bool> isAdded(graph.size());
    for (NodeId id = 0; id < graph.size(); ++id) {
        const Node& sum = graph[id];
        for (int side = 0; side < 2 && sum.is(Op::Add); ++side) {
            const NodeId product = beneathReshapes(graph, sum.operands[side]);
            const Node& other = graph[beneathReshapes(graph, sum.operands[1 - side])];
            if (graph[product].kind == Kind::Matmul && other.kind != Kind::Broadcast && !other.shape.empty())
                isAdded[product] = true;
        }
    }
    return isAdded;
}

} // namespace fuselens
