// A large sum whose terms lie in many short runs, such as a channels-last group norm's, would waste most of each
// access. It becomes a reduction down the columns, which is coalesced, and then a small one along the runs.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens {

// Both passes leave alone the reductions of fewer than `minElements`, to which a launch matters more. Their result is
// absent where they change nothing.

std::optional<Graph> splitScatteredReductions(const Graph& graph, int64_t minElements);

/// Where the same data is summed over outer axes and also over more of them, as for a gradient per sample and one for
/// the whole batch, the coarse sum starts from partial sums along the finer one's axes. Both then take one pass.
/// Sums of the very same terms do so along any axes.
std::optional<Graph> splitCoarseSums(const Graph& graph, int64_t minElements);

} // namespace fuselens
