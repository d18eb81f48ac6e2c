// The last step of planning: it gives each tensor in memory a buffer, and joins the segments' steps into a Plan.
#pragma once

#include "engine/compiler/compile_segment.h"

namespace fuselens {

/// `segments` holds one for each of the Graph's, in order.
Plan link(const SegmentedGraph& graph, std::vector<CompiledSegment> segments);

} // namespace fuselens
