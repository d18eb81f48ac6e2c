#include "engine/runner/tuned_plan.h"

#include "engine/platform/error.h"
#include "engine/report/wording.h"
#include "engine/tuning/compile_plan.h"
#include "engine/tuning/search.h"
#include "engine/tuning/tuning_store.h"

namespace fuselens {

std::optional<PlannedFusion> planCandidate(const FusionToPlan& fusion, const Tuning& candidate) {
    try {
        PlannedFusion planned{.bound = bindWithCuts(fusion.definition, fusion.inputs, candidate.cuts)};
        planned.segmented = segmentGraph(planned.bound, fusion.options);
        planned.segments = compileWithChoices(planned.segmented, candidate.choices);
        return planned;
    } catch (const Error&) {
        return std::nullopt;
    }
}

std::optional<PlannedFusion> planAsTuned(const FusionToPlan& fusion, const Tuning& tuning) {
    std::optional<PlannedFusion> planned = planCandidate(fusion, tuning);
    if (planned && kernelDigestOf(planned->segments) != tuning.kernels)
        planned.reset();
    return planned;
}

std::string describeChoices(const Definition& definition, const Tuning& tuning) {
    constexpr size_t maxListed = 12;
    std::vector<std::string> parts;
    parts.reserve(tuning.cuts.size() + tuning.choices.size());
    for (const int value : tuning.cuts)
        parts.push_back("a cut after " + nameOfValue(definition, value));
    for (const ScheduleChoice& choice : tuning.choices)
        parts.push_back(choiceText(choice));
    if (parts.size() > maxListed) {
        const std::string rest = "and " + std::to_string(parts.size() - maxListed) + " more";
        parts.resize(maxListed);
        parts.push_back(rest);
    }
    return joined(parts, ", ");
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
