// The findings that take the planner: those on cuts, on uncoalesced accesses and on layouts. For each cause it plans
// the remedies again, and the gain is the difference between two estimates. No kernel is compiled for that.
#pragma once

#include "engine/runner/what_if.h"

namespace fuselens {

/// `fusion` describes `plan`, which was linked from `segments` before they were compiled. The options of `source` must
/// hold no what-if's choices.
std::vector<Finding> planFindings(const FusionToPlan& source, const FusionReport& fusion, const Plan& plan,
                                  std::span<const CompiledSegment> segments);

} // namespace fuselens
