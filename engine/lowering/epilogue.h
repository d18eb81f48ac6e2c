// The epilogue of a matrix product: a Program with the product's rows and columns, in which the product is a load. The
// kernel serves that load from the tile that it has just computed.
#pragma once

#include "engine/lowering/lower.h"

namespace fuselens {

/// The products of one kernel. They have the same shape.
struct KernelProducts {
    NodeId tiled = noNode;
    NodeId shallow = noNode; ///< The epilogue computes this one for itself, as it would a low-rank update.

    bool contains(NodeId id) const { return id != noNode && (id == tiled || id == shallow); }
    bool isElement(const Value& value) const { return value.kind == Value::Kind::Load && contains(value.node); }
    std::vector<NodeId> nodes() const;
};

/// Whether the epilogue of `tiled` can compute `shallow`. Both must be products that suit the tensor cores.
bool fitsInEpilogue(const Graph& graph, NodeId tiled, NodeId shallow);

/// Lowers a region in which the products count as loaded. It gives one Program, whose rows run through all the batches.
/// It refuses unless everything is computed from the products element by element, in coalesced accesses.
LoweredRegion lowerEpilogue(const Context& context, const Region& region, KernelProducts products);

} // namespace fuselens
