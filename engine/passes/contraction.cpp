#include "engine/passes/contraction.h"

#include "engine/passes/rewrite.h"

namespace fuselens {
namespace {

bool isLoneProduct(const Node& node, int uses) {
    return uses == 1 && node.is(Op::Mul) && isFloating(node.type) && !isNarrow(node.type) && !node.shape.empty();
}

/// A backward pass computes `x * scale - maximum` with a maximum that its forward pass took of the rounded products.
/// Left unrounded, a large product would not cancel against it.
bool subtractsStatistic(const Graph& graph, const Node& node) {
    const Node& subtrahend = graph[node.operands[1]];
    return subtrahend.kind == Kind::Broadcast || (subtrahend.shape.empty() && subtrahend.kind != Kind::Constant);
}

std::vector<bool> findProductsOfSums(const Graph& graph, const std::vector<int>& uses) {
    std::vector<bool> isSummed(graph.size());
    for (NodeId id = graph.size() - 1; id >= 0; --id) {
        const Node& node = graph[id];
        const bool passesOn = isSummed[id] && (node.kind == Kind::Reshape || node.kind == Kind::Permute);
        if (uses[id] > 0 && (node.is(Reduction::Sum) || passesOn))
            isSummed[node.operands[0]] = uses[node.operands[0]] == 1;
        isSummed[id] = isSummed[id] && isLoneProduct(node, uses[id]);
    }
    return isSummed;
}

} // namespace

Graph contractProducts(const Graph& graph) {
    const std::vector<int> uses = countUses(graph);
    const std::vector<bool> isSummed = findProductsOfSums(graph, uses);
    return rewrite(graph, [&](Graph& result, Node node, NodeId id) {
        node.fusedIntoSum = isSummed[id];
        for (const auto& [fused, sum, position] : multiplyAdds) {
            if (!node.is(sum))
                continue;
            const NodeId product = graph[id].operands[position];
            if (!isLoneProduct(graph[product], uses[product]) ||
                (fused == Op::MulSub && subtractsStatistic(result, node)))
                continue;
            const std::vector<NodeId>& factors = result[node.operands[position]].operands;
            node.operands[position] = factors[1];
            node.operands.insert(node.operands.begin() + position, factors[0]);
            node.op = fused;
        }
        return result.add(std::move(node));
    });
}

} // namespace fuselens
