// Plans a fusion as a Tuning says, for a Request and for `execute`.
#pragma once

#include "engine/runner/what_if.h"

namespace fuselens {

/// Returns nothing where `planWhatIf` would refuse the changes.
std::optional<PlannedFusion> planCandidate(const FusionToPlan& fusion, const WhatIf& changes);

/// Returns nothing unless the Tuning gives the very kernels that were checked when it was found.
std::optional<PlannedFusion> planAsTuned(const FusionToPlan& fusion, const Tuning& tuning);

/// Compiles the Plan that `tune` has kept for this fusion, if that is not the default. `bound` is the fusion's Graph.
std::optional<Plan> compileIfTuned(const FusionToPlan& fusion, const Graph& bound, KernelCompiler& compiler);

} // namespace fuselens
