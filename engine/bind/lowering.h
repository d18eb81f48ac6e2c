// The Graph under construction, with the nodes of each value so far and the outputs and in-place writes asked for.
// This lowers a script's calls to nodes; engine/lowering is the later step, from nodes to a kernel's scalar values.
#pragma once

#include "engine/bind/complex.h"
#include "engine/bind/value.h"

#include <map>
#include <unordered_map>

namespace fuselens {

class Lowering {
public:
    Lowering() = default;
    /// Nodes point at the Graph.
    Lowering(const Lowering&) = delete;
    Lowering& operator=(const Lowering&) = delete;

    Graph& graph() { return m_graph; }

    void define(const ValueInfo& value, Parts parts) { m_parts[value.id] = parts; }
    /// Adds the Graph's next input, which `value` declares.
    Parts declare(const ValueInfo& value, GraphInput input);
    Parts get(const ValueInfo& value) { return get(value, value.type); }
    /// The value converted to `type`. A constant becomes a node of that type directly.
    Parts get(const ValueInfo& value, DType type);
    Parts number(DType type, const Scalar& value);

    /// Where `result` or a permute of it is returned, its axes lie in memory in the order of those of `model`.
    void layOutLike(Expr result, Expr model);
    void giveBack(const ValueInfo& value, std::optional<Axes> order);
    /// Writes `parts`, of the input's type and shape, into it. `value` is the id of the value that the input then
    /// holds, or −1. Of two writes to one input the later wins.
    void overwrite(const ValueInfo& input, Parts parts, int value);
    /// Adds the outputs, and hands over the Graph.
    Graph finish();

private:
    struct Output {
        int value;
        NodeId node;
        DType type;
        int slot; ///< The input that it is, or −1.
        std::optional<Axes> order;
    };

    /// The order in memory of a permute or copy of a result of layOutLike. A model always has an order, which it may
    /// also take from an input, and through slices and elementwise ops.
    std::optional<Axes> inheritedOrder(NodeId x, bool isModel) const;

    Graph m_graph;
    std::unordered_map<NodeId, Axes> m_orders;
    std::unordered_map<int, Parts> m_parts;
    std::vector<Output> m_returned;
    std::map<int, Output> m_written; ///< The key is the input's slot.
};

/// A cast between any two of a script's types, complex and UInt64 among them.
Parts convert(Parts value, DType from, DType to);

} // namespace fuselens
