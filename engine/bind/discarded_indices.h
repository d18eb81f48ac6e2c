// An index that is out of range is an error, unless the element that it gathers is thrown away. Scripts written for
// nvFuser rely on that: a cross-entropy gathers at the ignored label -100, and a `where` then replaces the result.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens {

/// Replaces an index by 0 wherever a `where` or a slice discards what it gathers. No output changes.
Graph withoutDiscardedIndices(Graph graph);

} // namespace fuselens
