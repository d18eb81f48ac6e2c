#include "engine/compiler/segment_graph.h"

#include "engine/compiler/in_place.h"
#include "engine/ir/attention.h"
#include "engine/passes/attention.h"
#include "engine/passes/broadcast_tables.h"
#include "engine/passes/contraction.h"
#include "engine/passes/online_reductions.h"
#include "engine/passes/padded_reductions.h"
#include "engine/passes/scatter_sums.h"
#include "engine/passes/simplify.h"
#include "engine/passes/split_reductions.h"
#include "engine/platform/stopwatch.h"
#include "engine/segmenter/temporaries.h"

namespace fuselens {
namespace {

/// Deferring one overwrite can reorder segments and so endanger another. After this many tries, all are deferred.
constexpr int maxOverwriteTries = 3;

bool hasNodeOf(Kind kind, const Graph& graph) {
    for (NodeId id = 0; id < graph.size(); ++id)
        if (graph[id].kind == kind)
            return true;
    return false;
}

Graph runPasses(const Graph& bound, const PlanOptions& options, const PassObserver& observer) {
    Graph graph;
    const auto keep = [&](std::string_view pass, std::optional<Graph> result) {
        if (!result)
            return;
        graph = std::move(*result);
        if (observer)
            observer(pass, graph);
    };
    const int64_t minElements = elementsWorthALaunch(options.target);
    keep("simplify", simplify(bound));
    keep("broadcast_tables", transposeBroadcastTables(graph, minElements));
    if (options.target.arch >= firstAttentionArch && !options.cutEverywhere && hasNodeOf(Kind::Matmul, graph))
        keep("attention", fuseAttention(graph, options.target.sharedPerBlock, options.implementations));
    if (hasNodeOf(Kind::Scatter, graph))
        keep("scatter_sums", turnScattersIntoSums(graph));
    if (hasNodeOf(Kind::Reduce, graph)) {
        keep("online_reductions", useOnlineReductions(graph));
        keep("padded_reductions", reducePaddedTensors(graph, minElements));
        keep("coarse_sums", splitCoarseSums(graph, minElements));
        keep("split_reductions", splitScatteredReductions(graph, minElements));
    }
    keep("contraction", contractProducts(graph));
    return graph;
}

std::set<int> overwritesOf(const Graph& graph) {
    std::set<int> outputs;
    for (int i = 0; i < std::ssize(graph.outputs); ++i)
        if (graph.outputs[i].overwrites >= 0)
            outputs.insert(i);
    return outputs;
}

} // namespace

SegmentedGraph segmentGraph(const Graph& graph, const PlanOptions& options, const PassObserver& observer) {
    SegmentedGraph result{.options = options};
    Stopwatch watch;
    const Graph rewritten = runPasses(graph, options, observer);

    // Whether an input can be overwritten directly shows only once the segments are known.
    std::set<int> deferred;
    for (int tries = 0;; ++tries) {
        if (tries == maxOverwriteTries)
            deferred = overwritesOf(rewritten);
        result.laidOut = addCopies(rewritten, deferred, options.implementations);
        result.hostMs["passes"] += watch.lapMs();

        std::set<NodeId> lastCopies;
        for (const int output : deferred)
            lastCopies.insert(result.laidOut.outputBases[output]);
        result.segmentation = segment(result.context(), result.laidOut, lastCopies, options.cutEverywhere);
        if (layOutTemporariesForReaders(result.context(), result.segmentation, result.laidOut))
            result.segmentation = segment(result.context(), result.laidOut, lastCopies, options.cutEverywhere);
        const size_t known = deferred.size();
        deferred.merge(findUnsafeOverwrites(result.laidOut, result.segmentation));
        result.hostMs["segment"] += watch.lapMs();
        if (deferred.size() == known)
            return result;
        result.algebra = {};
    }
}

} // namespace fuselens
