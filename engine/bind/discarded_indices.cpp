#include "engine/bind/discarded_indices.h"

#include <algorithm>
#include <map>
#include <set>

namespace fuselens {
namespace {

/// For each node, the only node that uses it; noNode if it has several users or none, or is an output.
std::vector<NodeId> onlyUsers(const Graph& graph) {
    std::vector<NodeId> users(graph.size(), noNode);
    std::vector<bool> isUsed(graph.size());
    for (const GraphOutput& output : graph.outputs)
        isUsed[output.node] = true;
    for (NodeId id = 0; id < graph.size(); ++id) {
        for (const NodeId operand : graph[id].operands) {
            users[operand] = !isUsed[operand] || users[operand] == id ? id : noNode;
            isUsed[operand] = true;
        }
    }
    return users;
}

/// For each node, roughly how many elements it has before any broadcast.
std::vector<int64_t> unbroadcastCounts(const Graph& graph) {
    std::vector<int64_t> counts(graph.size());
    for (NodeId id = 0; id < graph.size(); ++id) {
        const Kind kind = graph[id].kind;
        if (kind == Kind::Elementwise || kind == Kind::Broadcast || kind == Kind::Reshape || kind == Kind::Permute)
            for (const NodeId operand : graph[id].operands)
                counts[id] = std::max(counts[id], counts[operand]);
        else
            counts[id] = symbolicCount(graph[id].shape).hint();
    }
    return counts;
}

bool isWhere(const Node& node) {
    return node.kind == Kind::Elementwise && node.op == Op::Where;
}

/// The nodes from a gather to the `where` or slice that discards some of its elements, or none. Each is the only user
/// of the one before it, and keeps that one's elements in their order.
std::vector<NodeId> pathToDiscard(const Graph& graph, NodeId gather, const std::vector<NodeId>& users,
                                  const std::vector<int64_t>& counts) {
    for (std::vector<NodeId> path = {gather}; users[path.back()] != noNode;) {
        const NodeId value = path.back();
        const Node& user = graph[path.emplace_back(users[value])];
        if (user.kind == Kind::Slice)
            return symbolicCount(user.shape) < symbolicCount(graph[value].shape) ? path : std::vector<NodeId>();
        const bool keepsOrder = user.kind == Kind::Elementwise || user.kind == Kind::Reshape ||
                                user.kind == Kind::Broadcast || user.kind == Kind::Boundary;
        if (!keepsOrder || symbolicCount(user.shape) != symbolicCount(graph[gather].shape))
            break;
        if (!isWhere(user))
            continue;
        // A finer mask, such as dropout's over an embedding, would stop rows from being loaded in vectors.
        const NodeId condition = user.operands[0];
        if (condition == value || std::ranges::count(user.operands, value) > 1 ||
            counts[condition] > counts[graph[gather].operands[1]])
            break;
        return path;
    }
    return {};
}

/// Adds `indices` with 0 in each place that `discarder` drops from its operand `value`.
NodeId addMasked(Graph& graph, NodeId indices, const Node& discarder, const Node& value, NodeId condition,
                 bool keepsWhereTrue) {
    if (discarder.kind == Kind::Slice) {
        Shape after = value.shape;
        for (size_t axis = 0; axis < after.size(); ++axis)
            after.set(axis, after.symbolic(axis) - discarder.offsets.symbolic(axis) - discarder.shape.symbolic(axis));
        const NodeId kept = graph.broadcast(graph.constant(DType::Bool, true), discarder.shape, {});
        condition = graph.pad(kept, graph.constant(DType::Bool, false), discarder.offsets, after);
    }
    if (!graph[condition].shape.empty() && !isSame(graph[condition].shape, graph[indices].shape))
        condition = graph.reshape(condition, graph[indices].shape);
    const NodeId zero = graph.constant(graph[indices].type, int64_t{0});
    return graph.elementwise(Op::Where, {condition, keepsWhereTrue ? indices : zero, keepsWhereTrue ? zero : indices});
}

} // namespace

Graph withoutDiscardedIndices(Graph graph) {
    const std::vector<NodeId> users = onlyUsers(graph);
    const std::vector<int64_t> counts = unbroadcastCounts(graph);
    // A condition may be defined after the gather, so the whole path waits until its last node is due.
    std::map<NodeId, std::set<NodeId>> waitingFor;
    std::map<NodeId, NodeId> discardedValues; // For each gather, the operand that its discarder gets from it.
    std::vector<bool> waits(graph.size());
    for (NodeId id = 0; id < graph.size(); ++id) {
        if (graph[id].kind != Kind::Gather)
            continue;
        const std::vector<NodeId> path = pathToDiscard(graph, id, users, counts);
        for (size_t i = 0; i + 1 < path.size(); ++i) {
            waitingFor[path.back()].insert(path[i]);
            waits[path[i]] = true;
            discardedValues[id] = path[i];
        }
    }
    if (waitingFor.empty())
        return graph;

    Graph result;
    result.inputs = graph.inputs;
    std::vector<NodeId> copies(graph.size(), noNode);
    const auto copy = [&](NodeId id) {
        Node node = graph[id];
        result.setSource(node.line, node.origin);
        for (NodeId& operand : node.operands)
            operand = copies[operand];
        if (const auto found = discardedValues.find(id); found != discardedValues.end()) {
            const NodeId value = found->second;
            const Node& discarder = graph[users[value]];
            node.operands[1] =
                addMasked(result, node.operands[1], discarder, graph[value], copies[discarder.operands[0]],
                          discarder.kind == Kind::Slice || discarder.operands[1] == value);
        }
        copies[id] = result.add(std::move(node));
    };
    for (NodeId id = 0; id < graph.size(); ++id) {
        if (const auto waiting = waitingFor.find(id); waiting != waitingFor.end())
            std::ranges::for_each(waiting->second, copy);
        if (!waits[id])
            copy(id);
    }
    result.outputs = graph.outputs;
    for (GraphOutput& output : result.outputs)
        output.node = copies[output.node];
    return result;
}

} // namespace fuselens
