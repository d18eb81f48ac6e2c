#include "engine/bind/lowering.h"

#include "engine/bind/promotion.h"
#include "engine/ir/axes.h"
#include "engine/ir/rounding.h"

#include <algorithm>

namespace fuselens {
namespace {

/// One node: a complex value's parts become its last axis.
NodeId interleaved(Parts value) {
    if (!value.im)
        return value.re.id;
    Shape shape = value.re.shape();
    shape.push_back(1);
    return value.re.graph->cat({reshape(value.re, shape).id, reshape(value.im, shape).id}, value.re.rank());
}

/// The Int that holds a UInt64 is negative from 2⁶³ on.
Expr unsignedToDouble(Expr x) {
    const Expr number = cast(x, DType::Double);
    return where(compute(Op::Lt, x, 0.0), number + 0x1p64, number);
}

Expr floatingToUnsigned(Expr x) {
    const Expr number = cast(x, DType::Double);
    return cast(where(compute(Op::Ge, number, 0x1p63), number - 0x1p64, number), DType::Int);
}

} // namespace

Parts convert(Parts value, DType from, DType to) {
    if (to == DType::Bool && value.im)
        return {cast(value.re, to) | cast(value.im, to)};
    if (from == DType::UInt64 && kindOf(to) > NumberKind::Integer)
        value.re = unsignedToDouble(value.re);
    if (to == DType::UInt64 && kindOf(from) > NumberKind::Integer)
        value.re = floatingToUnsigned(value.re);
    const Expr re = cast(value.re, partTypeOf(to));
    if (!isComplex(to))
        return {re};
    return {re, value.im ? cast(value.im, re.type()) : broadcastTo(re.number(0.0), re.shape())};
}

Parts Lowering::declare(const ValueInfo& value, GraphInput input) {
    const bool complex = isComplex(value.type);
    if (!input.isTensor) {
        Parts parts = {{&m_graph, m_graph.input(std::move(input))}};
        if (complex) {
            Node imaginary = m_graph[parts.re.id];
            imaginary.axis = 1;
            parts.im = {&m_graph, m_graph.add(imaginary)};
        }
        return parts.map([&](Expr part) { return cast(part, partTypeOf(value.type)); });
    }
    input.type = partTypeOf(value.type);
    if (!complex)
        return {{&m_graph, m_graph.input(std::move(input))}};
    for (size_t axis = 0; axis < input.strides.size(); ++axis)
        input.strides.set(axis, 2 * input.strides.symbolic(axis));
    input.sizes.push_back(2);
    input.strides.push_back(1);
    const Expr pairs = {&m_graph, m_graph.input(std::move(input))};
    const auto part = [&](int index) { return reshape(narrow(pairs, value.rank(), index, 1), value.sizes()); };
    return {part(0), part(1)};
}

Parts Lowering::get(const ValueInfo& value, DType type) {
    return value.isConstant() ? number(type, scalarAs(value, type)) : convert(m_parts.at(value.id), value.type, type);
}

Parts Lowering::number(DType type, const Scalar& value) {
    const Scalar converted = convert(value, type);
    const DType part = partTypeOf(type);
    if (const auto* pair = std::get_if<std::complex<double>>(&converted))
        return {constant(m_graph, part, pair->real()), constant(m_graph, part, pair->imag())};
    return {constant(m_graph, part, converted)};
}

std::optional<Axes> Lowering::inheritedOrder(NodeId x, bool isModel) const {
    Axes origins = identityAxes(m_graph[x].shape.size()); // Axis i of the tensor asked about is axis origins[i] of `x`.
    while (!m_orders.contains(x)) {
        const Node& node = m_graph[x];
        const bool keepsLayout = node.kind == Kind::Permute || node.is(Op::Set) ||
                                 (isModel && (node.kind == Kind::Slice || node.kind == Kind::Elementwise));
        if (!keepsLayout)
            break;
        if (node.kind == Kind::Permute)
            for (int& axis : origins)
                axis = node.axes[axis];
        x = *std::ranges::find(node.operands, origins.size(), [&](NodeId id) { return m_graph[id].shape.size(); });
    }
    const Node& base = m_graph[x];
    const auto known = m_orders.find(x);
    if (known == m_orders.end() && !isModel)
        return std::nullopt;
    Axes order = known != m_orders.end()    ? known->second
                 : base.kind == Kind::Input ? memoryOrderOf(m_graph.inputs[base.slot].strides)
                                            : identityAxes(origins.size());
    for (int& axis : order)
        axis = static_cast<int>(std::ranges::find(origins, axis) - origins.begin());
    return order;
}

void Lowering::layOutLike(Expr result, Expr model) {
    // PyTorch first copies an operand whose rows are not contiguous.
    const Axes order = *inheritedOrder(model.id, true);
    if (!std::ranges::is_sorted(order) && order.back() == result.rank() - 1)
        m_orders[result.id] = order;
}

void Lowering::giveBack(const ValueInfo& value, std::optional<Axes> order) {
    if (!order && !m_orders.empty())
        order = inheritedOrder(get(value).re.id, false);
    if (order && isComplex(value.type))
        order->push_back(value.rank());
    m_returned.push_back({value.id, interleaved(get(value)), value.type, value.slot, std::move(order)});
}

void Lowering::overwrite(const ValueInfo& input, Parts parts, int value) {
    m_written.insert_or_assign(input.slot, Output{value, interleaved(parts), input.type, input.slot});
}

Graph Lowering::finish() {
    std::unordered_map<int, int> slotHolding;
    for (const auto& [slot, write] : m_written)
        slotHolding.emplace(write.value, slot);

    std::vector<bool> handedBack(m_graph.inputs.size());
    for (const Output& output : m_returned) {
        const auto holder = slotHolding.find(output.value);
        const int slot = m_written.contains(output.slot) ? output.slot
                         : holder != slotHolding.end()   ? holder->second
                                                         : -1;
        if (slot < 0) {
            m_graph.outputs.push_back({output.node, output.type, output.order});
            continue;
        }
        m_graph.outputs.push_back({.node = m_written.at(slot).node, .declaredType = output.type, .overwrites = slot});
        handedBack[slot] = true;
    }
    for (const auto& [slot, write] : m_written)
        if (!handedBack[slot])
            m_graph.outputs.push_back(
                {.node = write.node, .declaredType = write.type, .overwrites = slot, .returned = false});
    return std::move(m_graph);
}

} // namespace fuselens
