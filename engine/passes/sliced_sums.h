// The gradient of a sequence is often summed over the batch, for a table of positions, and slices of it are summed too,
// for a class token and for the bias of the patches. A slice has other rows than the whole, so its sum would take a
// pass of its own. Summing the whole over the batch first, and slicing those partial sums, shares the pass that is
// there.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens {

/// Tensors of fewer than `minElements` are left alone, since a launch matters more to them. The result is absent where
/// nothing changes.
std::optional<Graph> sumBeforeSlicing(const Graph& graph, int64_t minElements);

} // namespace fuselens
