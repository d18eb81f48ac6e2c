#include "engine/lowering/region.h"

#include "engine/ir/axes.h"

#include <algorithm>

namespace fuselens {
namespace {

/// This covers the heads that share a key in grouped attention. Each term is a load and an op in the kernel's text.
constexpr int64_t maxUnrolledTerms = 8;
/// Every element of a fused cat tests the bounds of all its pieces.
constexpr size_t maxChosenPieces = 6;

void findReductions(const Graph& graph, Region& region) {
    for (const NodeId id : region.nodes) {
        Region::Member& member = region.members[id];
        const Kind kind = graph[id].kind;
        if ((kind == Kind::Reduce || kind == Kind::Scan || kind == Kind::Matmul) && !member.isLoaded &&
            !member.isUnrolled) {
            member.needsReduction = true;
            region.reductions.push_back(id);
        }
        if (member.needsReduction)
            for (const NodeId user : member.users)
                region.members[user].needsReduction = true;
    }
}

} // namespace

Region regionOf(const Graph& graph, std::vector<NodeId> stored, const std::function<bool(NodeId)>& isLoaded) {
    Region region{.stored = std::move(stored)};
    region.nodes = region.stored;
    for (const NodeId id : region.stored)
        region.members[id];
    for (size_t next = 0; next < region.nodes.size(); ++next) {
        const NodeId id = region.nodes[next];
        if (region.members[id].isLoaded = isLoaded(id); region.members[id].isLoaded)
            continue;
        for (const NodeId operand : graph[id].operands) {
            const auto [member, isNew] = region.members.try_emplace(operand);
            member->second.users.push_back(id);
            if (isNew)
                region.nodes.push_back(operand);
        }
    }
    std::ranges::sort(region.nodes);
    findReductions(graph, region);
    return region;
}

Axes reducedAxes(const Node& node) {
    return node.kind == Kind::Scan ? Axes{node.axis} : node.axes;
}

Size termCount(const Graph& graph, NodeId reduction) {
    return countAlong(graph[graph[reduction].operands[0]].shape, graph[reduction].axes);
}

std::optional<Region> withShortReductionsUnrolled(const Graph& graph, const Region& region) {
    const auto isShort = [&](NodeId id) {
        const Node& node = graph[id];
        // A narrow type would be rounded after every term.
        return node.kind == Kind::Reduce && node.reduction <= Reduction::Min && !isNarrow(node.type) &&
               node.type != DType::Bool && !termCount(graph, id).isOpen() && termCount(graph, id) <= maxUnrolledTerms;
    };
    if (std::ranges::none_of(region.reductions, isShort))
        return std::nullopt;
    Region result = region;
    result.reductions.clear();
    for (auto& [id, member] : result.members)
        member.needsReduction = false;
    std::ranges::copy_if(region.reductions, std::back_inserter(result.unrolled), isShort);
    for (const NodeId id : result.unrolled)
        result.members[id].isUnrolled = true;
    findReductions(graph, result);
    return result;
}

bool isWideCat(const Node& node) {
    return node.kind == Kind::Cat && node.operands.size() > maxChosenPieces;
}

} // namespace fuselens
