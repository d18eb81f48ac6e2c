// Merges tasks into groups, the largest saving of bytes first, and keeps the reason for every merge that it refuses.
#pragma once

#include "engine/segmenter/segment.h"
#include "engine/segmenter/tasks.h"

namespace fuselens {

struct Grouping {
    double us = 0;                              ///< This estimates the time of all the generated kernels.
    std::vector<Segment> groups;                ///< They are in topological order, and do not yet share launches.
    std::vector<std::vector<int>> predecessors; ///< For each group, those whose results it reads, ascending.
    /// The key has the earlier group first. Each pair where one reads the other is here, and some that share an input.
    std::map<std::pair<int, int>, Refusal> refusals;
};

/// With `apart`, nothing merges.
Grouping mergeTasks(const Context& context, const Tasks& tasks, bool apart);

} // namespace fuselens
