// Plans a fusion as a Tuning says, for a Request and for `execute`.
#pragma once

#include "engine/bind/inputs.h"
#include "engine/runner/what_if.h"

namespace fuselens {

/// A fusion whose kernels have been written, but not yet compiled by NVRTC or linked.
struct PlannedFusion {
    Graph bound;
    SegmentedGraph segmented;
    std::vector<CompiledSegment> segments;
};

/// What a fusion is planned from. All three must outlive it.
struct FusionToPlan {
    const Definition& definition;
    std::span<const InputDescription> inputs;
    const PlanOptions& options;
};

/// Follows the cuts and the choices as a what-if does. Returns nothing where that would be refused.
std::optional<PlannedFusion> planCandidate(const FusionToPlan& fusion, const Tuning& candidate);

/// Returns nothing unless the Tuning gives the very kernels that were checked when it was found.
std::optional<PlannedFusion> planAsTuned(const FusionToPlan& fusion, const Tuning& tuning);

/// Lists a Tuning's cuts and choices, as in "a cut after T7, threads = 128 in segment 1".
std::string describeChoices(const Definition& definition, const Tuning& tuning);

/// Compiles the Plan that `tune` has kept for this fusion, if that is not the default. `bound` is the fusion's Graph.
std::optional<Plan> compileIfTuned(const FusionToPlan& fusion, const Graph& bound, KernelCompiler& compiler);

} // namespace fuselens
