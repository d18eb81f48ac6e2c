#include "engine/passes/online_reductions.h"

#include "engine/index/coordinates.h"
#include "engine/passes/rewrite.h"

#include <algorithm>

namespace fuselens {
namespace {

/// So few terms stay in registers, where a second pass is free. And they are often equal but for rounding, which the
/// two-pass variance sees in the mean, and the one-pass form does not.
constexpr int64_t mostTwoPassTerms = 16;

bool isOp(const Node& node, Op op) {
    return node.kind == Kind::Elementwise && node.op == op;
}

bool isConstant(const Node& node, double value) {
    const auto* real = std::get_if<double>(&node.constant);
    if (node.kind != Kind::Constant || real == nullptr)
        return false;
    return *real == (node.type == DType::Float ? static_cast<float>(value) : value);
}

/// Whether each element of `centre` is the maximum, or the mean, of its own run of `x` along `axes`.
bool isStatisticOf(const Graph& graph, NodeId centre, NodeId x, const Axes& axes, bool mean) {
    const Shape& shape = graph[x].shape;
    if (shape.empty())
        return false;
    IndexAlgebra algebra;
    Coordinates at;
    Coordinates kept;
    double count = 1;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
        at.push_back(algebra.variable(std::to_string(axis), shape[axis], 0));
        if (std::ranges::binary_search(axes, axis))
            count *= static_cast<double>(shape[axis]);
        else
            kept.push_back(at.back());
    }
    if (graph[centre].shape.empty())
        at.clear();

    for (bool divided = !mean;;) {
        const Node& node = graph[centre];
        if (node.kind == Kind::Reduce)
            return divided && node.reduction == (mean ? Reduction::Sum : Reduction::Max) && node.operands[0] == x &&
                   node.axes == axes && at == kept;
        if (node.kind == Kind::Broadcast || node.kind == Kind::Reshape)
            at = operandCoordinates(algebra, graph, node, at);
        else if (!divided && ((isOp(node, Op::Div) && isConstant(graph[node.operands[1]], count)) ||
                              (isOp(node, Op::Mul) && isConstant(graph[node.operands[1]], 1 / count))))
            divided = true;
        else
            return false;
        centre = node.operands[0];
    }
}

void makeOnline(const Graph& graph, Node& sum) {
    const Node& term = graph[sum.operands[0]];
    const bool isSquare = isOp(term, Op::Mul) && term.operands[0] == term.operands[1];
    if (!isSquare && !isOp(term, Op::Exp))
        return;
    if (isSquare && elementCount(term.shape) <= mostTwoPassTerms * elementCount(sum.shape))
        return;
    const Node& difference = graph[term.operands[0]];
    if (!isOp(difference, Op::Sub) ||
        !isStatisticOf(graph, difference.operands[1], difference.operands[0], sum.axes, isSquare))
        return;
    sum.reduction = isSquare ? Reduction::SquaredDeviations : Reduction::SumExp;
    sum.operands[0] = difference.operands[0];
}

} // namespace

Graph useOnlineReductions(const Graph& graph) {
    return rewrite(graph, [](Graph& result, Node node) {
        // In a narrow type the steps in between round, which the one-pass form would skip.
        const bool isWide = node.type == DType::Float || node.type == DType::Double;
        if (node.kind == Kind::Reduce && node.reduction == Reduction::Sum && isWide)
            makeOnline(result, node);
        return result.add(std::move(node));
    });
}

} // namespace fuselens
