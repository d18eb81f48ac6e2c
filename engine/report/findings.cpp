#include "engine/report/findings.h"

#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// A fusion this close to its floor has nothing worth changing.
constexpr double nearFloorShare = 0.1;
/// A smaller share of the time is within the cost model's error, so it makes no finding.
constexpr double leastGainShare = 0.05;

void findCuts(const FusionReport& fusion, const std::string& compiler, std::vector<Finding>& findings) {
    for (const CutReport& cut : compilationOf(fusion, compiler).cuts)
        findings.push_back(
            {.kind = "cut",
             .text = fmt::format("{} passes through memory. {}", listOps(fusion, cut.values), reasonOfCut(cut)),
             .evidence =
                 fmt::format("{} cross from segment {} to segment {}.", formatBytes(cut.bytes), cut.from, cut.to),
             .gainUs = cut.estimatedUs,
             .line = cut.line,
             .compiler = compiler,
             .segment = cut.to,
             .ops = cut.values,
             .experiment = {Finding::Action::Tune, "Tune the cuts and schedules"}});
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
    return TimeFigure{std::max(time->us - *floor, 0.0), time->isEstimate};
}

std::string titleOfFindingKind(std::string_view kind) {
    const auto* const found = std::ranges::find(findingKinds, kind, &FindingKind::key);
    return std::string(found == findingKinds.end() ? kind : found->title);
}

std::vector<Finding> rankFindings(const FusionReport& fusion, const std::string& compiler) {
    const std::optional<TimeFigure> lost = timeLost(fusion, compiler);
    if (!lost)
        return {};
    std::vector<Finding> findings = compiler == ownCompiler ? fusion.plannedFindings : std::vector<Finding>();
    findCuts(fusion, compiler, findings);
    std::ranges::stable_sort(findings, std::greater<>(), &Finding::gainUs);
    double left = lost->us;
    for (Finding& finding : findings) {
        finding.gainUs = std::clamp(finding.gainUs, 0.0, left);
        left -= finding.gainUs;
    }
    const double least = leastGainShare * timeOfFusion(fusion, compiler)->us;
    std::erase_if(findings, [&](const Finding& finding) { return finding.gainUs <= least; });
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
        left -= finding.gainUs;
    return std::max(left, 0.0);
}

std::string closingSentence(const FusionReport& fusion, const std::vector<Finding>& findings,
                            const std::string& compiler) {
    const std::optional<TimeFigure> lost = timeLost(fusion, compiler);
    if (!lost)
        return "";
    const double time = timeOfFusion(fusion, compiler)->us;
    if (lost->us <= nearFloorShare * (time - lost->us))
        return lost->isEstimate ? "Within 10% of the floor, by the estimate." : "Within 10% of the floor.";
    const double rest = unexplainedUs(fusion, findings, compiler);
    return rest > leastGainShare * time
               ? fmt::format("{}{} above the floor is unexplained.", lost->isEstimate ? "About " : "", formatTime(rest))
               : "";
}

} // namespace fuselens
