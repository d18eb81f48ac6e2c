#include "app/diff/time_comparison.h"

#include "app/diff/significance.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <cmath>

namespace fuselens {
namespace {

/// The same kernels differ by about this share from one allocation to the next, however many samples are taken.
constexpr double minMeasuredChange = 0.02;
/// The cost model cannot be trusted with a smaller share than this.
constexpr double minEstimatedChange = 0.05;

Ink inkOf(TimeComparison::Outcome outcome) {
    using enum TimeComparison::Outcome;
    return outcome == Faster ? Ink::Good : outcome == Slower ? Ink::Bad : Ink::Plain;
}

} // namespace

Span TimeComparison::cell() const {
    if (outcome == Outcome::Unknown)
        return {"not timed", Ink::Faint};
    if (outcome == Outcome::Same)
        return {after->isEstimate ? "~the same" : "within noise"};
    const double ratio = std::max(before->us, after->us) / std::min(before->us, after->us);
    return {fmt::format("{}{} {}", after->isEstimate ? "~" : "", formatMultiple(ratio),
                        outcome == Outcome::Faster ? "faster" : "slower"),
            inkOf(outcome)};
}

Span TimeComparison::sentence() const {
    if (outcome == Outcome::Unknown)
        return {"There is no estimate for this change, so only a GPU can tell whether it is faster.", Ink::Strong};
    // Both lists are in the order of Outcome.
    constexpr std::array measured = {"", "Faster", "No change beyond noise", "Slower"};
    constexpr std::array estimated = {"", "Estimated to be faster", "Estimated to be about as fast",
                                      "Estimated to be slower"};
    return {fmt::format("{0}: {1}{2}, was {1}{3} ({4:+.1f}%).",
                        (after->isEstimate ? estimated : measured).at(static_cast<size_t>(outcome)),
                        after->isEstimate ? "~" : "", formatTime(after->us), formatTime(before->us),
                        (after->us / before->us - 1) * 100),
            outcome == Outcome::Same ? Ink::Strong : inkOf(outcome)};
}

TimeComparison compareTimes(TimeFigure before, TimeFigure after) {
    const double change = after.us / before.us - 1;
    const bool isSame = std::abs(change) < (after.isEstimate ? minEstimatedChange : minMeasuredChange);
    using enum TimeComparison::Outcome;
    return {isSame ? Same : change < 0 ? Faster : Slower, before, after};
}

TimeComparison compareTimes(const FusionReport& before, const FusionReport& after) {
    const bool isMeasured = medianUs(before) && medianUs(after);
    const auto timeOf = [&](const FusionReport& fusion) -> std::optional<TimeFigure> {
        // The cost model knows only the code that it has generated.
        const auto us = isMeasured                           ? medianUs(fusion)
                        : fusion.source.whatIf.edits.empty() ? fusion.cost.estimatedUs
                                                             : std::nullopt;
        return us > 0 ? std::optional(TimeFigure{*us, !isMeasured}) : std::nullopt;
    };
    const std::optional<TimeFigure> old = timeOf(before);
    const std::optional<TimeFigure> now = timeOf(after);
    if (!old || !now)
        return {.before = old, .after = now};
    TimeComparison comparison = compareTimes(*old, *now);
    if (isMeasured && isWithinNoise(before.timings.at(ownCompiler).samplesUs, after.timings.at(ownCompiler).samplesUs))
        comparison.outcome = TimeComparison::Outcome::Same;
    return comparison;
}

} // namespace fuselens
