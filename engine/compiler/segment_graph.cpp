#include "engine/compiler/segment_graph.h"

#include "engine/compiler/in_place.h"
#include "engine/compiler/open_segments.h"
#include "engine/ir/attention.h"
#include "engine/ir/products.h"
#include "engine/passes/attention.h"
#include "engine/passes/broadcast_tables.h"
#include "engine/passes/contraction.h"
#include "engine/passes/online_reductions.h"
#include "engine/passes/padded_reductions.h"
#include "engine/passes/residuals.h"
#include "engine/passes/scatter_sums.h"
#include "engine/passes/simplify.h"
#include "engine/passes/sliced_sums.h"
#include "engine/passes/split_reductions.h"
#include "engine/platform/stopwatch.h"
#include "engine/schedulers/cost_model.h"
#include "engine/schedulers/rough_estimate.h"
#include "engine/segmenter/temporaries.h"

#include <algorithm>
#include <utility>

namespace fuselens {
namespace {

/// Deferring one overwrite can reorder segments and so endanger another. After this many tries, all are deferred.
constexpr int maxOverwriteTries = 3;
/// Where the rough estimate has missed this share of the time, the cuts are searched again with the cost model. That
/// takes about three times as long as the first search.
constexpr double shareWorthASearch = 0.2;
constexpr int maxNodesToSearchAgain = 1024;
/// The second search must gain this share, which is the cost model's median error, and this much time.
constexpr double leastGainOfSearch = 0.05;
constexpr double leastGainOfSearchUs = 2;

bool hasNodeOf(Kind kind, const Graph& graph) {
    for (NodeId id = 0; id < graph.size(); ++id)
        if (graph[id].kind == kind)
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

SegmentedGraph segmentRewritten(const Graph& rewritten, const PlanOptions& options, bool pricesSchedules) {
    SegmentedGraph result{.options = options, .pricesSchedules = pricesSchedules};
    // Whether an input can be overwritten directly shows only once the segments are known.
    std::set<int> deferred;
    for (int tries = 0;; ++tries) {
        if (tries == maxOverwriteTries)
            deferred = overwritesOf(rewritten);
        Stopwatch watch;
        result.laidOut = addCopies(rewritten, deferred, options.implementations);
        if (options.symbols)
            result.open = std::exchange(result.laidOut, withValues(result.laidOut, &Size::hint));
        result.hostMs["passes"] += watch.lapMs();

        std::set<NodeId> lastCopies;
        for (const int output : deferred)
            lastCopies.insert(result.laidOut.outputBases[output]);
        result.segmentation = segment(result.context(), result.laidOut, lastCopies, options.cutEverywhere);
        if (layOutTemporariesForReaders(result.context(), result.segmentation, result.laidOut))
            result.segmentation = segment(result.context(), result.laidOut, lastCopies, options.cutEverywhere);
        if (result.open)
            lowerWithOpenSizes(result);
        const size_t known = deferred.size();
        deferred.merge(findUnsafeOverwrites(result.laidOut, result.segmentation));
        if (deferred.size() == known)
            return result;
        result.algebra = {};
    }
}

/// Whether one product's epilogue could compute another, to judge by their sizes alone.
bool hasPairOfProducts(const Graph& graph) {
    // Of each shape, the shallowest product and the deepest other one are the likeliest pair.
    std::map<Shape, std::multimap<int64_t, NodeId>> byShapeAndDepth;
    for (NodeId id = 0; id < graph.size(); ++id)
        if (graph[id].kind == Kind::Matmul && isNarrow(graph[id].type))
            byShapeAndDepth[graph[id].shape].emplace(termsOf(graph, id), id);
    return std::ranges::any_of(byShapeAndDepth, [&](const auto& entry) {
        const std::multimap<int64_t, NodeId>& alike = entry.second;
        return alike.size() > 1 && fitsInEpilogue(graph, alike.rbegin()->second, alike.begin()->second);
    });
}

/// Gives cuBLASLt its residuals, but for the products that the segmenter would rather pair in one kernel.
std::optional<Graph> foldUnpairedResiduals(const Graph& graph, const Graph& bound, const PlanOptions& options) {
    std::optional<Graph> folded = foldResiduals(graph, bound, options.implementations);
    if (!folded || options.symbols || options.cutEverywhere || !hasPairOfProducts(graph))
        return folded;
    const SegmentedGraph unfolded = segmentRewritten(contractProducts(graph), options, false);
    ImplementationChoices choices = options.implementations;
    for (const Segment& segment : unfolded.segmentation.segments)
        if (const auto* work = std::get_if<TensorCoreWork>(&segment.work); work && work->products.shallow != noNode)
            for (const NodeId id : work->products.nodes())
                choices[unfolded.laidOut.graph[id].origin] = Implementation::TensorCore;
    return foldResiduals(graph, bound, choices);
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
    constexpr auto passesReason = "the Graph is simplified and laid out with it";
    if (options.symbols)
        options.symbols->setReason(passesReason);
    keep("simplify", simplify(bound));
    keep("broadcast_tables", transposeBroadcastTables(graph, minElements));
    if (options.target.arch >= firstAttentionArch && !options.cutEverywhere && hasNodeOf(Kind::Matmul, graph)) {
        if (options.symbols) {
            options.symbols->setReason("attention with few scores stores them, and with many is fused for exact sizes");
            limitOpenScores(graph);
            options.symbols->setReason(passesReason);
        }
        keep("attention", fuseAttention(graph, options.target.sharedPerBlock, options.implementations));
    }
    if (hasNodeOf(Kind::Scatter, graph))
        keep("scatter_sums", turnScattersIntoSums(graph));
    if (hasNodeOf(Kind::Reduce, graph)) {
        keep("online_reductions", useOnlineReductions(graph, options.preciseMath));
        keep("padded_reductions", reducePaddedTensors(graph, minElements));
        keep("sliced_sums", sumBeforeSlicing(graph, minElements));
        keep("coarse_sums", splitCoarseSums(graph, minElements));
        keep("split_reductions", splitScatteredReductions(graph, minElements));
    }
    if (hasNodeOf(Kind::Matmul, graph))
        keep("residuals", foldUnpairedResiduals(graph, bound, options));
    keep("contraction", contractProducts(graph));
    return graph;
}

/// The cost model's time for all the generated kernels, and the part of it that the rough estimate does not see.
struct Appraisal {
    double us = 0;
    double unseenUs = 0;
};

Appraisal appraise(const SegmentedGraph& graph) {
    const Context context = graph.context();
    Appraisal total;
    for (const Segment& segment : graph.segmentation.segments) {
        if (segment.programs().empty())
            continue;
        const double us = estimateKernel(context, segment.programs()).us;
        total.us += us;
        total.unseenUs += us - estimateRoughly(context, segment.programs()).us;
    }
    return total;
}

/// A small fusion's time is mostly launches, which the rough estimate knows, and a huge one takes too long to search.
bool isWorthAppraising(const SegmentedGraph& graph) {
    const Graph& nodes = graph.laidOut.graph;
    int64_t largest = 0;
    for (NodeId id = 0; id < nodes.size(); ++id)
        largest = std::max(largest, elementCount(nodes[id].shape));
    return !graph.options.cutEverywhere && !graph.open && nodes.size() <= maxNodesToSearchAgain &&
           largest >= elementsWorthALaunch(graph.options.target);
}

} // namespace

SegmentedGraph segmentGraph(const Graph& graph, const PlanOptions& options, const PassObserver& observer) {
    Stopwatch watch;
    const Graph rewritten = runPasses(graph, options, observer);
    const double passesMs = watch.lapMs();
    SegmentedGraph best = segmentRewritten(rewritten, options, false);
    const Appraisal first = isWorthAppraising(best) ? appraise(best) : Appraisal();
    const double copiesMs = best.hostMs["passes"];
    if (first.unseenUs > shareWorthASearch * first.us) {
        SegmentedGraph other = segmentRewritten(rewritten, options, true);
        if (first.us - appraise(other).us > std::max(leastGainOfSearch * first.us, leastGainOfSearchUs))
            best = std::move(other);
    }
    best.hostMs = {{"passes", passesMs + copiesMs}, {"segment", watch.lapMs() - copiesMs}};
    return best;
}

} // namespace fuselens
