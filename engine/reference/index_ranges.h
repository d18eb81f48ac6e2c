// Keeps the indices of gathers and scatters in range for `check`, `profile` and exports. A script's random indices are
// only stand-ins, so they are drawn in range. Any other index that is out of range is the script's mistake.
#pragma once

#include "engine/reference/evaluation.h"

namespace fuselens {

/// The gathers and scatters that an output depends on, and whose indices can be out of range.
std::vector<NodeId> indexingNodes(const Graph& graph);

/// Narrows the random recipes of the inputs that become indices, and fits the random masks that choose among indices.
/// It returns a note for each. `graph` was bound from `source`.
std::vector<std::string> drawIndicesInRange(const Graph& graph, Case& source);

/// Computes every index, and throws the error of an IndexFault for the first op that has one out of range.
void requireIndicesInRange(const Evaluation& evaluation);

} // namespace fuselens
