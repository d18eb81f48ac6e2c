// Merges tasks into groups, the largest saving of bytes first, and keeps the reason for every merge that it refuses.
#pragma once

#include "engine/lowering/program.h"
#include "engine/segmenter/tasks.h"

namespace fuselens {

/// Tasks that make one kernel, or the one op that stands alone.
struct Group {
    std::vector<NodeId> ops;
    std::vector<NodeId> reads;
    std::vector<NodeId> writes;
    std::vector<Program> programs; ///< None for an op that stands alone.
    std::vector<int> predecessors;
};

struct Grouping {
    double us = 0;             ///< An estimate for all the generated kernels.
    std::vector<Group> groups; ///< In topological order.
    /// By the two groups, the earlier first: for each pair where one reads the other, and for some that share an input.
    std::map<std::pair<int, int>, Refusal> refusals;
};

/// With `apart`, nothing merges.
Grouping mergeTasks(const Context& context, const Tasks& tasks, bool apart);

} // namespace fuselens
