// An input that is broadcast against a much larger tensor, such as a table of rotary angles, may be contiguous along
// another axis than that tensor. Every thread would then read a cache line of its own, each time that the table is
// used. It is cheaper to transpose the table once, in a small kernel ahead of its readers.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens {

/// Readers of fewer than `minElements` are left alone, since a launch matters more to them. The result is absent where
/// nothing changes.
std::optional<Graph> transposeBroadcastTables(const Graph& graph, int64_t minElements);

} // namespace fuselens
