// The Graphs that the benchmarks plan and call.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens::benchmarks {

// Each of these has at least `ops` nodes, and only a few more.
/// Narrow linear layers with ReLU, each with weights of its own.
Graph layerChain(int ops);
/// a = cos(a) + sin(a), again and again.
Graph diamonds(int ops);
/// One value that every output reads.
Graph fanOut(int ops);
/// A running sum of inputs.
Graph manyInputs(int ops);

Graph layerNorm(int64_t rows, int64_t columns);
Graph layerNormBackward(int64_t rows, int64_t columns);

} // namespace fuselens::benchmarks
