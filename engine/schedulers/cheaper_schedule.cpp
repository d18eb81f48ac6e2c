#include "engine/schedulers/cheaper_schedule.h"

#include "engine/schedulers/choices.h"
#include "engine/schedulers/cost_model.h"
#include "engine/schedulers/scheduling.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace fuselens {
namespace {

/// Another schedule must save this share of the time. With less, the model's error would often make it the slower one.
constexpr double leastGainShare = 0.2;
/// A smaller gain is within the model's error on the start and the end of a kernel.
constexpr double leastGainUs = 3.5;
/// These share a row out among threads, and the gains that the model foresees from them were measured to be real.
/// It misjudges staging, vector widths and the size of blocks.
constexpr std::array<std::string_view, 3> pricedKnobs = {"vectors_per_thread", "threads_per_row", "column_blocks"};
/// For the other schedulers, the rules were measured to beat the model.
constexpr std::array<std::string_view, 2> pricedSchedulers = {"inner reduction", "inner persistent"};

std::vector<ScheduleOptions> alternativesTo(const SegmentReport& byRule, const ScheduleOptions& options) {
    std::vector<ScheduleOptions> alternatives;
    for (const std::string& scheduler : byRule.otherSchedulers)
        alternatives.emplace_back(options).scheduler = scheduler;
    for (ScheduleFields& overrides : candidatesOf(byRule))
        if (std::ranges::count(pricedKnobs, overrides.begin()->first) > 0)
            alternatives.emplace_back(options).overrides = std::move(overrides);
    return alternatives;
}

/// A scheduler rounds or ignores a value that does not suit the sizes. The row must also stay where it is, since what
/// it would cost in registers is known only to NVRTC.
bool isComparable(const std::vector<ScheduledProgram>& parts, const ScheduleOptions& options,
                  const SegmentReport& byRule, const Target& target) {
    SegmentReport report;
    describe(parts, report);
    if (valueOfField(report, knobs::sharedRows.name) != valueOfField(byRule, knobs::sharedRows.name))
        return false;
    return std::ranges::all_of(options.overrides, [&](const auto& choice) {
        return refusalOf(report, choice.first, choice.second, target).empty();
    });
}

std::string reasonFor(const ScheduleOptions& chosen, double us, const SegmentReport& byRule, const Estimate& ofRule) {
    std::string choice = "this scheduler";
    std::string other = fmt::format("the {} scheduler", byRule.scheduler);
    if (chosen.scheduler.empty()) {
        const auto& [knob, value] = *chosen.overrides.begin();
        choice = fmt::format("{} = {}", knob, value);
        other = fmt::format("the scheduler's own choice of {}", valueOfField(byRule, knob));
    }
    constexpr double percent = 100;
    const std::string loss = mainLossOf(ofRule);
    return fmt::format("The cost model chose {}, which it estimates at {:.0f}% less time than {}{}.", choice,
                       percent * (1 - us / ofRule.us), other, loss.empty() ? "" : ", where " + loss);
}

} // namespace

std::optional<ScheduleOptions> findCheaperSchedule(const Context& context, std::span<const Program> programs,
                                                   const ScheduleOptions& options, const SegmentReport& byRule,
                                                   const KernelDemand& demand) {
    if (programs.size() != 1 || std::ranges::count(pricedSchedulers, byRule.scheduler) == 0)
        return std::nullopt;
    const Estimate ofRule = estimateKernel(context.target, demand);
    double usToBeat = ofRule.us - std::max(leastGainShare * ofRule.us, leastGainUs);
    // Most kernels are close to the time of their bytes, which no schedule beats.
    if (usToBeat < launchUs + (demand.loadedBytes + demand.storedBytes) / context.target.bytesPerUs)
        return std::nullopt;

    std::optional<ScheduleOptions> cheapest;
    for (ScheduleOptions& other : alternativesTo(byRule, options)) {
        const std::vector<ScheduledProgram> parts = scheduleKernel(context, {programs.begin(), programs.end()}, other);
        if (!isComparable(parts, other, byRule, context.target))
            continue;
        if (const double us = estimateKernel(context.target, demandOf(context, parts)).us; us < usToBeat) {
            usToBeat = us;
            other.reason = reasonFor(other, us, byRule, ofRule);
            cheapest = std::move(other);
        }
    }
    return cheapest;
}

} // namespace fuselens
