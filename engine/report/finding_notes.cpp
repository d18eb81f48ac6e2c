#include "engine/report/finding_notes.h"

#include "engine/report/cells.h"
#include "engine/report/experiment_text.h"
#include "engine/report/launch_counts.h"
#include "engine/report/memory_profile.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

namespace fuselens {
namespace {

/// A faster compiler is named, since "another" misleads under the heading of any compiler but Fuselens.
std::string titleOfFinding(const Finding& finding) {
    const size_t endOfName = finding.text.find(" takes ");
    if (finding.kind == "other_compiler" && endOfName != std::string::npos)
        return finding.text.substr(0, endOfName) + " is faster";
    return titleOfFindingKind(finding.kind);
}

void addLinesOf(std::vector<Span>& lines, const FindingNote& note) {
    lines.push_back({fmt::format("{}, {}{}", note.title, note.gain, note.place.empty() ? "" : " (" + note.place + ")"),
                     Ink::Strong});
    lines.push_back({note.finding.text + (note.finding.evidence.empty() ? "" : " " + note.finding.evidence)});
    lines.push_back({note.advice + (note.command.empty() ? "" : " Try it: " + note.command), Ink::Accent});
}

/// A what-if's own Report is not the FILE that its choices would apply to, so it gets no command.
std::string commandOf(const Overview& overview, const OverviewRow& row, const Finding::Experiment& experiment) {
    if (row.fusion < 0)
        return "";
    const Case& source = overview.fusionOf(row).source;
    const bool tunes = experiment.action == Finding::Action::Tune;
    if (!source.whatIf.empty() || (!tunes && experiment.whatIf.empty()))
        return "";
    const std::string arguments = argumentsOfRow(overview, row);
    return tunes ? "fuselens tune " + arguments : whatIfCommand(arguments, source.definition, experiment.whatIf);
}

using FindingOnRow = std::pair<int, const Finding*>;

/// A finding that spans a step's calls stands on one row, but belongs to each that has a share in its gain.
void addSharedFindings(const Overview& overview, const OverviewRow& top, std::vector<FindingOnRow>& found) {
    if (top.kind == OverviewRow::Kind::Segment)
        return;
    for (const auto& [kind, us] : top.gainsUs) {
        const auto isOfKind = [&wanted = kind](const FindingOnRow& each) { return each.second->kind == wanted; };
        if (us <= 0 || std::ranges::any_of(found, isOfKind))
            continue;
        std::optional<FindingOnRow> largest;
        for (int row = 0; row < std::ssize(overview.rows); ++row)
            for (const Finding& finding : overview.rows[row].findings)
                if (overview.rows[row].script == top.script && finding.kind == kind &&
                    finding.experiment.action == Finding::Action::Advice &&
                    (!largest || finding.gainUs > largest->second->gainUs))
                    largest = {row, &finding};
        if (largest)
            found.push_back(*largest);
    }
}

} // namespace

FindingNote noteOf(const Finding& finding) {
    const std::string change = inMidSentence(finding.experiment.title);
    const std::string actor = finding.actor == Finding::Actor::ModelAuthor ? "the model's author" : "the compiler";
    // Tuning leaves such a cut in place, so it can win back only a part of what the cut costs.
    const bool isBound = finding.kind == "cut" && finding.experiment.action == Finding::Action::Tune;
    return {.finding = finding,
            .title = titleOfFinding(finding),
            .gain = (isBound ? "up to " : "") + timeCell(TimeFigure{finding.gainUs, !finding.isMeasured}).text,
            .place = finding.line > 0 ? fmt::format("line {}", finding.line) : "",
            .advice = fmt::format("For {}{}{}.", actor, change.empty() ? "" : ": ", change)};
}

std::string argumentsOfRow(const Overview& overview, const OverviewRow& row) {
    const ScriptReport& script = overview.scripts[row.script];
    return argumentsOfFusion(*script.report, row.fusion, script.isNarrowed, script.file);
}

std::vector<FindingNote> topFindings(const Overview& overview, int top, size_t maxFindings) {
    std::vector<FindingOnRow> found;
    for (const int row : overview.rowsUnder(top))
        for (const Finding& finding : overview.rows[row].findings)
            if (finding.gainUs > 0)
                found.emplace_back(row, &finding);
    addSharedFindings(overview, overview.rows[top], found);
    std::ranges::stable_sort(found, std::greater<>(), [](const auto& each) { return each.second->gainUs; });
    found.resize(std::min(found.size(), maxFindings));
    std::vector<FindingNote> notes;
    for (const auto& [row, finding] : found) {
        FindingNote& note = notes.emplace_back(noteOf(*finding));
        note.row = row;
        note.command = commandOf(overview, overview.rows[row], finding->experiment);
        std::vector<std::string> places = {pathOfRow(overview, row, overview.isWithin(row, top) ? top : 0), note.place,
                                           overview.rows[row].calls > 1 ? formatCount(overview.rows[row].calls, "call")
                                                                        : ""};
        std::erase(places, "");
        note.place = joined(places, ", ");
    }
    return notes;
}

std::string closingOfRow(const Overview& overview, int index) {
    constexpr double nearFloor = 0.1;
    constexpr double negligible = 0.05; // A smaller share of the time is within the error of the estimates.
    const OverviewRow& row = overview.rows[index];
    if (!row.closing.empty())
        return row.calls > 1 && row.unexplainedUs > 0 ? "In each call: " + inMidSentence(row.closing) : row.closing;
    if (!row.lostUs || !row.floorUs)
        return "";
    if (*row.lostUs <= nearFloor * *row.floorUs)
        return row.isEstimate ? "Within 10% of the floor, by the estimate." : "Within 10% of the floor.";
    if (row.unexplainedUs <= negligible * row.timeUs.value_or(0))
        return "";
    return fmt::format("{} above the floor is unexplained.",
                       timeCell(TimeFigure{row.unexplainedUs, row.isEstimate}).text);
}

std::vector<Span> leadingFindings(const Overview& overview) {
    std::vector<Span> lines;
    for (const FindingNote& note : topFindings(overview, 0, maxLeadingFindings))
        addLinesOf(lines, note);
    lines.push_back({closingOfRow(overview, 0)});
    if (overview.rows.front().kind == OverviewRow::Kind::Step) {
        lines.push_back({describePeakMemory(overview, memoryProfileOf(overview, 0))});
        lines.push_back({compareLaunchesOfStep(overview.reportOf(overview.rows.front()))});
    }
    std::erase_if(lines, [](const Span& line) { return line.text.empty(); });
    return lines;
}

std::vector<Span> findingLines(const FusionReport& fusion, const std::string& compiler) {
    std::vector<Span> lines;
    const std::vector<Finding> findings = rankFindings(fusion, compiler);
    for (size_t i = 0; i < std::min(findings.size(), maxLeadingFindings); ++i)
        addLinesOf(lines, noteOf(findings[i]));
    return lines;
}

Table findingTotals(const Overview& overview, int top) {
    struct Total {
        std::string kind;
        double gainUs = 0;
        bool isEstimate = false;
        std::set<std::tuple<int, int, int, int>> places; ///< Fusions, and variants of ops that are left to PyTorch.
    };
    std::map<std::string, Total> byKind;
    for (const int index : overview.rows[top].isGroup() ? overview.rowsUnder(top) : std::vector<int>()) {
        const OverviewRow& row = overview.rows[index];
        if (row.isGroup() || row.kind == OverviewRow::Kind::Segment)
            continue;
        for (const auto& [kind, us] : row.gainsUs) {
            const auto isMeasured = [&key = kind](const Finding& each) { return each.kind == key && each.isMeasured; };
            Total& total = byKind.try_emplace(kind, Total{kind}).first->second;
            total.gainUs += us;
            total.isEstimate = total.isEstimate || std::ranges::none_of(row.findings, isMeasured);
            if (us > 0)
                total.places.emplace(row.script, row.fusion, row.left, row.variant);
        }
    }
    std::vector<Total> totals;
    for (const auto& [kind, total] : byKind)
        if (total.gainUs > 0)
            totals.push_back(total);
    std::ranges::stable_sort(totals, std::greater<>(), &Total::gainUs);
    using Row = const Total&;
    return tabulate<Total>(
        "Findings by kind", totals,
        {{{"Kind"}, [](Row total) { return Span{titleOfFindingKind(total.kind)}; }},
         {{"Places", Holds::Figures}, [](Row total) { return numberCell(std::ssize(total.places)); }},
         {{"Gain", Holds::Figures}, [](Row total) { return timeCell(TimeFigure{total.gainUs, total.isEstimate}); }}});
}

} // namespace fuselens
