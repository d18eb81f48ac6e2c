// Removes what later stages would otherwise each have to handle: ops that change nothing, equal nodes, empty operands,
// reductions of one element, and the unused end of a sort. No value changes. Afterwards only an output can be empty,
// and nothing computes it.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens {

Graph simplify(const Graph& graph);

} // namespace fuselens
