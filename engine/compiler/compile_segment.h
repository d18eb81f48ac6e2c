// The second step of planning: one segment's schedule, source and launches. The result depends on no other segment, so
// a segment can be compiled again, with other options, while the rest stay as they are.
#pragma once

#include "engine/compiler/segment_graph.h"
#include "engine/schedulers/demand.h"

namespace fuselens {

/// Its steps number their buffers locally: first `report.reads`, then `report.writes`, then `scratch`. Where two of
/// those tensors lie in one input, the steps use the first one's number for both.
struct CompiledSegment {
    ScheduleOptions options; ///< It was compiled with these.
    SegmentReport report;
    std::vector<Step> steps;
    std::vector<Buffer> scratch;
    std::map<NodeId, int64_t> loadedBytes; ///< For each tensor that it reads, the bytes that it touches.
    /// What its kernels ask of the GPU, from which linking makes the estimate. Without any, the estimate goes by the
    /// Report's bytes and FLOPs, unless the Report has one already.
    std::vector<KernelDemand> demands;
    bool isReversed = false;     ///< Its blocks start from the end of its tensors.
    bool takesOpenSizes = false; ///< Its steps are right for every value of the open sizes, within the conditions.
    double scheduleMs = 0;
    double codegenMs = 0;
};

/// The bytes that a segment writes to store a node. A scatter writes only the elements that it has values for.
int64_t storedBytes(const Context& context, NodeId id);

/// Unless the options name a scheduler, the cost model may overrule the schedulers' rules.
CompiledSegment compileSegment(const SegmentedGraph& graph, int number, const ScheduleOptions& options);

/// Compiles every segment, with its entries of `graph.options`, and in reverse where that finds its data in L2.
std::vector<CompiledSegment> compileSegments(const SegmentedGraph& graph);

} // namespace fuselens
