#include "engine/compiler/planner.h"

#include "engine/compiler/assemble.h"
#include "engine/compiler/in_place.h"
#include "engine/compiler/open_batch.h"
#include "engine/passes/online_reductions.h"
#include "engine/passes/simplify.h"
#include "engine/passes/split_reductions.h"
#include "engine/platform/stopwatch.h"

namespace fuselens {
namespace {

/// Deferring one overwrite can reorder segments and so endanger another. After this many tries, all are deferred.
constexpr int mostTries = 3;
/// For each SM: they take about as long to read as a kernel takes to start.
constexpr int64_t elementsWorthALaunch = 16 << 10;

bool hasReduction(const Graph& graph) {
    for (NodeId id = 0; id < graph.size(); ++id)
        if (graph[id].kind == Kind::Reduce)
            return true;
    return false;
}

std::set<int> overwritesOf(const Graph& graph) {
    std::set<int> outputs;
    for (int i = 0; i < std::ssize(graph.outputs); ++i)
        if (graph.outputs[i].overwrites >= 0)
            outputs.insert(i);
    return outputs;
}

} // namespace

Plan makePlan(const Graph& graph, const PlanOptions& options) {
    Plan plan{.hostMs = {{"passes", 0}, {"segment", 0}, {"schedule", 0}, {"codegen", 0}}};
    Stopwatch watch;
    Graph simplified = simplify(graph);
    if (hasReduction(simplified))
        simplified = splitScatteredReductions(useOnlineReductions(simplified),
                                              elementsWorthALaunch * options.target.multiprocessors);

    // Whether an input can be overwritten directly shows only once the segments are known.
    std::set<int> deferred;
    for (int tries = 0;; ++tries) {
        if (tries == mostTries)
            deferred = overwritesOf(simplified);
        LaidOutGraph laidOut = addCopies(simplified, deferred, options.implementations);
        plan.hostMs["passes"] += watch.lapMs();

        IndexAlgebra algebra;
        const Context context{laidOut.graph, laidOut.layouts, options.target, algebra, options.openBatch};
        std::set<NodeId> lastCopies;
        for (const int output : deferred)
            lastCopies.insert(laidOut.outputBases[output]);
        Segmentation segmentation = segment(context, laidOut, lastCopies, options.cutEverywhere);
        const size_t known = deferred.size();
        deferred.merge(findUnsafeOverwrites(laidOut.graph, segmentation));
        plan.hostMs["segment"] += watch.lapMs();

        if (deferred.size() == known) {
            assemble(context, laidOut, std::move(segmentation), options, plan);
            plan.graph = std::move(laidOut.graph);
            if (plan.batch &&
                !(batchLeadsEverywhere(plan.graph, laidOut.layouts, options.openBatch) && onlyOutputsGrow(plan)))
                plan.batch.reset();
            return plan;
        }
    }
}

} // namespace fuselens
