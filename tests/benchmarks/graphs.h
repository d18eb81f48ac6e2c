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
/// Wide linear layers, each with a normalisation and a residual, and then a pass back that reads every activation.
Graph residualBlocks(int ops);
/// A long chain of views, with an output at every link.
Graph viewChain(int ops);
/// A tensor that is padded, and appended to, again and again.
Graph growingTensor(int ops);
/// Each of many inputs is overwritten with a value from the next.
Graph shiftedUpdates(int ops);

Graph layerNorm(Size rows, int64_t columns);
Graph layerNormBackward(Size rows, int64_t columns);

} // namespace fuselens::benchmarks
