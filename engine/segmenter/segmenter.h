// Cuts a Graph into segments, each of which is one kernel or one library call, and says why each cut is there.
#pragma once

#include "engine/segmenter/merge.h"

namespace fuselens {

struct Segmentation {
    std::vector<Segment> segments; ///< They are in the order in which they run.
    std::vector<CutReport> cuts;
};

/// The copies in `last` run after every reader of the inputs that they overwrite. With `apart`, every op that computes
/// is a segment.
Segmentation segment(const Context& context, const LaidOutGraph& laidOut, const std::set<NodeId>& last, bool apart);

} // namespace fuselens
