// A kernel often computes a value twice: in two passes over a row, or again after a cut. If the CUDA compiler fused a
// multiply into an add in only one of those places, y == max(y) could match nothing. So the generated code forbids it
// to contract anything, and this pass decides each contraction once, for every place that computes the value.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens {

/// Fuses each Float or Double product that has a single use into the add, subtract or sum that uses it. A product with
/// several uses is rounded, so that they all see one value. Equal nodes must already have been merged.
Graph contractProducts(const Graph& graph);

} // namespace fuselens
