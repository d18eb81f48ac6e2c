// The optional operands of a Matmul node, and the products whose rounding a following add may replace.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens {

/// These two give noNode where the product has no such operand.
NodeId biasOf(const Graph& graph, const Node& product);
NodeId residualOf(const Graph& graph, const Node& product);

/// Each result of the product sums this many terms. An open count gives its hint.
int64_t termsOf(const Graph& graph, NodeId product);

/// Marks each product that is added, through nothing but reshapes and widening casts, to a tensor that is no broadcast.
/// Such a product may stay unrounded until that add, as in PyTorch's `addmm`. The compiler uses this freedom nowhere
/// else, and the reference allows it nowhere else.
std::vector<bool> findAddedProducts(const Graph& graph);

/// The node whose elements `id` has in the same order, beneath any reshapes and widening casts.
NodeId beneathReshapes(const Graph& graph, NodeId id);

} // namespace fuselens
