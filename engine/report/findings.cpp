#include "engine/report/findings.h"

#include "engine/report/finding_rules.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace fuselens {
namespace {

/// A fusion this close to its floor has nothing worth changing.
constexpr double nearFloorShare = 0.1;
/// A gain below this is within the noise of a measurement.
constexpr double leastGainUs = 1;

/// Another compiler's lead has the same causes as the other findings, so it is no part of their sum.
bool overlapsOthers(const Finding& finding) {
    return finding.kind == "other_compiler";
}

/// Shares the kernels' lost time out, the largest gain first. A finding that would keep less than half of its gain
/// is about time that a larger one has explained already, and keeps none.
void limitToTimeLost(std::vector<Finding>& findings, double lostUs) {
    double leftUs = lostUs;
    for (Finding& finding : findings) {
        if (finding.kind == "host_bound")
            continue;
        if (overlapsOthers(finding)) {
            finding.gainUs = std::min(finding.gainUs, lostUs);
            continue;
        }
        const bool isExplained = leftUs < lostUs && 2 * leftUs < finding.gainUs;
        finding.gainUs = isExplained ? 0 : std::clamp(finding.gainUs, 0.0, leftUs);
        leftUs -= finding.gainUs;
    }
}

/// Says which part of the estimate most likely holds the time that no finding explains.
std::string likelyCause(const FusionReport& fusion, const std::vector<Finding>& findings, double restUs) {
    const std::map<std::string, double>& parts = fusion.cost.estimateParts;
    const auto partUs = [&](const char* part) { return parts.contains(part) ? parts.at(part) : 0; };
    const auto gainUs = [&](std::initializer_list<std::string_view> kinds) {
        double us = 0;
        for (const Finding& finding : findings)
            us += std::ranges::count(kinds, finding.kind) > 0 ? finding.gainUs : 0;
        return us;
    };
    const double beyondCopyUs = partUs("memory") + partUs("launch") - fusion.cost.floorUs.value_or(0) -
                                gainUs({"cut", "stored_twice", "stored_scores"});
    const std::array<std::pair<double, const char*>, 6> causes = {{
        {partUs("instructions"), "issuing instructions, and traffic in L1 and shared memory"},
        {partUs("products") - gainUs({"no_tensor_cores"}), "matrix products that run below the peak rate"},
        {partUs("latency") + partUs("idle") - gainUs({"idle_sms"}),
         "latency, which too few blocks are resident to hide"},
        {partUs("rereading"), "reading rows a second time"},
        {partUs("uncoalesced") - gainUs({"uncoalesced", "mixed_layouts", "transposed_temporary"}),
         "partly used sectors"},
        {beyondCopyUs, fusion.launches > 1 ? "the further launches, and the tensors that pass between them"
                                           : "loading more than it stores, since only stores can wait in L2"},
    }};
    const auto& [us, cause] = *std::ranges::max_element(causes, {}, &std::pair<double, const char*>::first);
    constexpr double leastShareOfRest = 0.3;
    return us < leastShareOfRest * restUs ? "" : fmt::format(" By the cost model, the largest part is {}.", cause);
}

} // namespace

std::optional<TimeFigure> timeOfFusion(const FusionReport& fusion, const std::string& compiler) {
    if (const auto measured = medianUs(fusion, timingKeyOf(compiler)))
        return TimeFigure{*measured};
    if (compiler == ownCompiler && fusion.cost.estimatedUs)
        return TimeFigure{*fusion.cost.estimatedUs, true};
    return std::nullopt;
}

std::optional<TimeFigure> timeOfSegment(const FusionReport& fusion, int segment, const std::string& compiler) {
    if (const auto measured = segmentUs(fusion, segment, compiler))
        return TimeFigure{*measured};
    if (const auto estimated = compilationOf(fusion, compiler).segments.at(segment).cost.estimatedUs)
        return TimeFigure{*estimated, true};
    return std::nullopt;
}

std::optional<TimeFigure> timeLost(const FusionReport& fusion, const std::string& compiler) {
    const std::optional<TimeFigure> time = timeOfFusion(fusion, compiler);
    const std::optional<double> floor = floorUs(fusion);
    if (!time || !floor || !wasTimedHere(fusion, timingKeyOf(compiler)))
        return std::nullopt;
    return TimeFigure{std::max(time->us - *floor, 0.0) + hostExcessUs(fusion, compiler).value_or(0), time->isEstimate};
}

std::string titleOfFindingKind(std::string_view kind) {
    const auto* const found = std::ranges::find(findingKinds, kind, &FindingKind::key);
    return std::string(found == findingKinds.end() ? kind : found->title);
}

std::vector<Finding> rankFindings(const FusionReport& fusion, const std::string& compiler) {
    std::vector<Finding> findings = findingsFromReport(fusion, compiler);
    if (compiler == ownCompiler)
        findings.insert(findings.end(), fusion.plannedFindings.begin(), fusion.plannedFindings.end());
    std::erase_if(findings, [](const Finding& finding) { return !std::isfinite(finding.gainUs); });
    std::ranges::stable_sort(findings, std::greater<>(), &Finding::gainUs);
    const std::optional<TimeFigure> time = timeOfFusion(fusion, compiler);
    if (const std::optional<TimeFigure> lost = timeLost(fusion, compiler)) {
        const double lostUs = lost->us - hostExcessUs(fusion, compiler).value_or(0);
        // So near the floor, an estimated gain is no larger than the cost model's own error.
        if (lostUs <= nearFloorShare * (time->us - lostUs))
            std::erase_if(findings, [](const Finding& finding) { return !finding.isMeasured; });
        limitToTimeLost(findings, lostUs);
    }
    const double leastUs = std::max(leastGainShare * (time ? time->us : floorUs(fusion).value_or(0)), leastGainUs);
    std::erase_if(findings, [&](const Finding& finding) { return finding.gainUs < leastUs; });
    std::ranges::stable_sort(findings, std::greater<>(), &Finding::gainUs);
    return findings;
}

std::vector<Finding> rankAllFindings(const FusionReport& fusion) {
    std::vector<Finding> all;
    for (const std::string& compiler : compilersOf(fusion))
        std::ranges::move(rankFindings(fusion, compiler), std::back_inserter(all));
    return all;
}

double unexplainedUs(const FusionReport& fusion, const std::vector<Finding>& findings, const std::string& compiler) {
    double left = timeLost(fusion, compiler).value_or(TimeFigure()).us;
    for (const Finding& finding : findings)
        left -= overlapsOthers(finding) ? 0 : finding.gainUs;
    return std::max(left, 0.0);
}

std::string closingSentence(const FusionReport& fusion, const std::vector<Finding>& findings,
                            const std::string& compiler) {
    const std::optional<TimeFigure> lost = timeLost(fusion, compiler);
    if (!lost)
        return "";
    const double time = timeOfFusion(fusion, compiler)->us;
    if (findings.empty() && lost->us <= nearFloorShare * (time - lost->us))
        return lost->isEstimate ? "Within 10% of the floor, by the estimate." : "Within 10% of the floor.";
    const double rest = unexplainedUs(fusion, findings, compiler);
    if (rest < leastGainShare * time)
        return "";
    return fmt::format("{}{} above the floor is unexplained.{}", lost->isEstimate ? "About " : "", formatTime(rest),
                       compiler == ownCompiler ? likelyCause(fusion, findings, rest) : "");
}

} // namespace fuselens
