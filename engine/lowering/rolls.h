// A roll is a cat that joins the end of a tensor to its start, and so only moves the tensor's elements. Lowering treats
// it as a view with a wrapped index: its source is evaluated once, and a place spreads through it in both directions.
//
// For example, x[3:] joined with x[:3] on an axis of 56 has x[(i + 3) % 56] at i.
#pragma once

#include "engine/index/coordinates.h"
#include "engine/lowering/program.h"
#include "engine/lowering/region.h"

namespace fuselens {

/// Returns the tensor that the node rolls, or noNode if it is no roll that the region computes.
NodeId sourceOfRoll(const Graph& graph, const Region& region, NodeId id);

// These two map between the coordinates of a roll and those of its source. Their result is absent where the roll runs
// along the lanes of a vector. Its two pieces then do better apart, since each of them is a contiguous run.

std::optional<Coordinates> placeInSource(const Context& context, const IterationSpace& space, const Node& roll,
                                         Coordinates at);
std::optional<Coordinates> placeInRoll(const Context& context, const IterationSpace& space, const Node& roll,
                                       Coordinates at);

} // namespace fuselens
