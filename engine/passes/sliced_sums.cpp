#include "engine/passes/sliced_sums.h"

#include "engine/ir/axes.h"
#include "engine/passes/rewrite.h"
#include "engine/passes/simplify.h"

#include <algorithm>
#include <map>

namespace fuselens {
namespace {

/// With a shorter batch, the partial sums would be much of the traffic.
constexpr int64_t minBatch = 16;
/// Longer chains of views are not followed, which keeps the work linear.
constexpr size_t maxViews = 8;

/// A sum's terms as views of one tensor, each of which leaves that tensor's batch axis whole.
struct SlicedSum {
    NodeId whole = noNode;
    int batchAxis = 0;
    std::vector<std::pair<NodeId, int>> views; ///< From the whole to the terms, each with its own batch axis.
};

NodeId beforeAllCasts(const Graph& graph, NodeId id) {
    while (graph[id].is(Op::Cast))
        id = graph[id].operands[0];
    return id;
}

/// Where `axis` of its operand lies in a view. It is absent if the view cuts, splits or merges that axis.
std::optional<int> axisInView(const Graph& graph, const Node& view, int axis) {
    const Shape& before = graph[view.operands[0]].shape;
    if (view.kind == Kind::Permute)
        return static_cast<int>(std::ranges::find(view.axes, axis) - view.axes.begin());
    if (view.kind == Kind::Slice)
        return view.shape[axis] == before[axis] ? std::optional(axis) : std::nullopt;
    const Size outer = countAlong(before, identityAxes(axis));
    for (int place = 0; place < std::ssize(view.shape); ++place)
        if (view.shape[place] == before[axis] && countAlong(view.shape, identityAxes(place)) == outer)
            return place;
    return std::nullopt;
}

/// `batchAxes` has the axis along which each tensor is already summed.
std::optional<SlicedSum> asSlicedSum(const Graph& graph, const Node& sum, const std::map<NodeId, int>& batchAxes) {
    SlicedSum found;
    bool isSliced = false;
    // Views and the one cast to the sum's type may come in any order.
    for (found.whole = sum.operands[0]; found.views.size() < maxViews; found.whole = graph[found.whole].operands[0]) {
        const Node& node = graph[found.whole];
        isSliced |= node.kind == Kind::Slice;
        if (node.kind == Kind::Slice || node.kind == Kind::Permute || node.kind == Kind::Reshape)
            found.views.emplace(found.views.begin(), found.whole, 0);
        else if (!node.is(Op::Cast) || node.type != sum.type || !isNarrow(graph[node.operands[0]].type))
            break;
    }
    const auto batch = batchAxes.find(beforeAllCasts(graph, found.whole));
    if (!isSliced || batch == batchAxes.end())
        return std::nullopt;
    int axis = found.batchAxis = batch->second;
    for (auto& [view, axisThere] : found.views) {
        const std::optional<int> next = axisInView(graph, graph[view], axis);
        if (!next)
            return std::nullopt;
        axis = axisThere = *next;
    }
    return std::ranges::binary_search(sum.axes, axis) ? std::optional(found) : std::nullopt;
}

Shape withOneAt(const Shape& shape, int axis) {
    std::vector<Size> sizes = shape.symbolic();
    sizes[axis] = 1;
    return sizes;
}

bool isWideSum(const Node& node) {
    return node.is(Reduction::Sum) && isFloating(node.type) && !isNarrow(node.type);
}

} // namespace

std::optional<Graph> sumBeforeSlicing(const Graph& graph, int64_t minElements) {
    if (isOpen(graph))
        return std::nullopt;
    std::map<NodeId, int> batchAxes;
    for (NodeId id = 0; id < graph.size(); ++id) {
        if (!isWideSum(graph[id]) || graph[id].axes.size() != 1)
            continue;
        const NodeId terms = graph[id].operands[0];
        if (elementCount(graph[terms].shape) >= minElements && graph[terms].shape[graph[id].axes[0]] >= minBatch)
            batchAxes.try_emplace(beforeAllCasts(graph, terms), graph[id].axes[0]);
    }
    std::map<NodeId, SlicedSum> sliced;
    for (NodeId id = 0; id < graph.size() && !batchAxes.empty(); ++id)
        if (const auto found = isWideSum(graph[id]) ? asSlicedSum(graph, graph[id], batchAxes) : std::nullopt)
            sliced[id] = *found;
    if (sliced.empty())
        return std::nullopt;

    // Each sum gets partial sums of its own, and equal ones are then merged.
    std::vector<NodeId> copies(graph.size());
    return simplify(rewrite(graph, [&](Graph& result, Node node, NodeId original) {
        if (const auto found = sliced.find(original); found != sliced.end()) {
            const auto& [whole, batchAxis, views] = found->second;
            NodeId partial = result.reduce(Reduction::Sum, result.cast(copies[whole], node.type), {batchAxis});
            partial = result.reshape(partial, withOneAt(graph[whole].shape, batchAxis));
            for (const auto& [id, axis] : views) {
                Node view = graph[id];
                view.type = node.type;
                view.shape = withOneAt(view.shape, axis);
                view.operands = {partial};
                view.isResult = false;
                partial = result.add(std::move(view));
            }
            node.operands = {partial};
        }
        return copies[original] = result.add(std::move(node));
    }));
}

} // namespace fuselens
