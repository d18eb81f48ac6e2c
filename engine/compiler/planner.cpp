#include "engine/compiler/planner.h"

#include "engine/compiler/link.h"

namespace fuselens {

Plan makePlan(const Graph& graph, const PlanOptions& options) {
    const SegmentedGraph segmented = segmentGraph(graph, options);
    return link(segmented, compileSegments(segmented));
}

} // namespace fuselens
