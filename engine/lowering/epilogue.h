// The epilogue of a matrix product: a Program with the product's rows and columns, in which the product is a load. The
// kernel serves that load from the tile that it has just computed.
#pragma once

#include "engine/lowering/lower.h"

namespace fuselens {

/// Lowers a region in which `product` counts as loaded. It gives one Program, whose rows run through all the batches.
/// It refuses unless everything is computed from the product element by element, in coalesced accesses.
LoweredRegion lowerEpilogue(const Context& context, const Region& region, NodeId product);

/// Whether the value is the product's element.
inline bool isProductElement(const Value& value, NodeId product) {
    return value.kind == Value::Kind::Load && value.node == product;
}

} // namespace fuselens
