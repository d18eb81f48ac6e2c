// The core of lowering is one memoised function from (node, coordinates, guard) to a scalar value. It runs on an
// explicit stack so that a graph's depth is no limit.
#pragma once

#include "engine/lowering/lower.h"
#include "engine/lowering/placement.h"

#include <map>

namespace fuselens {

class ProgramBuilder {
public:
    ProgramBuilder(const Context& context, const Region& region, const Placement& placement,
                   const LoweringOptions& options);

    /// Stores the element of `source` at `place` into `tensor`, at the offset of the same coordinates plus `shift`.
    std::optional<Refusal> store(NodeId tensor, NodeId source, const Place& place, Size shift = 0);
    Program take();

private:
    struct Site {
        Coordinates at;
        Guard guard;
        auto operator<=>(const Site&) const = default;
    };
    struct Demand {
        NodeId node;
        int site;
        int64_t key() const { return int64_t{node} << 32 | site; }
    };
    /// A build function returns this when it has refused, or waits for operands that it has pushed on the stack.
    static constexpr ValueId pending = -1;

    int siteOf(Coordinates at, Guard guard);
    ValueId need(NodeId node, int site);
    ValueId add(Value value);
    ValueId refuse(std::string reason, std::vector<NodeId> blamed);
    bool require(Index condition, const Guard& known, Guard& conditions) const;

    ValueId build(Demand demand);
    ValueId buildRandom(NodeId id, const Site& site);
    ValueId buildElementwise(NodeId id, int site);
    ValueId buildView(NodeId id, const Site& site);
    ValueId buildPad(NodeId id, const Site& site);
    ValueId buildCat(NodeId id, const Site& site);
    ValueId buildGather(NodeId id, int site);
    ValueId buildReduce(NodeId id, const Site& site);
    ValueId buildScan(NodeId id, const Site& site);
    ValueId buildUnrolled(NodeId id, const Site& site);
    ValueId buildProduct(NodeId id, const Site& site);
    bool isZeroOutside(ValueId id, const Guard& inside) const;
    ValueId refuseEarlyUse(ValueId value, NodeId user);

    const Context& m_context;
    const Graph& m_graph;
    IndexAlgebra& m_algebra;
    const Region& m_region;
    const Placement& m_placement;
    const LoweringOptions& m_options;
    Program m_program;
    std::map<Site, int> m_siteIds;
    std::vector<const Site*> m_sites;
    std::unordered_map<int64_t, ValueId> m_values;
    std::unordered_map<int64_t, ValueId> m_positions;
    std::unordered_map<NodeId, ValueId> m_reductions;
    std::vector<Demand> m_stack;
    std::optional<Refusal> m_refusal;
};

} // namespace fuselens
