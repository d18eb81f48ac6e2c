#include "engine/reference/evaluation.h"

#include "engine/ir/axes.h"
#include "engine/ir/products.h"
#include "engine/ir/views.h"
#include "engine/platform/error.h"
#include "engine/reference/attention.h"

#include <algorithm>

namespace fuselens {
namespace {

/// The node that `id` is a view or a copy of, with all its elements.
const Node& beneathViews(const Graph& graph, NodeId id) {
    while (isView(graph[id]) && graph[id].kind != Kind::Slice)
        id = graph[id].operands[0];
    return graph[id];
}

/// For each sum that the compiler may replace by a one-pass form, the unit roundoffs that this may add to its error.
std::vector<double> rewriteUnitsOfSums(const Graph& graph) {
    std::vector<double> units(graph.size(), 0);
    std::set<std::pair<Shape, Axes>> variances;
    for (NodeId id = graph.size() - 1; id >= 0; --id) {
        const Node& sum = graph[id];
        if (!sum.is(Reduction::Sum))
            continue;
        const auto extent = std::pair(graph[sum.operands[0]].shape, sum.axes);
        const Node& term = beneathViews(graph, sum.operands[0]);
        const auto isDifference = [&](NodeId operand) { return beneathViews(graph, operand).is(Op::Sub); };
        if (term.is(Op::Exp) && isDifference(term.operands[0])) {
            units[id] = onlineSumUnits;
        } else if (term.is(Op::Mul) && std::ranges::all_of(term.operands, isDifference)) {
            units[id] = portable::onePassVarianceUnits;
            variances.insert(extent);
        } else if (variances.contains(extent)) {
            units[id] = portable::onePassMeanUnits;
        }
    }
    return units;
}

/// Σ exp(x − max x), spelled out.
Tensor sumOfExponentials(const Computation& computation, const Tensor& x, const Axes& axes) {
    const Tensor peaks =
        broadcastView(reduce(computation, Reduction::Max, x, axes), x.sizes, otherAxes(axes, x.sizes.size()));
    std::vector<Tensor> gaps;
    gaps.push_back(elementwise(computation, Op::Sub, x.type, {x, peaks}));
    return reduce(computation, Reduction::Sum, elementwise(computation, Op::Exp, x.type, std::move(gaps)), axes,
                  onlineSumUnits);
}

Tensor padded(const Computation& computation, const Node& node, std::span<const Tensor> operands) {
    Tensor result = newTensor(computation.machine, node.type, node.shape, computation.isExact(true, operands));
    copyInto(computation.machine, result, operands[1]);
    copyInto(computation.machine, slicedView(result, node.offsets, operands[0].sizes), operands[0]);
    return result;
}

Tensor joined(const Computation& computation, const Node& node, std::span<const Tensor> pieces) {
    Tensor result = newTensor(computation.machine, node.type, node.shape, computation.isExact(true, pieces));
    Shape starts(node.shape.size(), 0);
    for (const Tensor& piece : pieces) {
        copyInto(computation.machine, slicedView(result, starts, piece.sizes), piece);
        starts[node.axis] += piece.sizes[node.axis];
    }
    return result;
}

Tensor iota(Machine& machine, const Shape& sizes) {
    Tensor result = newTensor(machine, DType::Int, sizes, true);
    machine.run(portable::FillJob{.fill = portable::FillJob::Fill::Range,
                                  .type = DType::Int,
                                  .second = {.whole = 1},
                                  .result = result.planes.value},
                result.count());
    return result;
}

Tensor draws(const Evaluation& evaluation, const Node& node, std::vector<Tensor> operands) {
    Machine& machine = evaluation.machine;
    if (operands.empty())
        for (const uint64_t number : {evaluation.generator.seed, evaluation.generator.offset + node.slot})
            operands.push_back(scalarTensor(machine, DType::Int, static_cast<int64_t>(number)));
    Tensor result = newTensor(machine, DType::Float, node.shape, true);
    machine.run(portable::RandomJob{operands[0].planes, operands[1].planes, result.planes.value}, result.count(), 4);
    return result;
}

Scalar partOf(const Scalar& scalar, bool imaginary) {
    const auto* complex = std::get_if<std::complex<double>>(&scalar);
    return !imaginary ? scalar : Scalar(complex ? complex->imag() : 0.0);
}

Tensor evaluateNode(const Evaluation& evaluation, const Computation& computation, const Node& node,
                    std::vector<Tensor> operands, double rewriteUnits, const ProductLatitude& latitude) {
    Machine& machine = evaluation.machine;
    switch (node.kind) {
    case Kind::Input:
        return borrowedTensor(evaluation.arguments[node.slot].address, node.type, node.shape,
                              evaluation.graph.inputs[node.slot].strides);
    case Kind::ScalarInput:
        return scalarTensor(machine, node.type, partOf(evaluation.arguments[node.slot].scalar, node.axis == 1));
    case Kind::Constant: return scalarTensor(machine, node.type, node.constant);
    case Kind::OpenSize: return scalarTensor(machine, node.type, node.offsets[0]);
    case Kind::Iota: return iota(machine, node.shape);
    case Kind::Random: return draws(evaluation, node, std::move(operands));
    case Kind::Elementwise:
        return elementwise(computation, node.op, node.type, std::move(operands),
                           node.operands.size() == 2 && node.operands[0] == node.operands[1]);
    case Kind::Broadcast: return broadcastView(operands[0], node.shape, node.axes);
    case Kind::Reshape: return reshaped(machine, operands[0], node.shape);
    case Kind::Permute: return permutedView(operands[0], node.axes);
    case Kind::Slice: return slicedView(operands[0], node.offsets, node.shape);
    case Kind::Pad: return padded(computation, node, operands);
    case Kind::Cat: return joined(computation, node, operands);
    case Kind::Gather: return gather(computation, operands, node.axis);
    case Kind::Reduce:
        if (node.reduction == Reduction::SumExp)
            return sumOfExponentials(computation, operands[0], node.axes);
        if (isMoment(node.reduction))
            return moment(computation, node.reduction, operands[0], node.axes, node.type);
        return reduce(computation, node.reduction, operands[0], node.axes, rewriteUnits);
    case Kind::Matmul: return matmul(computation, operands, latitude);
    case Kind::Scores: return attentionScores(computation, node, operands);
    case Kind::Attention: return attention(computation, node, std::move(operands));
    case Kind::LogSumExp: return attentionLogSumExp(computation, node, std::move(operands[0]));
    case Kind::Scan: return scan(computation, node.reduction, operands[0], node.axis);
    case Kind::Sort:
        return slicedView(sort(computation, operands[0], node.axis, node.descending), Shape(node.shape.size()),
                          node.shape);
    case Kind::Scatter: return scatter(computation, operands, node.axis, node.accumulate);
    case Kind::Boundary: break;
    }
    return operands[0];
}

/// For each node the last one that reads it, or itself when it is only wanted; noNode when nothing needs it.
std::vector<NodeId> lastUses(const Graph& graph, const std::set<NodeId>& wanted) {
    std::vector<NodeId> lastUse(graph.size(), noNode);
    for (NodeId id = graph.size() - 1; id >= 0; --id) {
        if (lastUse[id] == noNode && wanted.contains(id))
            lastUse[id] = id;
        for (const NodeId operand : graph[id].operands)
            if (lastUse[id] != noNode && lastUse[operand] == noNode)
                lastUse[operand] = id;
    }
    return lastUse;
}

} // namespace

void evaluateNodes(const Evaluation& evaluation, Arithmetic arithmetic, const std::set<NodeId>& wanted,
                   const NodeVisitor& visit, uint64_t jitterSeed) {
    const Graph& graph = evaluation.graph;
    ensure(evaluation.arguments.size() == graph.inputs.size(), "an argument for each input");
    const std::vector<NodeId> lastUse = lastUses(graph, wanted);
    const std::vector<double> rewriteUnits = rewriteUnitsOfSums(graph);
    std::vector<ProductLatitude> latitudes = latitudesOfProducts(graph);
    const std::vector<bool> isAdded = findAddedProducts(graph);
    for (NodeId id = 0; id < graph.size(); ++id)
        latitudes[id].mayStayUnrounded = isAdded[id] && isNarrow(graph[id].type) && !evaluation.roundsAsWritten;
    std::vector<Tensor> values(graph.size());
    for (NodeId id = 0; id < graph.size(); ++id) {
        if (lastUse[id] == noNode)
            continue;
        std::vector<Tensor> operands;
        for (const NodeId operand : graph[id].operands)
            operands.push_back(values[operand]);
        for (const NodeId operand : graph[id].operands)
            if (lastUse[operand] == id)
                values[operand] = {};

        const Node& node = graph[id];
        const bool roundsAsWritten =
            evaluation.roundsAsWritten && node.kind == Kind::Elementwise && !isNarrow(node.type) && !node.fusedIntoSum;
        const Computation computation = {evaluation.machine, arithmetic, portable::randomBits(jitterSeed, id),
                                         roundsAsWritten};
        Tensor computed =
            evaluateNode(evaluation, computation, node, std::move(operands), rewriteUnits[id], latitudes[id]);
        if (wanted.contains(id))
            visit(id, computed);
        if (lastUse[id] != id)
            values[id] = std::move(computed);
    }
}

std::vector<Tensor> interpretOutputs(const Evaluation& evaluation) {
    std::set<NodeId> wanted;
    for (const GraphOutput& output : evaluation.graph.outputs)
        wanted.insert(output.node);
    std::map<NodeId, Tensor> values;
    evaluateNodes(evaluation, Arithmetic::Declared, wanted,
                  [&](NodeId id, const Tensor& value) { values[id] = value; });

    std::vector<Tensor> outputs;
    outputs.reserve(evaluation.graph.outputs.size());
    for (const GraphOutput& output : evaluation.graph.outputs)
        outputs.push_back(values.at(output.node));
    return outputs;
}

} // namespace fuselens
