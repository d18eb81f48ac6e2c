// Facts about the indices that a gather or a scatter takes from its operand 1.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens {

/// The size of the axis that the gather or scatter indexes.
Size indexedSize(const Graph& graph, const Node& node);

/// Whether the node is a gather or a scatter whose indices can be out of range. Those of a top-k cannot, since they
/// come from a sort of that axis.
bool needsIndexCheck(const Graph& graph, const Node& node);

} // namespace fuselens
