#include "engine/passes/split_reductions.h"

#include "engine/ir/axes.h"
#include "engine/ir/rounding.h"
#include "engine/passes/layouts.h"
#include "engine/passes/rewrite.h"
#include "engine/passes/simplify.h"

#include <algorithm>
#include <map>
#include <set>

namespace fuselens {
namespace {

/// With fewer runs than this, the intermediate results would be much of the traffic.
constexpr int64_t minRuns = 64;

/// The narrower the vectors that a run allows, the longer it must be to pay its way.
bool isShort(int64_t run) {
    constexpr int64_t wholeVector = 8;
    constexpr int64_t longestShortRun = 16;
    constexpr int64_t longestShortRunOfPartVectors = 63;
    constexpr int64_t longestShortOddRun = 255;
    return run > 1 && run <= (run % 2 != 0             ? longestShortOddRun
                              : run % wholeVector != 0 ? longestShortRunOfPartVectors
                                                       : longestShortRun);
}

/// Returns the reduced axes beyond the innermost run of them, if the reduction is worth splitting there.
Axes outerAxes(const Shape& shape, const Axes& order, const Axes& reduced) {
    Axes outer;
    int64_t run = 1;
    int64_t runs = 1;
    bool isInRun = true;
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
        if (!std::ranges::binary_search(reduced, *axis)) {
            isInRun &= shape[*axis] == 1;
            continue;
        }
        (isInRun ? run : runs) *= shape[*axis];
        if (!isInRun)
            outer.push_back(*axis);
    }
    std::ranges::sort(outer);
    return isShort(run) && runs >= minRuns ? outer : Axes{};
}

NodeId split(Graph& graph, const Node& node, const Axes& outer) {
    const NodeId x = node.operands[0];
    Axes inner;
    for (const int axis : node.axes)
        if (!std::ranges::binary_search(outer, axis))
            inner.push_back(axis - static_cast<int>(std::ranges::lower_bound(outer, axis) - outer.begin()));
    const auto sumOverColumns = [&] {
        return graph.reduce(Reduction::Sum, graph.reduce(node.reduction, x, outer), inner);
    };
    if (node.reduction == Reduction::Sum)
        return sumOverColumns();

    // The columns' means are kept in Double, since they may differ by less than their rounding to Float.
    const NodeId means = graph.add({.kind = Kind::Reduce,
                                    .type = DType::Double,
                                    .shape = withoutAxes(graph[x].shape, outer),
                                    .operands = {x},
                                    .reduction = Reduction::Mean,
                                    .axes = outer});
    const NodeId ofMeans = graph.cast(graph.reduce(node.reduction, means, inner), node.type);
    if (node.reduction == Reduction::Mean)
        return ofMeans;
    // Deviations from the whole mean are those within each column, and those of the columns' means.
    const Size terms = countAlong(graph[x].shape, outer);
    const NodeId count = terms.isOpen() ? graph.cast(graph.number(terms), node.type)
                                        : graph.constant(node.type, convert(terms.hint(), node.type));
    const NodeId between = graph.elementwise(Op::Mul, {ofMeans, count});
    return graph.elementwise(Op::Add, {sumOverColumns(), between});
}

/// With fewer terms each, the partial sums would be much of the traffic.
constexpr int64_t minPartialTerms = 16;

/// The large sums over outer axes, in sets that run over the same data and of which none waits for another.
std::vector<std::vector<NodeId>> findRelatedSums(const Graph& graph, int64_t minElements) {
    Layouts layouts;
    std::vector<NodeId> leaders = identityAxes(graph.size());
    const auto leaderOf = [&](NodeId id) {
        while (leaders[id] != id)
            id = leaders[id] = leaders[leaders[id]];
        return id;
    };
    std::vector<int> depths(graph.size()); // This counts the outer sums in a chain, up to and including each node.
    std::vector<NodeId> sums;
    for (NodeId id = 0; id < graph.size(); ++id) {
        const Node& node = graph[id];
        for (const NodeId operand : node.operands) {
            depths[id] = std::max(depths[id], depths[operand]);
            if (elementCount(graph[operand].shape) == elementCount(node.shape))
                leaders[leaderOf(operand)] = leaderOf(id);
        }
        if (node.kind != Kind::Reduce || node.reduction != Reduction::Sum || isNarrow(node.type) ||
            elementCount(graph[node.operands[0]].shape) < minElements)
            continue;
        inferLayouts(graph, layouts);
        if (!std::ranges::binary_search(node.axes, layouts[node.operands[0]].order.back())) {
            ++depths[id];
            sums.push_back(id);
        }
    }
    std::map<std::tuple<NodeId, int, Shape>, std::vector<NodeId>> related;
    for (const NodeId id : sums)
        related[{leaderOf(graph[id].operands[0]), depths[id], graph[graph[id].operands[0]].shape}].push_back(id);
    std::vector<std::vector<NodeId>> sets;
    sets.reserve(related.size());
    for (auto& [key, set] : related)
        sets.push_back(std::move(set));
    return sets;
}

/// The large sums of the very same terms, whatever their axes.
std::vector<std::vector<NodeId>> findSumsOfSameTerms(const Graph& graph, int64_t minElements) {
    std::map<NodeId, std::vector<NodeId>> sumsOfTerms;
    for (NodeId id = 0; id < graph.size(); ++id)
        if (const Node& node = graph[id]; node.is(Reduction::Sum) && !isNarrow(node.type) &&
                                          elementCount(graph[node.operands[0]].shape) >= minElements)
            sumsOfTerms[node.operands[0]].push_back(id);
    std::vector<std::vector<NodeId>> sets;
    sets.reserve(sumsOfTerms.size());
    for (auto& [terms, set] : sumsOfTerms)
        sets.push_back(std::move(set));
    return sets;
}

std::optional<Graph> splitAll(const Graph& graph, const std::map<NodeId, Axes>& firstAxes) {
    if (firstAxes.empty())
        return std::nullopt;
    // Several reductions may now have asked for the same partial results, so equal nodes are merged again.
    return simplify(rewrite(graph, [&](Graph& result, Node node, NodeId original) {
        const auto axes = firstAxes.find(original);
        return axes == firstAxes.end() ? result.add(std::move(node)) : split(result, node, axes->second);
    }));
}

/// These two return the axes that each reduction should take first. A split is right at any size, so hints choose it.
std::map<NodeId, Axes> findCoarseSums(const Graph& graph, int64_t minElements) {
    if (isOpen(graph))
        return findCoarseSums(withValues(graph, &Size::hint), minElements);
    std::map<NodeId, Axes> partialAxes;
    std::vector<std::vector<NodeId>> sets = findSumsOfSameTerms(graph, minElements);
    std::ranges::move(findRelatedSums(graph, minElements), std::back_inserter(sets));
    for (const std::vector<NodeId>& sums : sets) {
        const Node& finest =
            graph[std::ranges::max(sums, {}, [&](NodeId id) { return elementCount(graph[id].shape); })];
        if (elementCount(graph[finest.operands[0]].shape) < minPartialTerms * elementCount(finest.shape))
            continue;
        for (const NodeId id : sums)
            if (elementCount(graph[id].shape) < elementCount(finest.shape) &&
                std::ranges::includes(graph[id].axes, finest.axes))
                partialAxes[id] = finest.axes;
    }
    return partialAxes;
}

std::map<NodeId, Axes> findScatteredReductions(const Graph& graph, int64_t minElements) {
    if (isOpen(graph))
        return findScatteredReductions(withValues(graph, &Size::hint), minElements);
    Layouts layouts;
    std::map<NodeId, Axes> outer;
    std::set<std::pair<Shape, Axes>> keptWhole;
    const auto kindOf = [&](NodeId id) { return std::pair(graph[graph[id].operands[0]].shape, graph[id].axes); };
    for (NodeId id = 0; id < graph.size(); ++id) {
        const Node& node = graph[id];
        const bool adds = node.reduction == Reduction::Sum || isMoment(node.reduction);
        if (node.kind != Kind::Reduce || node.axes.size() < 2 || !adds || isNarrow(node.type) ||
            elementCount(graph[node.operands[0]].shape) < minElements)
            continue;
        inferLayouts(graph, layouts);
        outer[id] = outerAxes(graph[node.operands[0]].shape, layouts[node.operands[0]].order, node.axes);
        if (outer[id].empty())
            keptWhole.insert(kindOf(id));
    }
    // Where layouts are mixed, splitting only some of a set of like reductions would cost them their common pass.
    std::erase_if(outer, [&](const auto& entry) { return keptWhole.contains(kindOf(entry.first)); });
    return outer;
}

} // namespace

std::optional<Graph> splitCoarseSums(const Graph& graph, int64_t minElements) {
    return splitAll(graph, findCoarseSums(graph, minElements));
}

std::optional<Graph> splitScatteredReductions(const Graph& graph, int64_t minElements) {
    return splitAll(graph, findScatteredReductions(graph, minElements));
}

} // namespace fuselens
