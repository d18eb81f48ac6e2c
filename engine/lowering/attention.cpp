#include "engine/lowering/attention.h"

#include "engine/ir/attention.h"
#include "engine/lowering/program_builder.h"
#include "engine/platform/error.h"

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

/// Beside the function of the scores, a kernel computes this many nodes of masks and biases. The rest are loaded.
constexpr int maxSideNodes = 64;
/// Each reshape among those nests an index one level deeper.
constexpr int maxSideReshapes = 6;

/// The nodes that a kernel computes for one result, and those at which it stops.
struct ScoreFunction {
    std::set<NodeId> computed; ///< The Scores are among these.
    std::set<NodeId> loaded;
};

std::vector<NodeId> elementwiseOperandsOf(const Node& result) {
    std::vector<NodeId> operands;
    for (size_t position = 0; position < result.operands.size(); ++position)
        if (!isMatrixOperand(result, position))
            operands.push_back(result.operands[position]);
    return operands;
}

/// The Scores behind `x`, and the nodes that lie between.
std::set<NodeId> dependentsOfScores(const Graph& graph, NodeId x) {
    std::set<NodeId> reached;
    for (std::vector<NodeId> pending{x}; !pending.empty();) {
        const NodeId id = pending.back();
        pending.pop_back();
        const Node& node = graph[id];
        const bool leadsOn = node.kind == Kind::Elementwise || node.kind == Kind::Reshape || id == x;
        if (reached.insert(id).second && leadsOn && node.kind != Kind::Scores && !node.shape.empty())
            pending.insert(pending.end(), node.operands.begin(), node.operands.end());
    }
    std::set<NodeId> dependents;
    for (const NodeId id : reached)
        if (graph[id].kind == Kind::Scores ||
            std::ranges::any_of(graph[id].operands, [&](NodeId operand) { return dependents.contains(operand); }))
            dependents.insert(id);
    return dependents;
}

/// Whether a short expression gives the node from positions and scalars alone.
bool readsNoTensor(const Graph& graph, NodeId id) {
    std::set<NodeId> reached;
    for (std::vector<NodeId> pending{id}; !pending.empty();) {
        const Node& node = graph[pending.back()];
        const bool isNew = reached.insert(pending.back()).second;
        pending.pop_back();
        const bool isComputed = node.kind == Kind::Elementwise || isView(node) || node.operands.empty();
        if (node.kind == Kind::Input || !isComputed || std::ssize(reached) > maxSideNodes)
            return false;
        if (isNew)
            pending.insert(pending.end(), node.operands.begin(), node.operands.end());
    }
    return true;
}

/// A node that is smaller than one matrix of scores is cheaper to compute once and load, unless it shows the kernel
/// which tiles are masked.
bool isWorthComputing(const Graph& graph, NodeId id, int64_t matrixElements) {
    const Node& node = graph[id];
    if (isView(node) || node.is(Op::Cast))
        return true;
    return (node.kind == Kind::Elementwise || node.kind == Kind::Random) &&
           (elementCount(node.shape) >= matrixElements || readsNoTensor(graph, id));
}

ScoreFunction scoreFunctionOf(const Graph& graph, NodeId result) {
    const NodeId x = graph[result].operands[0];
    const int64_t matrixElements = matrixRows(graph[x].shape) * graph[x].shape.back();
    const std::set<NodeId> dependents = dependentsOfScores(graph, x);
    const std::vector<NodeId> operands = elementwiseOperandsOf(graph[result]);
    ScoreFunction function;
    int sideNodes = 0;
    int sideReshapes = 0;
    for (std::set<NodeId, std::greater<>> pending(operands.begin(), operands.end()); !pending.empty();) {
        const NodeId id = pending.extract(pending.begin()).value();
        const Node& node = graph[id];
        const bool isFree = node.operands.empty() && node.kind != Kind::Input;
        if (!isFree && !dependents.contains(id) &&
            (!isWorthComputing(graph, id, matrixElements) || ++sideNodes > maxSideNodes ||
             (node.kind == Kind::Reshape && ++sideReshapes > maxSideReshapes))) {
            function.loaded.insert(id);
            continue;
        }
        function.computed.insert(id);
        if (node.kind != Kind::Scores)
            pending.insert(node.operands.begin(), node.operands.end());
    }
    return function;
}

