// Describes the lanes of a vector that a pad, a cat or the end of an odd row cuts. Each lane would otherwise divide its
// own column into coordinates and compare them with the bounds. But a vector falls into at most two runs of lanes, and
// within a run the offset and every condition are linear in the lane. So they are worked out once for each run.
//
// For example, rows of 56 are padded to 58. The vector of 8 that starts in column 52 has a run of 6 lanes, the last of
// which is padding, and then a run of 2 in the next row, the first of which is padding.
#pragma once

#include "engine/lowering/program.h"

namespace fuselens {

/// The index `start + step * lane`.
struct LaneLine {
    Index start;
    int step = 0;
};

struct LaneRun {
    LaneLine offset;             ///< Its step is 1, or 0 where the whole run reads one element.
    std::vector<LaneLine> guard; ///< A lane is inside where each of these is at least 0.
};

struct LaneRuns {
    std::vector<LaneRun> runs; ///< There are one or two.
    Index firstLength;         ///< The second run starts at this lane, which may lie beyond the vector.
    /// Every offset, run and bound falls on a multiple of this many lanes.
    int granularity = 1;
};

/// The vector starts where `variable` equals `first`, and has `width` lanes. The result is absent if the value's index
/// or guard does not follow such runs.
std::optional<LaneRuns> findLaneRuns(IndexAlgebra& algebra, const Value& value, Index variable, Index first, int width);

} // namespace fuselens
