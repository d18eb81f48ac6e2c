#include "engine/reference/evaluation.h"

#include "engine/ir/axes.h"
#include "engine/platform/error.h"

namespace fuselens {
namespace {

// The errors, in unit roundoffs, that one-pass forms may add: an online softmax rescales its sum whenever the maximum
// rises, and a shifted variance subtracts two sums that are each many times the result.
constexpr double onlineSumUnits = 64;
constexpr double onePassVarianceUnits = 256;

/// The node that `id` is a view or a copy of.
const Node& beneathViews(const Graph& graph, NodeId id) {
    const auto isView = [](const Node& node) {
        return node.kind == Kind::Reshape || node.kind == Kind::Permute || node.kind == Kind::Broadcast ||
               (node.kind == Kind::Elementwise && node.op == Op::Set);
    };
    while (isView(graph[id]))
        id = graph[id].operands[0];
    return graph[id];
}

double rewriteUnitsOfSum(const Graph& graph, NodeId terms) {
    const Node& term = beneathViews(graph, terms);
    if (term.kind != Kind::Elementwise)
        return 0;
    const Node& operand = beneathViews(graph, term.operands[0]);
    if (operand.kind != Kind::Elementwise || operand.op != Op::Sub)
        return 0;
    const bool isSquare =
        term.op == Op::Pow || (term.op == Op::Mul && beneathViews(graph, term.operands[1]).op == Op::Sub);
    return term.op == Op::Exp ? onlineSumUnits : isSquare ? onePassVarianceUnits : 0;
}

/// SumExp and SquaredDeviations, spelled out.
Tensor centredSum(const Computation& computation, Reduction reduction, Tensor x, const Axes& axes) {
    const DType type = x.type, wide = computeTypeOf(type);
    x.type = wide;
    const bool isSumExp = reduction == Reduction::SumExp;
    Tensor centre = reduce(computation, isSumExp ? Reduction::Max : Reduction::Sum, x, axes);
    if (!isSumExp && x.count() > 0)
        centre = elementwise(computation, Op::Div, wide,
                             {centre, scalarTensor(computation.machine, wide, x.count() / centre.count())});
    Tensor terms =
        elementwise(computation, Op::Sub, wide, {x, broadcastView(centre, x.sizes, otherAxes(axes, x.sizes.size()))});
    std::vector<Tensor> operands(isSumExp ? 1 : 2, terms);
    terms = {};
    terms = elementwise(computation, isSumExp ? Op::Exp : Op::Mul, wide, std::move(operands), !isSumExp);
    return elementwise(
        computation, Op::Cast, type,
        {reduce(computation, Reduction::Sum, terms, axes, isSumExp ? onlineSumUnits : onePassVarianceUnits)});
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

Tensor reshaped(Machine& machine, const Tensor& x, const Shape& sizes) {
    const std::optional<Tensor> view = reshapedView(x, sizes);
    return view ? *view : *reshapedView(denseCopy(machine, x, x.isExact()), sizes);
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

Indexed evaluateNode(const Evaluation& evaluation, const Computation& computation, const Node& node,
                     std::vector<Tensor> operands) {
    Machine& machine = evaluation.machine;
    switch (node.kind) {
    case Kind::Input:
        return {borrowedTensor(evaluation.arguments[node.slot].address, node.type, node.shape,
                               evaluation.graph.inputs[node.slot].strides)};
    case Kind::ScalarInput:
        return {scalarTensor(machine, node.type, partOf(evaluation.arguments[node.slot].scalar, node.axis == 1))};
    case Kind::Constant: return {scalarTensor(machine, node.type, node.constant)};
    case Kind::Iota: return {iota(machine, node.shape)};
    case Kind::Random: return {draws(evaluation, node, std::move(operands))};
    case Kind::Elementwise:
        return {elementwise(computation, node.op, node.type, std::move(operands),
                            node.operands.size() == 2 && node.operands[0] == node.operands[1])};
    case Kind::Broadcast: return {broadcastView(operands[0], node.shape, node.axes)};
    case Kind::Reshape: return {reshaped(machine, operands[0], node.shape)};
    case Kind::Permute: return {permutedView(operands[0], node.axes)};
    case Kind::Slice: return {slicedView(operands[0], node.offsets, node.shape)};
    case Kind::Pad: return {padded(computation, node, operands)};
    case Kind::Cat: return {joined(computation, node, operands)};
    case Kind::Gather: return gather(computation, operands, node.axis);
    case Kind::Reduce:
        if (node.reduction >= Reduction::SumExp)
            return {centredSum(computation, node.reduction, operands[0], node.axes)};
        return {reduce(computation, node.reduction, operands[0], node.axes,
                       rewriteUnitsOfSum(evaluation.graph, node.operands[0]))};
    case Kind::Matmul: return {matmul(computation, operands)};
    case Kind::Scan: return {scan(computation, node.reduction, operands[0], node.axis)};
    case Kind::Sort:
        return {slicedView(sort(computation, operands[0], node.axis, node.flag), Shape(node.shape.size()), node.shape)};
    case Kind::Scatter: return scatter(computation, operands, node.axis, node.flag);
    case Kind::Boundary: break;
    }
    return {operands[0]};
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

std::vector<NodeId> evaluateNodes(const Evaluation& evaluation, Arithmetic arithmetic, const std::set<NodeId>& wanted,
                                  const NodeVisitor& visit, uint64_t jitterSeed) {
    const Graph& graph = evaluation.graph;
    ensure(evaluation.arguments.size() == graph.inputs.size(), "an argument for each input");
    const std::vector<NodeId> lastUse = lastUses(graph, wanted);
    std::vector<Tensor> values(graph.size());
    std::vector<NodeId> clamped;
    for (NodeId id = 0; id < graph.size(); ++id) {
        if (lastUse[id] == noNode)
            continue;
        std::vector<Tensor> operands;
        for (const NodeId operand : graph[id].operands)
            operands.push_back(values[operand]);
        for (const NodeId operand : graph[id].operands)
            if (lastUse[operand] == id)
                values[operand] = {};

        const Computation computation = {evaluation.machine, arithmetic, portable::randomBits(jitterSeed, id)};
        Indexed computed = evaluateNode(evaluation, computation, graph[id], std::move(operands));
        if (computed.wasClamped)
            clamped.push_back(id);
        if (wanted.contains(id))
            visit(id, computed.result);
        if (lastUse[id] != id)
            values[id] = std::move(computed.result);
    }
    return clamped;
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
