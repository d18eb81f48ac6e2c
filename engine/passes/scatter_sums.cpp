#include "engine/passes/scatter_sums.h"

#include "engine/ir/rounding.h"
#include "engine/passes/rewrite.h"

#include <utility>

namespace fuselens {
namespace {

/// Each target costs every value a comparison and an addition, and every thread an accumulator for each lane.
constexpr int64_t maxSummedTargets = 8;
/// With fewer values for each target, the scatter's own kernel is quick, and touches only what it changes.
constexpr int64_t minValuesToSum = 32;

bool isWorthSumming(const Graph& graph, const Node& node) {
    if (node.kind != Kind::Scatter || !node.accumulate || node.type == DType::Bool)
        return false;
    const int64_t targets = node.shape[node.axis];
    Shape lines = graph[node.operands[1]].shape;
    const int64_t values = std::exchange(lines[node.axis], targets);
    return lines == node.shape && targets > 1 && targets <= maxSummedTargets && values >= minValuesToSum * targets;
}

NodeId sumByTarget(Graph& graph, const Node& node) {
    const DType wide = computeTypeOf(node.type);
    const auto convertTo = [&](NodeId x, DType type) { return graph[x].type == type ? x : graph.cast(x, type); };
    const int64_t targets = node.shape[node.axis];
    // Gathering from an iota gives the positions back, but reports and clamps those out of range, as the scatter would.
    const NodeId numbers = graph.broadcast(graph.iota(targets), node.shape, {node.axis});
    const NodeId positions = graph.gather(numbers, node.operands[1], node.axis);
    const NodeId values = convertTo(node.operands[2], wide);
    const NodeId zero = graph.constant(wide, convert(0.0, wide));
    Shape slice = node.shape;
    slice[node.axis] = 1;
    std::vector<NodeId> sums;
    for (int64_t target = 0; target < targets; ++target) {
        const NodeId hits = graph.elementwise(Op::Eq, {positions, graph.constant(DType::Int, target)});
        const NodeId terms = graph.elementwise(Op::Where, {hits, values, zero});
        sums.push_back(graph.reshape(graph.reduce(Reduction::Sum, terms, {node.axis}), slice));
    }
    const NodeId added = graph.cat(std::move(sums), node.axis);
    return convertTo(graph.elementwise(Op::Add, {convertTo(node.operands[0], wide), added}), node.type);
}

} // namespace

Graph turnScattersIntoSums(const Graph& graph) {
    return rewrite(graph, [](Graph& result, Node node) {
        return isWorthSumming(result, node) ? sumByTarget(result, node) : result.add(std::move(node));
    });
}

} // namespace fuselens
