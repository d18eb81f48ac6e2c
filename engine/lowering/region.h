// A part of the Graph that might become one kernel: what it stores, and all that it must compute for that.
#pragma once

#include "engine/ir/graph.h"

#include <functional>
#include <unordered_map>

namespace fuselens {

struct Region {
    struct Member {
        std::vector<NodeId> users; ///< These are its users within the region.
        bool isLoaded = false;
        bool isUnrolled = false;     ///< It is one of `unrolled`.
        bool needsReduction = false; ///< It is, or depends on, one of `reductions`.
    };
    std::vector<NodeId> stored;
    std::vector<NodeId> nodes;      ///< They ascend, and include the loaded ones.
    std::vector<NodeId> reductions; ///< Threads cooperate on these reductions, row scans and row products.
    std::vector<NodeId> unrolled;   ///< One thread computes each result of these reductions, term by term.
    std::unordered_map<NodeId, Member> members;
};

/// Walks back from `stored` as far as the nodes that are in memory.
Region regionOf(const Graph& graph, std::vector<NodeId> stored, const std::function<bool(NodeId)>& isLoaded);

/// The axes along which a Reduce or a Scan node runs.
Axes reducedAxes(const Node& node);

/// The number of terms in each result of a Reduce node.
Size termCount(const Graph& graph, NodeId reduction);

/// The same region with its short reductions moved from `reductions` to `unrolled`. It is absent if there are none.
/// No reduction over an open size is short.
std::optional<Region> withShortReductionsUnrolled(const Graph& graph, const Region& region);

/// Whether a cat has so many pieces that copying each by itself is cheaper than choosing among them for every element.
bool isWideCat(const Node& node);

} // namespace fuselens
