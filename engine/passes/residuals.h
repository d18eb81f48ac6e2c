// Turns `x + matmul(a, b)` into one Matmul node with a residual, which cuBLASLt adds as its matrix C, with a beta of 1.
// The product then never passes through memory by itself, and the sum is rounded once.
#pragma once

#include "engine/passes/implementations.h"

namespace fuselens {

/// `bound` is the Graph before the passes, against which results are checked. The result is absent if nothing changes.
std::optional<Graph> foldResiduals(const Graph& graph, const Graph& bound, const ImplementationChoices& choices);

} // namespace fuselens
