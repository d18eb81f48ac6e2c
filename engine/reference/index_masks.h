// A mask such as `labels != -100` keeps an index in range, as in `where(mask, labels, 0)`. Where an earlier fusion
// computed it, the mask is an input with random values of its own, which know nothing of the labels.
#pragma once

#include "engine/ir/graph.h"
#include "engine/report/definition.h"

namespace fuselens {

/// If the condition of the node `where` is a random input, this flips each of its elements that chooses a value outside
/// [low, high] over one inside. It returns that input's slot, or nothing if it has left `source` as it was.
std::optional<int> fitMaskToIndices(const Graph& graph, NodeId where, double low, double high, Case& source);

} // namespace fuselens
