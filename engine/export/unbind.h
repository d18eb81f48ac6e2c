// From a Graph back to a Case, in nvFuser's ops: how one segment becomes a repro of its own.
#pragma once

#include "engine/plan/plan.h"

namespace fuselens {

/// Computes the same values, from inputs of the same layouts. Those hold random values, and its scalars are 1.
Case unbind(const Graph& graph);

/// What a segment computes, from tensors laid out as it finds them. The fusion's own inputs keep their recipes.
/// Throws Error(BadInput) if there is no such segment.
Case caseOfSegment(const Case& source, const Plan& plan, int segment);

} // namespace fuselens
