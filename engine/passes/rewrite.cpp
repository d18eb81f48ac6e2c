#include "engine/passes/rewrite.h"

namespace fuselens {

std::vector<int> countUses(const Graph& graph) {
    std::vector<int> uses(graph.size());
    for (const GraphOutput& output : graph.outputs)
        ++uses[output.node];
    for (NodeId id = graph.size() - 1; id >= 0; --id)
        if (uses[id] > 0)
            for (const NodeId operand : graph[id].operands)
                ++uses[operand];
    return uses;
}

Graph rewrite(const Graph& graph, const NodeRewrite& replace) {
    return rewrite(graph, [&](Graph& result, Node node, NodeId) { return replace(result, std::move(node)); });
}

Graph rewrite(const Graph& graph, const NodeRewriteById& replace) {
    const std::vector<int> uses = countUses(graph);
    Graph result;
    result.inputs = graph.inputs;
    result.valueNames = graph.valueNames;
    result.outputs = graph.outputs;
    std::vector<NodeId> replacement(graph.size(), noNode);
    for (NodeId id = 0; id < graph.size(); ++id) {
        if (uses[id] == 0)
            continue;
        Node node = graph[id];
        for (NodeId& operand : node.operands)
            operand = replacement[operand];
        result.setSource(node.line, node.origin);
        replacement[id] = replace(result, std::move(node), id);
    }
    for (GraphOutput& output : result.outputs) {
        const Node& original = graph[output.node];
        output.node = replacement[output.node];
        // An input that is returned shows what was written into it; an op on it must show the old values.
        if (result[output.node].kind == Kind::Input && original.kind != Kind::Input) {
            result.setSource(original.line, original.origin);
            output.node = result.elementwise(Op::Set, {output.node});
        }
    }
    return result;
}

} // namespace fuselens
