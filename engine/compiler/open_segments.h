// Carries open sizes into the segments. The segmenter and the cost model see only the hints, since any segmentation is
// right. Each segment is then lowered again with the open sizes. One that cannot take them has its sizes fixed instead.
#pragma once

#include "engine/codegen/kernel_text.h"
#include "engine/compiler/segment_graph.h"

namespace fuselens {

/// Fills in `openPrograms` for each generated segment that has open sizes and can be lowered with them.
void lowerWithOpenSizes(SegmentedGraph& graph);

/// Records that every size which the segment touches must equal its hint. `why` completes "the segment ...".
void fixSizesOf(const SegmentedGraph& graph, const Segment& segment, std::string_view why);

/// Schedules the `openPrograms`. It returns nothing if there are none, or if a schedule holds for one size only.
std::optional<std::vector<ScheduledProgram>>
scheduleWithOpenSizes(const SegmentedGraph& graph, const GeneratedWork& work, const ScheduleOptions& options);

/// Writes the kernels of those schedules. If they would be right for one size only, it returns nothing and leaves
/// `memory` as it was.
std::optional<std::vector<GeneratedKernel>> generateWithOpenSizes(const SegmentedGraph& graph,
                                                                  const std::vector<ScheduledProgram>& parts,
                                                                  const KernelMemory& memory);

/// Gives a library call of `product` its open sizes. It returns false if the call is more than that plain product.
bool openMatmulCall(const SegmentedGraph& graph, NodeId product, MatmulCall& call);

} // namespace fuselens
