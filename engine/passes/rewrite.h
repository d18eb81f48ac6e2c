// The loop that every pass shares: copy a Graph node by node, letting the pass replace each.
#pragma once

#include "engine/ir/graph.h"

#include <functional>

namespace fuselens {

/// It is given a node whose operands are already those of `result`, and returns the node of `result` that replaces it.
using NodeRewrite = std::function<NodeId(Graph& result, Node node)>;
/// This form is also told the node's id in the old Graph, for a pass that has analysed that first.
using NodeRewriteById = std::function<NodeId(Graph& result, Node node, NodeId original)>;

/// How often each node is an output, or an operand of a node that an output needs.
std::vector<int> countUses(const Graph& graph);

/// Nodes that no output needs are dropped.
Graph rewrite(const Graph& graph, const NodeRewrite& replace);
Graph rewrite(const Graph& graph, const NodeRewriteById& replace);

} // namespace fuselens
