#include "engine/passes/online_reductions.h"

#include "engine/index/coordinates.h"
#include "engine/ir/axes.h"
#include "engine/passes/rewrite.h"

#include <map>
#include <set>

namespace fuselens {
namespace {

bool isConstant(const Node& node, double value) {
    const auto* real = std::get_if<double>(&node.constant);
    if (node.kind != Kind::Constant || real == nullptr)
        return false;
    return *real == (node.type == DType::Float ? static_cast<float>(value) : value);
}

/// Whether the node is an open `count` as a Float or a Double, or with `isInverse` its reciprocal.
bool isOpenCount(const Graph& graph, NodeId id, Size count, bool isInverse) {
    const Node& node = graph[id];
    if (node.is(Op::Cast) && (node.type == DType::Float || node.type == DType::Double))
        return isOpenCount(graph, node.operands[0], count, isInverse);
    if (isInverse && (node.is(Op::Reciprocal) || (node.is(Op::Div) && isConstant(graph[node.operands[0]], 1))))
        return isOpenCount(graph, node.operands.back(), count, false);
    return !isInverse && node.kind == Kind::OpenSize && isSame(node.offsets.symbolic(0), count);
}

/// Scripts put these between a reduction and its use, to give the reduced axes back.
bool restoresAxes(const Node& node) {
    return node.kind == Kind::Broadcast || node.kind == Kind::Reshape;
}

/// The sum that this node divides by its number of terms, or noNode.
NodeId averagedSum(const Graph& graph, const Node& node) {
    if (!node.is(Op::Div) && !node.is(Op::Mul))
        return noNode;
    NodeId sum = node.operands[0];
    while (restoresAxes(graph[sum]))
        sum = graph[sum].operands[0];
    if (!graph[sum].is(Reduction::Sum))
        return noNode;
    const Size terms = countAlong(graph[graph[sum].operands[0]].shape, graph[sum].axes);
    if (terms.isOpen())
        return isOpenCount(graph, node.operands[1], terms, node.is(Op::Mul)) ? sum : noNode;
    const auto count = static_cast<double>(terms.hint());
    return isConstant(graph[node.operands[1]], node.is(Op::Div) ? count : 1 / count) ? sum : noNode;
}

/// If each element of `centre` is the maximum, or the mean, of its own run of `x` along `axes`, this is the reduction
/// that computes it. Otherwise it is noNode.
NodeId reductionBehind(const Graph& graph, NodeId centre, NodeId x, const Axes& axes, Reduction wanted) {
    const Shape& shape = graph[x].shape;
    if (shape.empty())
        return noNode;
    IndexAlgebra algebra;
    Coordinates at;
    for (int axis = 0; axis < std::ssize(shape); ++axis)
        at.push_back(algebra.variable(std::to_string(axis), shape.symbolic(axis), 0));
    const Coordinates kept = withoutAxes(at, axes);
    if (graph[centre].shape.empty())
        at.clear();

    for (;; centre = graph[centre].operands[0]) {
        const Node& node = graph[centre];
        if (restoresAxes(node))
            at = operandCoordinates(algebra, graph, node, at);
        else if (wanted == Reduction::Mean && averagedSum(graph, node) != noNode)
            wanted = Reduction::Sum;
        else
            return node.is(wanted) && node.operands[0] == x && node.axes == axes && at == kept ? centre : noNode;
    }
}

/// Repeats the views between a sum and its division by the count, on top of a Mean of the same terms.
NodeId addMean(Graph& graph, const Node& division) {
    std::vector<Node> steps{graph[division.operands[0]]};
    while (restoresAxes(steps.back()))
        steps.push_back(graph[steps.back().operands[0]]);
    steps.back().reduction = Reduction::Mean;
    NodeId result = steps.back().operands[0];
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
        step->operands[0] = result;
        result = graph.add(*step);
    }
    return result;
}

/// A SumExp lies between 1 and its number of terms, so its reciprocal neither overflows nor loses bits.
bool isSoftmaxDivision(const Graph& graph, const Node& node) {
    if (!node.is(Op::Div) || node.type != DType::Float || !graph[node.operands[0]].is(Op::Exp))
        return false;
    NodeId sum = node.operands[1];
    while (restoresAxes(graph[sum]))
        sum = graph[sum].operands[0];
    return graph[sum].is(Reduction::SumExp);
}

NodeId addProductWithReciprocal(Graph& graph, Node division) {
    Node reciprocal = division;
    reciprocal.op = Op::Reciprocal;
    reciprocal.operands = {division.operands[1]};
    reciprocal.shape = graph[division.operands[1]].shape;
    division.op = Op::Mul;
    division.operands[1] = graph.add(std::move(reciprocal));
    return graph.add(std::move(division));
}

} // namespace

Graph useOnlineReductions(const Graph& graph, bool precise) {
    std::map<NodeId, Reduction> onePassForms;
    std::set<NodeId> centres;
    for (NodeId id = 0; id < graph.size(); ++id) {
        const Node& sum = graph[id];
        // In a narrow type the steps in between round, which the one-pass form would skip.
        if (!sum.is(Reduction::Sum) || !isFloating(sum.type) || isNarrow(sum.type))
            continue;
        const Node& term = graph[sum.operands[0]];
        const bool isSquare = term.is(Op::Mul) && term.operands[0] == term.operands[1];
        if ((!isSquare && !term.is(Op::Exp)) || !graph[term.operands[0]].is(Op::Sub))
            continue;
        const std::vector<NodeId>& difference = graph[term.operands[0]].operands;
        const NodeId centre =
            reductionBehind(graph, difference[1], difference[0], sum.axes, isSquare ? Reduction::Mean : Reduction::Max);
        if (centre != noNode) {
            onePassForms[id] = isSquare ? Reduction::SquaredDeviations : Reduction::SumExp;
            centres.insert(centre);
        }
    }

    return rewrite(graph, [&](Graph& result, Node node, NodeId id) {
        if (const auto form = onePassForms.find(id); form != onePassForms.end()) {
            const Node& difference = result[result[node.operands[0]].operands[0]];
            node.reduction = form->second;
            node.operands[0] = difference.operands[0];
        }
        if (!precise && isSoftmaxDivision(result, node))
            return addProductWithReciprocal(result, std::move(node));
        const NodeId sum = averagedSum(graph, graph[id]);
        const bool isMean = centres.contains(sum) && !onePassForms.contains(sum);
        return isMean ? addMean(result, node) : result.add(std::move(node));
    });
}

} // namespace fuselens
