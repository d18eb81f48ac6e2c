#include "engine/passes/broadcast_tables.h"

#include "engine/ir/axes.h"
#include "engine/passes/layouts.h"
#include "engine/passes/rewrite.h"

#include <algorithm>
#include <map>

namespace fuselens {
namespace {

/// A table that is read fewer times than this is large enough for its reader's own tiles to transpose it.
constexpr int64_t minTableReads = 4;
/// With a shorter stride or a shorter run, neighbouring threads share most of their cache lines anyway.
constexpr int64_t minCrosswiseElements = 8;

/// Whether `view` repeats an input, and strides through it along the innermost axis of `readerOrder`.
bool isCrosswiseTable(const Graph& graph, const Layouts& layouts, NodeId view, const Axes& readerOrder) {
    const Shape& shape = graph[view].shape;
    const Layout& layout = layouts[view];
    const int innermost = readerOrder.back();
    return graph[layout.base].kind == Kind::Input && shape.hints()[innermost] >= minCrosswiseElements &&
           layout.viewStrides.hints()[innermost] >= minCrosswiseElements &&
           symbolicCount(shape).hint() >=
               minTableReads * symbolicCount(distinctShape(shape, layout.viewStrides)).hint();
}

} // namespace

std::optional<Graph> transposeBroadcastTables(const Graph& graph, int64_t minElements) {
    Layouts layouts;
    std::map<NodeId, Axes> wantedOrders;
    for (NodeId id = 0; id < graph.size(); ++id) {
        const Node& node = graph[id];
        if (node.kind != Kind::Elementwise || node.operands.size() < 2 ||
            symbolicCount(node.shape).hint() < minElements)
            continue;
        inferLayouts(graph, layouts);
        for (NodeId operand : node.operands) {
            while (graph[operand].is(Op::Cast))
                operand = graph[operand].operands[0];
            if (layouts[id].decided && graph[operand].shape == node.shape &&
                isCrosswiseTable(graph, layouts, operand, layouts[id].order))
                wantedOrders.try_emplace(operand, layouts[id].order);
        }
    }
    if (wantedOrders.empty())
        return std::nullopt;

    std::map<NodeId, NodeId> tables;
    return rewrite(graph, [&](Graph& result, Node node, NodeId original) {
        for (size_t i = 0; i < node.operands.size() && node.kind == Kind::Elementwise && !isView(node); ++i) {
            const auto wanted = wantedOrders.find(graph[original].operands[i]);
            if (wanted == wantedOrders.end())
                continue;
            const auto [table, isNew] = tables.try_emplace(wanted->first);
            if (isNew) {
                const Shape& shape = graph[wanted->first].shape;
                const Shape distinct = distinctShape(shape, layouts[wanted->first].viewStrides);
                const NodeId stored = result.boundary(result.slice(node.operands[i], Shape(shape.size(), 0), distinct));
                result.annotate(stored).axes = wanted->second;
                table->second = result.broadcast(stored, shape, identityAxes(shape.size()));
            }
            node.operands[i] = table->second;
        }
        return result.add(std::move(node));
    });
}

} // namespace fuselens
