#include "app/terminal/report_text.h"

#include "engine/report/encoding.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// Kernels listed under a contender, unless everything is wanted.
constexpr size_t mostActivities = 8;

Span verdictSpan(Verdict verdict) {
    return {std::string(nameOf(verdict)), isRight(verdict) ? Ink::Good : Ink::Bad};
}

void printAnswer(Page& page, const FusionReport& fusion) {
    const std::string counts = describeCounts(fusion);
    const size_t comma = counts.find(',');
    page.line(2, {{counts.substr(0, comma), Ink::Strong}, {counts.substr(comma)}});
    if (const std::optional<double> time = medianUs(fusion))
        page.line(2, {{formatTime(*time), Ink::Strong}, {describeStanding(fusion)}});
}

void printCheck(Page& page, const CheckReport& check, const Detail& detail) {
    constexpr size_t mostRightOutputs = 12;
    page.blank();
    page.line(2, {{"check: ", Ink::Strong},
                  verdictSpan(check.verdict),
                  {check.firstBadSegment ? fmt::format(", first in segment {}", *check.firstBadSegment) : ""},
                  {check.ran == "interpreter" ? " (the interpreter ran the segments on the CPU; no kernel ran)"
                                              : " (the kernels against a float64 reference)",
                   Ink::Faint}});
    Table table{"llrrl", {"", "verdict", "relative error", "eager's error", ""}};
    for (const OutputCheck& output : check.outputs)
        if (detail.everything || !isRight(output.verdict) || table.rows.size() < mostRightOutputs)
            table.rows.push_back({{output.label},
                                  verdictSpan(output.verdict),
                                  {fmt::format("{:.2g}", output.error)},
                                  {output.eagerError ? fmt::format("{:.2g}", *output.eagerError) : ""},
                                  {output.detail}});
    table.dropEmptyColumns();
    page.table(4, table);
    if (const size_t rest = check.outputs.size() - table.rows.size(); rest > 0)
        page.line(4, {{fmt::format("… and {} more that are right", rest), Ink::Faint}});
    for (const std::string& note : check.notes)
        page.paragraph(4, note, Ink::Faint);
}

Line timeRow(const Span& label, const std::vector<double>& samples) {
    return {label,
            {formatTime(median(samples)), label.ink},
            {fmt::format("{:.1f}%", spread(samples) * 100), label.ink == Ink::Faint ? Ink::Faint : Ink::Plain}};
}

void addActivities(Table& table, const Timing& timing, size_t most) {
    constexpr int longestName = 48;
    for (size_t i = 0; i < std::min(timing.activities.size(), most); ++i) {
        const ActivityTiming& activity = timing.activities[i];
        const std::string place = activity.segment ? fmt::format("{}: ", *activity.segment) : "";
        if (!activity.samplesUs.empty())
            table.rows.push_back(
                timeRow({"  " + place + clipped(activity.name, longestName), Ink::Faint}, activity.samplesUs));
    }
    if (timing.activities.size() > most)
        table.rows.push_back({{fmt::format("  … and {} more", timing.activities.size() - most), Ink::Faint}});
}

void printTimes(Page& page, const FusionReport& fusion, const Detail& detail) {
    const std::vector<std::string> contenders = timingKeysOf(fusion);
    if (contenders.empty())
        return;
    page.blank();
    page.line(2, {{"kernel time", Ink::Strong},
                  {fmt::format(" (CUPTI, the median of {}; the spread is the interquartile range)",
                               fusion.timings.at(contenders.front()).samplesUs.size()),
                   Ink::Faint}});
    Table table{"lrrrrr", {"", "time", "spread", "× copy", "GB/s", "launches"}};
    for (const std::string& contender : contenders) {
        const Timing& timing = fusion.timings.at(contender);
        const bool isOurs = contender == "fuselens";
        const std::optional<double> multiple = multipleOfFloor(fusion, contender, medianUs(fusion, contender));
        const std::optional<double> bandwidth = fusion.compulsoryBytes / *medianUs(fusion, contender) / 1e3;
        Line row = timeRow({nameOfCompiler(contender) + (contender == "eager" ? " (op by op)" : ""),
                            isOurs ? Ink::Strong : Ink::Plain},
                           timing.samplesUs);
        row.insert(row.end(), {{multiple ? formatMultiple(*multiple) : ""},
                               {bandwidth ? fmt::format("{:.0f}", *bandwidth) : ""},
                               {timing.activities.empty() ? "" : std::to_string(timing.activities.size())}});
        table.rows.push_back(std::move(row));
        if (timing.activities.size() > 1 && (isOurs || detail.everything))
            addActivities(table, timing, detail.everything ? SIZE_MAX : mostActivities);
    }
    page.table(4, table);
}

void printHostTimes(Page& page, const FusionReport& fusion, const Detail& detail) {
    std::vector<std::string> phases;
    for (const auto& [phase, milliseconds] : phasesInOrder(fusion.hostMs))
        phases.push_back(phase + " " + formatTime(milliseconds * 1000));
    std::string text = "host: " + joined(phases, ", ");
    if (const std::optional<CompileReport>& compiles = fusion.compiles)
        text += fmt::format(" ({} compiled, {} cached)", compiles->misses.size(),
                            compiles->memoryHits + compiles->diskHits);
    page.blank();
    page.paragraph(2, text, Ink::Faint);
    if (fusion.compiles && detail.everything)
        for (const CacheMiss& miss : fusion.compiles->misses)
            page.paragraph(4, fmt::format("compiled {}: {}", miss.kernel, miss.reason), Ink::Faint);
    for (const auto& [call, parts] : fusion.callUs) {
        std::vector<std::string> times;
        times.reserve(parts.size());
        for (const auto& [phase, microseconds] : parts)
            times.push_back(phase + " " + formatTime(microseconds));
        page.paragraph(2, fmt::format("host, {}: {}", call, joined(times, ", ")), Ink::Faint);
    }
}

} // namespace

void printFusion(Page& page, const std::string& title, const FusionReport& fusion, const Detail& detail) {
    page.line(0, {{title, Ink::Strong}});
    printAnswer(page, fusion);
    printPlan(page, fusion, detail);
    if (fusion.check)
        printCheck(page, *fusion.check, detail);
    printTimes(page, fusion, detail);
    printHostTimes(page, fusion, detail);
    std::vector<std::string> notes = fusion.source.notes;
    for (const std::string& note : fusion.notes)
        if (std::ranges::find(notes, note) == notes.end())
            notes.push_back(note);
    for (const std::string& note : notes)
        page.paragraph(2, "note: " + note, Ink::Warning);
    printListings(page, fusion, detail);
    page.blank();
}

void printFooter(Page& page, const std::map<std::string, std::string>& environment) {
    page.paragraph(0, provenanceNotice, Ink::Faint);
    page.paragraph(0, describeEnvironment(environment), Ink::Faint);
}

} // namespace fuselens
