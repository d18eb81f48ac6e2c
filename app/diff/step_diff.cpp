#include "app/diff/step_diff.h"

#include "app/diff/time_comparison.h"
#include "engine/report/cells.h"
#include "engine/report/launch_counts.h"
#include "engine/report/overview.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// This is the time that the Overview gives. A step with an unplanned fusion has none, as its sum would flatter it.
std::optional<TimeFigure> timeOfStep(const Report& report) {
    if (!std::ranges::all_of(report.fusions,
                             [](const FusionReport& fusion) { return isPlanned(fusion) || isOnlyDump(fusion); }))
        return std::nullopt;
    const Overview overview = overviewOf({{.report = std::make_shared<Report>(report)}});
    const OverviewRow& step = overview.rows.front();
    return step.timeUs > 0 ? std::optional(TimeFigure{*step.timeUs, step.isEstimate}) : std::nullopt;
}

Span compareStepTimes(const Report& before, const Report& after) {
    const std::optional<TimeFigure> old = timeOfStep(before);
    const std::optional<TimeFigure> now = timeOfStep(after);
    if (!old || !now)
        return {"The step's time is not known on both sides."};
    const auto differs = [&](const char* key) {
        return factOf(before.environment, key) != factOf(after.environment, key);
    };
    const bool isSameGpu = !differs("device") && !differs("arch");
    if (old->isEstimate == now->isEstimate && isSameGpu)
        return compareTimes(*old, *now).sentence();
    return {fmt::format("The step takes {}, was {}. These are not compared, since {}.", timeCell(*now).text,
                        timeCell(*old).text,
                        old->isEstimate == now->isEstimate ? "the GPUs differ" : "only one is an estimate"),
            Ink::Strong};
}

} // namespace

std::vector<Span> compareSteps(const Report& before, const Report& after) {
    if (!before.model || !after.model)
        return {};
    std::vector<Span> sentences = {compareStepTimes(before, after)};
    sentences.front().text.insert(0, labelOfCompiler(ownCompiler) + ": ");
    const std::map<std::string, LaunchCount> earlier = launchesOfStep(before);
    for (const auto& [compiler, launches] : launchesOfStep(after))
        if (const auto old = earlier.find(compiler); old != earlier.end())
            sentences.push_back({fmt::format("{}'s launches in the fusions: {}, was {}.", labelOfCompiler(compiler),
                                             launches.text(), old->second.text())});
    const auto callsLeft = [](const Report& report) {
        int64_t calls = 0;
        for (const LeftOp& op : report.model->leftToPytorch)
            calls += op.calls;
        return calls;
    };
    sentences.push_back({fmt::format("Calls left to PyTorch: {}, was {}.", callsLeft(after), callsLeft(before))});
    return sentences;
}

bool isEditedModel(const Report& before, const Report& after) {
    return before.model && after.model && before.scriptText != after.scriptText;
}

} // namespace fuselens
