// Decides which memory each output lies in, by nvFuser's rules:
// - A view of an input lies in that input. A computed output never does, even when it equals the input.
// - Outputs that the script derives from one tensor by views share one buffer, which is written once. Outputs that
//   merely prove equal stay apart, since the caller may write to either.
// - An expanded axis has stride 0.
// Besides, a slice that is nearly all of a tensor which is also reduced lies in that tensor, as it would in PyTorch.
// A layout that the script demands comes before all of these, and costs a copy where it must.
#pragma once

#include "engine/passes/layouts.h"

#include <set>

namespace fuselens {

/// Appends the copies and views that the outputs need. Afterwards the `base` of an output's layout holds its memory.
/// The outputs listed in `deferred` overwrite their inputs from a temporary, once all have read those.
void placeOutputs(Graph& graph, Layouts& layouts, const std::set<int>& deferred);

/// Whether the node is a scatter that `addCopies` has left to write straight into an input.
bool scattersIntoInput(const Graph& graph, const Node& node);

/// A number that two inputs share if writing one may change the other.
int memoryOf(const Graph& graph, int slot);

} // namespace fuselens
