// The first step of planning, and the only one that works on the whole Graph: the passes, and then the segmenter.
#pragma once

#include "engine/compiler/planner.h"
#include "engine/segmenter/segmenter.h"

#include <functional>

namespace fuselens {

struct SegmentedGraph {
    PlanOptions options;
    LaidOutGraph laidOut;
    Segmentation segmentation;
    std::map<std::string, double> hostMs; ///< It has "passes" and "segment".
    /// It holds the indices of the segments' Programs. Compiling a segment adds more, which changes none of those, but
    /// means that two threads cannot compile segments of one Graph at once.
    mutable IndexAlgebra algebra;
    bool pricesSchedules = false; ///< See Context.

    Context context() const {
        return {laidOut.graph,     laidOut.layouts, options.target, algebra,
                options.openBatch, options.merges,  pricesSchedules};
    }
};

/// It is called with the name and the result of each pass that runs.
using PassObserver = std::function<void(std::string_view pass, const Graph& result)>;

SegmentedGraph segmentGraph(const Graph& graph, const PlanOptions& options, const PassObserver& observer = {});

} // namespace fuselens
