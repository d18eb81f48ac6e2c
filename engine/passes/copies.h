// Chooses each node's implementation, and gives every tensor that must be in memory one place and one layout, by adding
// a copy wherever its natural layout will not do. A copy of a computed value costs nothing: it fuses with its producer
// and is stored in its stead.
#pragma once

#include "engine/passes/outputs.h"

#include <map>
#include <set>

namespace fuselens {

struct LaidOutGraph {
    Graph graph;
    Layouts layouts;
    /// For each output, the node whose memory holds it: the output itself, or what it views.
    std::vector<NodeId> outputBases;
    std::map<NodeId, int> overwrittenInputs; ///< For each node that is stored into an input, that input's slot.

    /// The node whose memory a stored node lies in. That is the node itself, but for a scatter, which works in place.
    NodeId ownerOf(NodeId id) const;
    /// The slot of the input whose memory holds a stored node, or −1 if it has memory of its own.
    int inputHolding(NodeId id) const;
};

/// Replaces each open size with its value.
LaidOutGraph withValues(const LaidOutGraph& laidOut, const SizeEvaluation& valueOf);

/// The outputs listed in `deferred` overwrite their inputs from a temporary, once all have read those.
LaidOutGraph addCopies(const Graph& graph, const std::set<int>& deferred, const ImplementationChoices& choices = {});

} // namespace fuselens
