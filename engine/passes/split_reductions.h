// A large sum whose terms lie in many short runs, such as a channels-last group norm's, would waste most of each
// access. It becomes a reduction down the columns, which is coalesced, and then a small one along the runs.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens {

/// Leaves alone the reductions of fewer than `fewestElements`, to which a launch matters more.
Graph splitScatteredReductions(const Graph& graph, int64_t fewestElements);

} // namespace fuselens
