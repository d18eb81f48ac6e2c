// Seeded random Graphs of views, elementwise ops and reductions, on inputs with random strides and alignments.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens {

/// No tensor has more than about `mostElements`. One seed gives one Graph on every machine.
Graph randomGraph(uint64_t seed, int64_t mostElements);

} // namespace fuselens