std::set<NodeId> computedFor(const Graph& graph, const std::vector<NodeId>& results) {
    std::set<NodeId> computed;
    for (const NodeId result : results)
        computed.merge(scoreFunctionOf(graph, result).computed);
    return computed;
}

/// The views that the tensor cores read for these nodes.
std::vector<NodeId> matricesReadBy(const Graph& graph, const std::set<NodeId>& nodes) {
    std::vector<NodeId> matrices;
    for (const NodeId id : nodes)
        for (size_t position = 0; position < graph[id].operands.size(); ++position)
            if (isMatrixOperand(graph[id], position))
                matrices.push_back(graph[id].operands[position]);
    return matrices;
}

int positionAmongStreamed(const Context& context, std::vector<NodeId>& streamed, NodeId view) {
    const auto elementsOf = [&](NodeId id) {
        const Layout& layout = context.layouts[id];
        return std::tie(layout.base, layout.viewOffset, layout.viewStrides, context.graph[id].shape);
    };
    const auto known = std::ranges::find(streamed, elementsOf(view), elementsOf);
    const auto position = static_cast<int>(known - streamed.begin());
    if (known == streamed.end())
        streamed.push_back(view);
    return position;
}

} // namespace

std::vector<NodeId> tensorsReadByAttention(const Graph& graph, const Layouts& layouts, NodeId id) {
    ScoreFunction function = scoreFunctionOf(graph, id);
    function.computed.insert(id);
    for (const NodeId view : matricesReadBy(graph, function.computed))
        function.loaded.insert(layouts[view].base);
    return {function.loaded.begin(), function.loaded.end()};
}

std::vector<NodeId> opsOfAttention(const Graph& graph, const Layouts& layouts, const std::vector<NodeId>& results) {
    std::set<NodeId> ops = computedFor(graph, results);
    ops.insert(results.begin(), results.end());
    for (NodeId view : matricesReadBy(graph, ops))
        for (; layouts[view].base != view; view = graph[view].operands[0])
            ops.insert(view);
    return {ops.begin(), ops.end()};
}

AttentionWork lowerAttention(const Context& context, const std::vector<NodeId>& results) {
    const Graph& graph = context.graph;
    AttentionWork work{.weighing = graph[results[0]].weighing};
    std::vector<NodeId> evaluated;
    for (const NodeId id : results) {
        if (graph[id].kind == Kind::LogSumExp) {
            work.logSumExp = id;
            continue;
        }
        const auto first = static_cast<ValueId>(evaluated.size());
        std::ranges::copy(elementwiseOperandsOf(graph[id]), std::back_inserter(evaluated));
        work.results.push_back({id, first, graph[id].operands.size() > 2 ? std::optional(first + 1) : std::nullopt,
                                positionAmongStreamed(context, work.streamed, graph[id].operands[1])});
    }
    const std::set<NodeId> computed = computedFor(graph, results);
    const bool isTransposed = graph[evaluated[0]].kind == Kind::Permute;
    for (const NodeId id : computed)
        if (const Node& node = graph[id]; node.kind == Kind::Scores)
            work.scores.push_back({id, node.operands[isTransposed ? 1 : 0],
                                   positionAmongStreamed(context, work.streamed, node.operands[isTransposed ? 0 : 1])});

    const Region region =
        regionOf(graph, evaluated, [&](NodeId id) { return graph[id].kind == Kind::Scores || !computed.contains(id); });
    const Shape& shape = graph[evaluated[0]].shape;
    const Placement placement{.space = makeIterationSpace(context.algebra, matrixRows(shape), shape.back(),
                                                          elementCount(batchShapeOf(shape)))};
    const LoweringOptions options;
    ProgramBuilder builder(context, region, placement, options);
    for (const NodeId id : evaluated) {
        const Shape batch = batchShapeOf(graph[id].shape);
        Coordinates at(batch.size());
        spread(context.algebra, placement.space.group, batch, identityAxes(batch.size()), at);
        at.insert(at.end(), {placement.space.row, placement.space.column});
        ensure(!builder.store(id, id, {.at = at}), "the function of the scores to lower");
    }
    work.program = builder.take();
    // Until now, a result has named its values by their positions among the stores.
    for (AttentionWork::Result& result : work.results) {
        result.weights = work.program.stores[result.weights].value;
        if (result.factor)
            result.factor = work.program.stores[*result.factor].value;
    }
    work.program.stores.clear();
    return work;
}

} // namespace fuselens
