// Plans a Graph that has open sizes, and shows such a Plan at the sizes of one call.
#pragma once

#include "engine/compiler/link.h"

namespace fuselens {

struct OpenSegments {
    Graph bound;
    SegmentedGraph segmented;
    std::vector<CompiledSegment> segments;
};

/// `bindGraph` builds the Graph from the current sizes of `options.symbols`. It is called again whenever planning finds
/// that two sizes must be equal, or that one must be fixed.
OpenSegments compileOpenSegments(const std::function<Graph()>& bindGraph, const PlanOptions& options);

/// Gives a linked Plan the conditions that its symbols have gathered. Nothing may be planned with them afterwards.
void sealConditions(Plan& plan, const std::shared_ptr<Symbols>& symbols);

/// Does all of the above, for callers that need no NVRTC.
Plan makeOpenPlan(const std::function<Graph()>& bindGraph, const PlanOptions& options);

/// The same kernels, with the sizes, bytes and grids of one call. The result has no open size.
Plan withValues(Plan plan, const SizeValues& values);

} // namespace fuselens
