#include "engine/passes/simplify.h"

#include "engine/ir/axes.h"
#include "engine/ir/identity.h"
#include "engine/ir/rounding.h"
#include "engine/passes/rewrite.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

namespace fuselens {
namespace {

/// A longer cat becomes a cat of cats, so that no kernel needs more parameters than CUDA allows.
constexpr size_t maxPieces = 128;
/// Selecting pays where a line is at least this many times as long as the part of its sort that is used.
constexpr int64_t minSelectionRatio = 4;

bool isEmpty(const Node& node) {
    return fuselens::isEmpty(node.shape);
}

NodeId filled(Graph& graph, const Node& node, double value) {
    return graph.broadcast(graph.constant(node.type, convert(value, node.type)), node.shape, {});
}

/// Float8E5M2 is left out because the cast back would saturate its infinities.
bool survivesRoundTrip(DType wide, DType narrow) {
    return isFloating(narrow) && narrow != DType::Float8E5M2 &&
           (wide == DType::Double || (wide == DType::Float && narrow != DType::Double));
}

NodeId simplifyCast(const Graph& graph, const Node& node) {
    const Node& operand = graph[node.operands[0]];
    if (operand.type == node.type)
        return node.operands[0];
    const bool undoesWidening = operand.is(Op::Cast) && graph[operand.operands[0]].type == node.type &&
                                survivesRoundTrip(operand.type, node.type);
    return undoesWidening ? operand.operands[0] : noNode;
}

NodeId simplifyCat(Graph& graph, Node& node) {
    std::erase_if(node.operands, [&](NodeId piece) { return isEmpty(graph[piece]); });
    while (node.operands.size() > maxPieces) {
        std::vector<NodeId> runs;
        for (size_t first = 0; first < node.operands.size(); first += maxPieces) {
            const auto begin = node.operands.begin();
            runs.push_back(
                graph.cat({begin + first, begin + std::min(first + maxPieces, node.operands.size())}, node.axis));
        }
        node.operands = std::move(runs);
    }
    return node.operands.size() == 1 ? node.operands[0] : noNode;
}

NodeId simplifyReduction(Graph& graph, const Node& node) {
    const NodeId x = node.operands[0];
    if (isEmpty(graph[x]))
        return filled(graph, node, identityOf(node.reduction, node.type));
    if (countAlong(graph[x].shape, node.axes) != 1)
        return noNode;
    // A single term deviates from its mean by 0, or by NaN if it is not finite.
    return graph.reshape(node.is(Reduction::SquaredDeviations) ? graph.elementwise(Op::Sub, {x, x}) : x, node.shape);
}

/// The first few positions of a sort, as in a top-k, become a sort that ends there.
void shortenSort(const Graph& graph, Node& slice) {
    const Node& sort = graph[slice.operands[0]];
    if (sort.kind != Kind::Sort)
        return;
    const int64_t kept = slice.shape[sort.axis];
    Shape shape = sort.shape;
    shape[sort.axis] = kept;
    if (slice.shape != shape || slice.offsets[sort.axis] != 0 || kept > sort.shape[sort.axis] / minSelectionRatio)
        return;
    slice = sort;
    slice.shape = std::move(shape);
}

/// The tensor that a view shows in unchanged row-major order, or noNode. Beside a reshape, such a view may add or move
/// axes of size 1, or undo a permutation. PyTorch's einsum does all that around its products.
NodeId sourceInSameOrder(const Graph& graph, NodeId id) {
    const Node& node = graph[id];
    if (node.kind == Kind::Reshape || (node.kind == Kind::Broadcast &&
                                       isSame(symbolicCount(node.shape), symbolicCount(graph[node.operands[0]].shape))))
        return node.operands[0];
    Axes longAxes = identityAxes(node.shape.size());
    std::erase_if(longAxes, [&](int axis) { return isSame(node.shape.symbolic(axis), 1); });
    for (int permutations = 0; permutations < 2 && graph[id].kind == Kind::Permute; ++permutations) {
        for (int& axis : longAxes)
            axis = graph[id].axes[axis];
        id = graph[id].operands[0];
        if (std::ranges::is_sorted(longAxes))
            return id;
    }
    return noNode;
}

/// Returns an existing or simpler node with the same value, or noNode.
NodeId simplifyNode(Graph& graph, Node& node) {
    if (node.operands.empty())
        return noNode;
    if (isEmpty(node))
        return filled(graph, node, 0);
    const NodeId first = node.operands[0];
    const bool keepsShape = isSame(graph[first].shape, node.shape);
    switch (node.kind) {
    case Kind::Elementwise: return node.op == Op::Set || node.op == Op::Cast ? simplifyCast(graph, node) : noNode;
    case Kind::Slice: shortenSort(graph, node); [[fallthrough]];
    case Kind::Broadcast: return keepsShape ? first : noNode;
    case Kind::Reshape:
        for (NodeId source = first; source != noNode; source = sourceInSameOrder(graph, source))
            node.operands[0] = source;
        return isSame(graph[node.operands[0]].shape, node.shape) ? node.operands[0] : noNode;
    case Kind::Permute: return std::ranges::is_sorted(node.axes) ? first : noNode;
    case Kind::Pad:
        if (isEmpty(graph[first]))
            return graph.broadcast(node.operands[1], node.shape, {});
        return keepsShape ? first : noNode;
    case Kind::Cat: return simplifyCat(graph, node);
    case Kind::Reduce: return simplifyReduction(graph, node);
    case Kind::Matmul:
        if (!isEmpty(graph[first]))
            return noNode;
        if (node.operands.size() == 2)
            return filled(graph, node, 0);
        return graph.broadcast(node.operands[2], node.shape, {static_cast<int>(node.shape.size()) - 1});
    case Kind::Scatter: return isEmpty(graph[node.operands[1]]) ? first : noNode;
    default: return noNode;
    }
}

/// The key is equal for nodes that compute the same value.
std::vector<int64_t> keyOf(const Node& node) {
    // Constants are compared by their bits, since 0.0 and −0.0 differ and NaN must equal itself.
    const auto* real = std::get_if<double>(&node.constant);
    const int64_t bits = real ? std::bit_cast<int64_t>(*real) : std::get<int64_t>(convert(node.constant, DType::Int));
    constexpr size_t fixedFields = 12;
    std::vector<int64_t> key;
    key.reserve(node.operands.size() + fixedFields + node.axes.size() + 2 * (node.shape.size() + node.offsets.size()));
    key.assign(node.operands.begin(), node.operands.end());
    // If a · b and b · a stayed apart, one might be fused into a sum while the other is rounded.
    if (node.is(Op::Mul) && isFloating(node.type))
        std::ranges::sort(key);
    key.insert(key.end(),
               {noNode, int(node.kind), int(node.type), int(node.op), int(node.reduction), node.axis, node.slot,
                node.descending, node.accumulate, int(node.weightType), bits, std::ssize(node.shape)});
    key.insert(key.end(), node.axes.begin(), node.axes.end());
    for (const Shape* sizes : {&node.shape, &node.offsets})
        for (size_t axis = 0; axis < sizes->size(); ++axis)
            key.insert(key.end(), {sizes->hints()[axis], sizes->symbolic(axis).key().second});
    return key;
}

size_t hashOf(const std::vector<int64_t>& key) {
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(key.data()), key.size() * sizeof(int64_t)});
}

} // namespace

Graph simplify(const Graph& graph) {
    std::unordered_multimap<size_t, NodeId> known(graph.size());
    return rewrite(graph, [&](Graph& result, Node node) {
        if (const NodeId simpler = simplifyNode(result, node); simpler != noNode)
            return simpler;
        const std::vector<int64_t> key = keyOf(node);
        const size_t hash = hashOf(key);
        for (auto [entry, end] = known.equal_range(hash); entry != end; ++entry)
            if (keyOf(result[entry->second]) == key)
                return entry->second;
        return known.emplace(hash, result.add(std::move(node)))->second;
    });
}

} // namespace fuselens
