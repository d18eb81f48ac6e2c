// A value that several tasks use is at first a candidate for memory. Where a cut then really sends it there, computing
// it again on the far side, from tensors that are in memory anyway, often moves fewer bytes.
#pragma once

#include "engine/segmenter/merge.h"

namespace fuselens {

/// The nodes that had better be computed by each of their users, given how the tasks were grouped.
std::set<NodeId> findWorthRecomputing(const Context& context, const Tasks& tasks, const Grouping& grouping);

/// The reverse: the nodes that a kernel computes several times for each element, as it does where it chooses among
/// their slices. Only the last node of each such chain is returned.
std::set<NodeId> findWorthStoring(const Context& context, const Grouping& grouping);

} // namespace fuselens
