// The loop that every pass shares: copy a Graph node by node, letting the pass replace each.
#pragma once

#include "engine/ir/graph.h"

#include <functional>

namespace fuselens {

/// Is given a node whose operands are already those of `result`, and returns the node of `result` that stands for it.
using NodeRewrite = std::function<NodeId(Graph& result, Node node)>;

/// Nodes that no output needs are dropped.
Graph rewrite(const Graph& graph, const NodeRewrite& replace);

} // namespace fuselens
