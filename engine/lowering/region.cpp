#include "engine/lowering/region.h"

#include <algorithm>

namespace fuselens {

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
    for (const NodeId id : region.nodes) {
        Region::Member& member = region.members[id];
        if ((graph[id].kind == Kind::Reduce || graph[id].kind == Kind::Matmul) && !member.isLoaded) {
            member.needsReduction = true;
            region.reductions.push_back(id);
        }
        if (member.needsReduction)
            for (const NodeId user : member.users)
                region.members[user].needsReduction = true;
    }
    return region;
}

bool isWideCat(const Node& node) {
    return node.kind == Kind::Cat && node.operands.size() > 6;
}

} // namespace fuselens
