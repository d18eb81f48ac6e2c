// Which outputs may share memory is decided by the ops that the script wrote. The Graph cannot tell, because there a
// `pow(x, 1)` or a cat of one piece is the very node of its operand.
#pragma once

#include "engine/bind/inference.h"
#include "engine/ir/graph.h"

namespace fuselens {

/// Sets `viewedTensor`, `isComputed` and `expandedAxes` of each output that the Definition returns.
void describeOutputViews(const Definition& definition, const Inference& values, Graph& graph);

} // namespace fuselens
