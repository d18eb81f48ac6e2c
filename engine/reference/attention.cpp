#include "engine/reference/attention.h"

#include "engine/ir/attention.h"

#include <algorithm>
#include <utility>

namespace fuselens {
namespace {

/// What a node's elements derive from.
struct Lineage {
    bool hasProduct = false; ///< They come from a matrix product, through no reduction.
    bool hasMaximum = false; ///< They come from a maximum of such elements.
    /// Unless it is negative, they come from exp(product − maximum), and have since been rounded to 16 bits this often.
    int roundings = -1;
};

std::vector<Lineage> lineagesOf(const Graph& graph) {
    std::vector<Lineage> lineages(graph.size());
    for (NodeId id = 0; id < graph.size(); ++id) {
        const Node& node = graph[id];
        Lineage& lineage = lineages[id];
        if (node.kind == Kind::Matmul || node.kind == Kind::Reduce) {
            lineage.hasProduct = node.kind == Kind::Matmul;
            lineage.hasMaximum = node.is(Reduction::Max) && lineages[node.operands[0]].hasProduct;
            continue;
        }
        for (const NodeId operand : node.operands) {
            lineage.hasProduct |= lineages[operand].hasProduct;
            lineage.hasMaximum |= lineages[operand].hasMaximum;
            if (elementCount(graph[operand].shape) == elementCount(node.shape))
                lineage.roundings = std::max(lineage.roundings, lineages[operand].roundings);
        }
        if (node.is(Op::Exp) && lineage.hasProduct && lineage.hasMaximum)
            lineage.roundings = 0;
        else if (lineage.roundings >= 0 && node.kind == Kind::Elementwise && isSixteenBitFloat(node.type) &&
                 node.op != Op::Set && node.op != Op::Where)
            ++lineage.roundings;
    }
    return lineages;
}

/// It takes over its operands, so that the result can have the memory of one.
template <class... Operands>
Tensor floatOp(const Computation& computation, Op op, Operands... operands) {
    std::vector<Tensor> all;
    (all.push_back(std::move(operands)), ...);
    return elementwise(computation, op, op == Op::IsNegInf ? DType::Bool : DType::Float, std::move(all));
}

Tensor widenedMatrices(const Computation& computation, const Tensor& x, const Shape& batched) {
    return floatOp(computation, Op::Cast, reshaped(computation.machine, x, withBatchOf(batched, x.sizes)));
}

Tensor timesScale(const Computation& computation, const Node& node, Tensor x) {
    return floatOp(computation, Op::Mul, std::move(x), scalarTensor(computation.machine, DType::Float, node.constant));
}

Tensor repeatedAlongRows(const Tensor& perRow, const Shape& sizes) {
    return broadcastView(perRow, sizes, identityAxes(sizes.size() - 1));
}

struct SoftmaxParts {
    Tensor shift;
    Tensor exponentials;
    Tensor total;
};

SoftmaxParts softmaxPartsOf(const Computation& computation, const Node& node, Tensor x) {
    const Shape sizes = x.sizes;
    const Axes last = {static_cast<int>(sizes.size()) - 1};
    x = timesScale(computation, node, std::move(x));
    const Tensor largest = reduce(computation, Reduction::Max, x, last);
    const auto inEmptyRows = [&](double value, const Tensor& otherwise) {
        if (node.weighing == Weighing::Softmax)
            return otherwise;
        return floatOp(computation, Op::Where, floatOp(computation, Op::IsNegInf, largest),
                       scalarTensor(computation.machine, DType::Float, value), otherwise);
    };
    SoftmaxParts parts{.shift = inEmptyRows(0, largest)};
    parts.exponentials = floatOp(computation, Op::Exp,
                                 floatOp(computation, Op::Sub, std::move(x), repeatedAlongRows(parts.shift, sizes)));
    parts.total = inEmptyRows(1, reduce(computation, Reduction::Sum, parts.exponentials, last, onlineSumUnits));
    return parts;
}

} // namespace

std::vector<ProductLatitude> latitudesOfProducts(const Graph& graph) {
    const std::vector<Lineage> lineages = lineagesOf(graph);
    std::vector<ProductLatitude> latitudes(graph.size());
    std::vector<bool> entersWeights(graph.size());
    for (NodeId id = graph.size() - 1; id >= 0; --id) {
        const Node& node = graph[id];
        if (node.kind != Kind::Matmul) {
            if (entersWeights[id] && node.kind != Kind::Reduce)
                for (const NodeId operand : node.operands)
                    entersWeights[operand] = true;
            continue;
        }
        ProductLatitude& latitude = latitudes[id] = {.allowsTf32 = node.allowsTf32};
        if (node.weightType != DType::Float)
            latitude = {.weightType = node.weightType, .weightRoundings = 1};
        else if (const int roundings = lineages[node.operands[0]].roundings; isSixteenBitFloat(node.type))
            latitude = {.weightType = node.type, .weightRoundings = roundings + 1};
        latitude.usesTensorCores = entersWeights[id] || latitude.weightRoundings > 0;
        if (latitude.weightRoundings > 0)
            entersWeights[node.operands[0]] = true;
    }
    return latitudes;
}

Tensor attentionScores(const Computation& computation, const Node& node, std::span<const Tensor> operands) {
    const Tensor right = widenedMatrices(computation, operands[1], node.shape);
    return matmul(computation,
                  std::array{widenedMatrices(computation, operands[0], node.shape),
                             permutedView(right, transposingAxes(node.shape.size()))},
                  {.usesTensorCores = true});
}

Tensor attention(const Computation& computation, const Node& node, std::vector<Tensor> operands) {
    const Shape sizes = operands[0].sizes;
    Tensor weights;
    if (node.weighing == Weighing::AsGiven) {
        weights = timesScale(computation, node, std::move(operands[0]));
    } else {
        SoftmaxParts parts = softmaxPartsOf(computation, node, std::move(operands[0]));
        weights = floatOp(computation, Op::Div, std::move(parts.exponentials), repeatedAlongRows(parts.total, sizes));
    }
    if (operands.size() > 2)
        weights = floatOp(computation, Op::Mul, std::move(weights), reshaped(computation.machine, operands[2], sizes));
    const Tensor product =
        matmul(computation, std::array{std::move(weights), widenedMatrices(computation, operands[1], sizes)},
               {.usesTensorCores = true, .weightType = operands[1].type, .weightRoundings = 1});
    return elementwise(computation, Op::Cast, node.type, {reshaped(computation.machine, product, node.shape)});
}

Tensor attentionLogSumExp(const Computation& computation, const Node& node, Tensor x) {
    const SoftmaxParts parts = softmaxPartsOf(computation, node, std::move(x));
    return floatOp(computation, Op::Add, parts.shift, floatOp(computation, Op::Log, parts.total));
}

} // namespace fuselens
