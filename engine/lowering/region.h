// A part of the Graph that might become one kernel: what it stores, and all that it must compute for that.
#pragma once

#include "engine/ir/graph.h"

#include <functional>
#include <unordered_map>

namespace fuselens {

struct Region {
    struct Member {
        std::vector<NodeId> users; ///< Within the region.
        bool isLoaded = false;
        bool needsReduction = false; ///< It is, or depends on, one of `reductions`.
    };
    std::vector<NodeId> stored;
    std::vector<NodeId> nodes;      ///< Ascending; the loaded ones too.
    std::vector<NodeId> reductions; ///< The Reduce nodes that it computes, and the narrow matrix products.
    std::unordered_map<NodeId, Member> members;
};

/// Walks back from `stored` as far as the nodes that are in memory.
Region regionOf(const Graph& graph, std::vector<NodeId> stored, const std::function<bool(NodeId)>& isLoaded);

/// A cat of so many pieces that choosing among them for every element would cost more than copying each on its own.
bool isWideCat(const Node& node);

} // namespace fuselens
