// Attention in the reference: the nodes of ir/attention.h, spelled out, and the products of a bound Graph that the
// compiler may turn into them.
#pragma once

#include "engine/reference/tensor_ops.h"

namespace fuselens {

/// It has an entry for each node. The search shares no code with the compiler's, and is less particular.
std::vector<ProductLatitude> latitudesOfProducts(const Graph& graph);

Tensor attentionScores(const Computation& computation, const Node& node, std::span<const Tensor> operands);
Tensor attention(const Computation& computation, const Node& node, std::vector<Tensor> operands);
Tensor attentionLogSumExp(const Computation& computation, const Node& node, Tensor x);

} // namespace fuselens
