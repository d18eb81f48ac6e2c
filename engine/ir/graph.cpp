#include "engine/ir/graph.h"

#include "engine/ir/axes.h"
#include "engine/platform/error.h"

#include <algorithm>
#include <utility>

namespace fuselens {

void Graph::setSource(int line, int origin) {
    m_line = line;
    m_origin = origin;
}

NodeId Graph::add(Node node) {
    for (const NodeId operand : node.operands)
        ensure(operand >= 0 && operand < size(), "operands before their users");
    if (node.kind == Kind::Random && node.operands.empty())
        m_generatorDraws = std::max(m_generatorDraws, node.slot + 1);
    // Which axes have 0 or 1 elements is part of the Graph's structure, and so is the same in every call.
    for (size_t axis = 0; axis < node.shape.size() && node.shape.isOpen(); ++axis)
        if (const Size size = node.shape.symbolic(axis); size < 2 && size == size.hint())
            node.shape.set(axis, size.hint());
    node.line = m_line;
    node.origin = m_origin;
    m_nodes.push_back(std::move(node));
    return size() - 1;
}

Node Graph::like(Kind kind, std::vector<NodeId> operands) const {
    const Node& first = m_nodes.at(operands.at(0));
    return {.kind = kind, .type = first.type, .shape = first.shape, .operands = std::move(operands)};
}

NodeId Graph::input(GraphInput description) {
    Node node{.kind = Kind::Input, .type = description.type, .shape = description.sizes};
    if (!description.isTensor) {
        const bool whole = isInteger(description.type) || description.type == DType::Bool;
        node = {.kind = Kind::ScalarInput, .type = whole ? DType::Int : DType::Double};
    }
    node.slot = static_cast<int>(inputs.size());
    inputs.push_back(std::move(description));
    return add(std::move(node));
}

NodeId Graph::input(DType type, const Shape& sizes) {
    return input({.type = type, .sizes = sizes, .strides = denseStrides(sizes)});
}

NodeId Graph::constant(DType type, Scalar value) {
    ensure(type == DType::Bool ? std::holds_alternative<bool>(value)
           : isInteger(type)   ? std::holds_alternative<int64_t>(value)
                               : std::holds_alternative<double>(value),
           "a constant of its type's kind");
    return add({.kind = Kind::Constant, .type = type, .constant = value});
}

NodeId Graph::number(Size size) {
    return size.isOpen() ? add({.kind = Kind::OpenSize, .type = DType::Int, .offsets = {size}})
                         : constant(DType::Int, size.hint());
}

NodeId Graph::iota(Size length) {
    return add({.kind = Kind::Iota, .type = DType::Int, .shape = {length}});
}

NodeId Graph::random(Shape shape, NodeId seed, NodeId offset) {
    Node node{.kind = Kind::Random, .type = DType::Float, .shape = std::move(shape)};
    if (seed == noNode)
        node.slot = m_generatorDraws;
    else
        node.operands = {seed, offset};
    return add(std::move(node));
}

NodeId Graph::elementwise(Op op, std::vector<NodeId> operands) {
    ensure(op != Op::Cast && std::ssize(operands) == infoOf(op).arity, "an op with its number of operands");
    Node node = like(Kind::Elementwise, std::move(operands));
    node.op = op;
    node.type = m_nodes.at(node.operands.back()).type;
    for (size_t i = 0; i < node.operands.size(); ++i) {
        const Node& operand = m_nodes.at(node.operands[i]);
        ensure(operand.type == (op == Op::Where && i == 0 ? DType::Bool : node.type), "operands of one type");
        if (node.shape.empty())
            node.shape = operand.shape;
        ensure(operand.shape.empty() || operand.shape == node.shape, "operands of one shape");
    }
    if (infoOf(op).rule == TypeRule::Predicate)
        node.type = DType::Bool;
    return add(std::move(node));
}

NodeId Graph::cast(NodeId x, DType type) {
    Node node = like(Kind::Elementwise, {x});
    node.op = Op::Cast;
    node.type = type;
    return add(std::move(node));
}

NodeId Graph::broadcast(NodeId x, Shape shape, Axes landings) {
    Node node = like(Kind::Broadcast, {x});
    ensure(landings.size() == node.shape.size() && std::ranges::is_sorted(landings), "a landing for each axis");
    for (size_t i = 0; i < landings.size(); ++i)
        ensure(node.shape.symbolic(i) == 1 || node.shape.symbolic(i) == shape.symbolic(landings[i]),
               "only axes of size 1 to be broadcast");
    node.shape = std::move(shape);
    node.axes = std::move(landings);
    return add(std::move(node));
}

NodeId Graph::reshape(NodeId x, Shape shape) {
    Node node = like(Kind::Reshape, {x});
    ensure(symbolicCount(shape) == symbolicCount(node.shape), "a reshape to keep the element count");
    node.shape = std::move(shape);
    return add(std::move(node));
}

NodeId Graph::permute(NodeId x, Axes axes) {
    Node node = like(Kind::Permute, {x});
    ensure(std::ranges::is_permutation(axes, identityAxes(node.shape.size())), "a permutation");
    for (size_t i = 0; i < axes.size(); ++i)
        node.shape.set(i, m_nodes[x].shape.symbolic(axes[i]));
    node.axes = std::move(axes);
    return add(std::move(node));
}

NodeId Graph::slice(NodeId x, Shape starts, Shape sizes) {
    Node node = like(Kind::Slice, {x});
    for (size_t i = 0; i < node.shape.size(); ++i)
        ensure(starts.symbolic(i) >= 0 && sizes.symbolic(i) >= 0 &&
                   starts.symbolic(i) + sizes.symbolic(i) <= node.shape.symbolic(i),
               "a slice in range");
    node.shape = std::move(sizes);
    node.offsets = std::move(starts);
    return add(std::move(node));
}

NodeId Graph::pad(NodeId x, NodeId fill, Shape before, const Shape& after) {
    Node node = like(Kind::Pad, {x, fill});
    ensure(m_nodes.at(fill).type == node.type && m_nodes[fill].shape.empty(), "a rank-0 fill of the tensor's type");
    for (size_t i = 0; i < node.shape.size(); ++i) {
        ensure(before.symbolic(i) >= 0 && after.symbolic(i) >= 0, "no negative padding");
        node.shape.set(i, node.shape.symbolic(i) + before.symbolic(i) + after.symbolic(i));
    }
    node.offsets = std::move(before);
    return add(std::move(node));
}

NodeId Graph::cat(std::vector<NodeId> pieces, int axis) {
    Node node = like(Kind::Cat, std::move(pieces));
    node.axis = axis;
    node.shape.set(axis, 0);
    for (const NodeId piece : node.operands) {
        Shape shape = m_nodes.at(piece).shape;
        shape.set(axis, shape.symbolic(axis) + node.shape.symbolic(axis));
        node.shape.set(axis, shape.symbolic(axis));
        ensure(shape == node.shape && m_nodes[piece].type == node.type, "pieces that differ along one axis only");
    }
    return add(std::move(node));
}

NodeId Graph::gather(NodeId x, NodeId positions, int axis) {
    Node node = like(Kind::Gather, {x, positions});
    const Node& index = m_nodes.at(positions);
    ensure(isInteger(index.type) && index.shape.size() == node.shape.size(), "integer positions of the same rank");
    ensure(node.shape.symbolic(axis) > 0 || isEmpty(index.shape), "something to gather from");
    for (int i = 0; i < std::ssize(node.shape); ++i)
        ensure(i == axis || index.shape.symbolic(i) <= node.shape.symbolic(i), "positions no larger than the tensor");
    node.shape = index.shape;
    node.axis = axis;
    return add(std::move(node));
}

NodeId Graph::reduce(Reduction reduction, NodeId x, Axes axes) {
    Node node = like(Kind::Reduce, {x});
    ensure(std::ranges::adjacent_find(axes, std::greater_equal<>()) == axes.end(), "ascending axes");
    ensure(axes.empty() || (axes.front() >= 0 && axes.back() < std::ssize(node.shape)), "axes in range");
    node.shape = withoutAxes(node.shape, axes);
    node.reduction = reduction;
    node.axes = std::move(axes);
    return add(std::move(node));
}

NodeId Graph::matmul(NodeId a, NodeId b, NodeId bias) {
    Node node = like(Kind::Matmul, {a, b});
    const Shape& right = m_nodes.at(b).shape;
    const size_t rank = node.shape.size();
    ensure(rank >= 2 && right.size() == rank && node.shape.symbolicBack() == right.symbolic(rank - 2) &&
               right.part(0, rank - 2) == node.shape.part(0, rank - 2),
           "matrices that can be multiplied");
    ensure(isFloating(node.type) && m_nodes[b].type == node.type, "matrices of one floating type");
    node.shape.set(rank - 1, right.symbolicBack());
    if (bias != noNode) {
        ensure(m_nodes.at(bias).shape == Shape{right.symbolicBack()} && m_nodes[bias].type == node.type,
               "a bias per column");
        node.operands.push_back(bias);
    }
    return add(std::move(node));
}

NodeId Graph::scan(Reduction reduction, NodeId x, int axis) {
    Node node = like(Kind::Scan, {x});
    node.reduction = reduction;
    node.axis = axis;
    return add(std::move(node));
}

NodeId Graph::sort(NodeId x, int axis, bool descending) {
    Node node = like(Kind::Sort, {x});
    node.type = DType::Int;
    node.axis = axis;
    node.descending = descending;
    return add(std::move(node));
}

NodeId Graph::scatter(NodeId x, NodeId positions, NodeId values, int axis, bool accumulate) {
    Node node = like(Kind::Scatter, {x, positions, values});
    ensure(m_nodes.at(positions).shape == m_nodes.at(values).shape && m_nodes[values].type == node.type,
           "a value of the tensor's type for each position");
    node.axis = axis;
    node.accumulate = accumulate;
    return add(std::move(node));
}

NodeId Graph::boundary(NodeId x) {
    return add(like(Kind::Boundary, {x}));
}

void Graph::output(NodeId x) {
    outputs.push_back({.node = x, .declaredType = m_nodes.at(x).type});
}

bool isOpen(const Graph& graph) {
    for (NodeId id = 0; id < graph.size(); ++id)
        if (isOpen(graph[id]))
            return true;
    return std::ranges::any_of(graph.inputs,
                               [](const GraphInput& input) { return input.sizes.isOpen() || input.strides.isOpen(); });
}

Shape withValues(Shape sizes, const SizeEvaluation& valueOf) {
    if (!sizes.isOpen())
        return sizes;
    Shape numbers;
    for (const Size size : sizes.symbolic())
        numbers.push_back(valueOf(size));
    return numbers;
}

Graph withValues(const Graph& graph, const SizeEvaluation& valueOf) {
    Graph result = graph;
    for (GraphInput& input : result.inputs) {
        input.sizes = withValues(input.sizes, valueOf);
        input.strides = withValues(input.strides, valueOf);
    }
    for (Node& node : result.m_nodes) {
        node.shape = withValues(node.shape, valueOf);
        node.offsets = withValues(node.offsets, valueOf);
        if (node.kind == Kind::OpenSize) {
            node.kind = Kind::Constant;
            node.constant = std::exchange(node.offsets, {})[0];
        }
    }
    return result;
}

} // namespace fuselens
