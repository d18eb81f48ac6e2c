// The first step of planning, and the only one that works on the whole Graph: the passes, and then the segmenter.
#pragma once

#include "engine/compiler/planner.h"
#include "engine/segmenter/segmenter.h"

#include <functional>

namespace fuselens {

struct SegmentedGraph {
    PlanOptions options;
    LaidOutGraph laidOut;             ///< Any open sizes are replaced with their hints here.
    std::optional<LaidOutGraph> open; ///< It is the same with the open sizes, if there are any.
    Segmentation segmentation;
    std::map<std::string, double> hostMs; ///< It has "passes" and "segment".
    /// It holds the indices of the segments' Programs. Compiling a segment adds more, which changes none of those, but
    /// means that two threads cannot compile segments of one Graph at once.
    mutable IndexAlgebra algebra;
    bool pricesSchedules = false; ///< See Context.

    Context context() const {
        return {laidOut.graph,           laidOut.layouts, options.target, algebra,
                open ? &*open : nullptr, options.merges,  pricesSchedules};
    }
    /// In this one, reading an open size as a number fixes it.
    Context openContext() const {
        const LaidOutGraph& own = open ? *open : laidOut;
        return {own.graph,      own.layouts,    options.target, algebra, open ? &*open : nullptr,
                options.merges, pricesSchedules};
    }
};

/// It is called with the name and the result of each pass that runs.
using PassObserver = std::function<void(std::string_view pass, const Graph& result)>;

SegmentedGraph segmentGraph(const Graph& graph, const PlanOptions& options, const PassObserver& observer = {});

} // namespace fuselens
