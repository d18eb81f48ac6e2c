#include "engine/runner/tuned_plan.h"

#include "engine/platform/error.h"
#include "engine/tuning/compile_plan.h"
#include "engine/tuning/search.h"
#include "engine/tuning/tuning_store.h"

namespace fuselens {

std::optional<PlannedFusion> planCandidate(const FusionToPlan& fusion, const WhatIf& changes) {
    try {
        return planWhatIf(fusion, changes);
    } catch (const Error&) {
        return std::nullopt;
    }
}

std::optional<PlannedFusion> planAsTuned(const FusionToPlan& fusion, const Tuning& tuning) {
    std::optional<PlannedFusion> planned = planCandidate(fusion, tuning.changes);
    if (planned && kernelDigestOf(planned->segments) != tuning.kernels)
        planned.reset();
    return planned;
}

std::optional<Plan> compileIfTuned(const FusionToPlan& fusion, const Graph& bound, KernelCompiler& compiler) {
    if (!hasKeptTunings())
        return std::nullopt;
    const SegmentedGraph segmented = segmentGraph(bound, fusion.options);
    const std::optional<Tuning> tuning = findTuning(segmented, compileSegments(segmented));
    if (!tuning || tuning->keepsDefault())
        return std::nullopt;
    std::optional<PlannedFusion> planned = planAsTuned(fusion, *tuning);
    if (!planned)
        return std::nullopt;
    return compilePlan(planned->segmented, std::move(planned->segments), compiler);
}

} // namespace fuselens
