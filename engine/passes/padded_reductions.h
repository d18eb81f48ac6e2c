// A tensor is often both reduced and padded: a gradient is summed for its bias, and padded so that its rows suit a
// matrix product. The two shapes fit no one iteration space, so the tensor would be computed twice. Reducing the padded
// tensor instead, and dropping the results that belong to the padding, takes a single pass.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens {

/// Reductions of fewer than `minElements` are left alone, since a launch matters more to them. The result is absent
/// where nothing changes.
std::optional<Graph> reducePaddedTensors(const Graph& graph, int64_t minElements);

} // namespace fuselens
