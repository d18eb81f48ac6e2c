// Softmax's denominator and a variance each wait for another reduction of the same data. Both have a one-pass form,
// which saves a stage when the data is on chip and a whole reading of it when it is not.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens {

/// Rewrites sum(exp(x − max x)) as SumExp, and sum((x − sum x / n)²) as SquaredDeviations. That variance's sum x / n
/// becomes a Mean, because a norm would magnify any rounding of the mean that its variance does not share.
/// Unless `precise`, a softmax multiplies by the reciprocal of its SumExp, which takes one instruction instead of ten.
Graph useOnlineReductions(const Graph& graph, bool precise = false);

} // namespace fuselens
