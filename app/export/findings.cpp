#include "app/export/findings.h"

#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

std::vector<Span> headlinesOf(const FusionReport& fusion) {
    std::vector<Span> lines = {{describeCounts(fusion) + ".", Ink::Strong}};
    if (const std::optional<CheckReport>& check = fusion.check)
        lines.push_back(
            {fmt::format("The verdict is {}{}, from {}.", nameOf(check->verdict),
                         check->firstBadSegment ? fmt::format(", first in segment {}", *check->firstBadSegment) : "",
                         check->ran == "interpreter" ? "the interpreter on the CPU; no kernel ran"
                                                     : "the kernels against a float64 reference"),
             isRight(check->verdict) ? Ink::Good : Ink::Bad});
    if (const std::optional<double> time = medianUs(fusion))
        lines.push_back({fmt::format("It takes {}{}.", formatTime(*time), describeStanding(fusion)), Ink::Strong});
    else
        lines.push_back({fusion.check ? "It was not timed." : "It was neither checked nor timed.", Ink::Faint});
    std::vector<std::string> notes = fusion.source.notes;
    notes.insert(notes.end(), fusion.notes.begin(), fusion.notes.end());
    if (fusion.check)
        notes.insert(notes.end(), fusion.check->notes.begin(), fusion.check->notes.end());
    for (auto note = notes.begin(); note != notes.end(); ++note)
        if (std::find(notes.begin(), note, *note) == note)
            lines.push_back({"Note: " + *note, Ink::Warning});
    return lines;
}

TitledTable timesOf(const FusionReport& fusion) {
    Table table{"lrrrrr", {"Contender", "Time", "Spread", "× copy", "GB/s", "Launches"}};
    for (const std::string& contender : timingKeysOf(fusion)) {
        const Timing& timing = fusion.timings.at(contender);
        const std::optional<double> multiple = multipleOfFloor(fusion, contender, medianUs(fusion, contender));
        const std::optional<double> bandwidth = fusion.compulsoryBytes / *medianUs(fusion, contender) / 1e3;
        table.rows.push_back({{nameOfCompiler(contender), contender == "fuselens" ? Ink::Strong : Ink::Plain},
                              {formatTime(median(timing.samplesUs))},
                              {fmt::format("{:.1f}%", 100 * spread(timing.samplesUs))},
                              {multiple ? formatMultiple(*multiple) : ""},
                              {bandwidth ? fmt::format("{:.0f}", *bandwidth) : ""},
                              {timing.activities.empty() ? "" : std::to_string(timing.activities.size())}});
    }
    return {"Kernel time", table, "Medians from CUPTI, with L2 flushed. The spread is the interquartile range."};
}

TitledTable segmentsOf(const FusionReport& fusion) {
    Table table{"rlrrrl", {"Segment", "Scheduler", "Ops", "Moves", "Time", "Why"}};
    for (int number = 0; number < std::ssize(fusion.segments); ++number) {
        const SegmentReport& segment = fusion.segments[number];
        const std::optional<double> us = segmentUs(fusion, number);
        table.rows.push_back({{std::to_string(number)},
                              {segment.scheduler},
                              {std::to_string(segment.ops.size())},
                              {formatBytes(segment.bytes)},
                              {us ? formatTime(*us) : ""},
                              {segment.libraryCall.empty() ? segment.why : segment.why + " " + segment.libraryCall}});
    }
    return {"Segments", table};
}

TitledTable kernelsOf(const FusionReport& fusion) {
    Table table{"rlrrrrrr", {"Segment", "Kernel", "Grid", "Block", "Shared", "Registers", "Spills", "Occupancy"}};
    for (size_t number = 0; number < fusion.segments.size(); ++number)
        for (const KernelReport& kernel : fusion.segments[number].kernels)
            table.rows.push_back({{std::to_string(number)},
                                  {kernel.name},
                                  {formatDim3(kernel.grid) +
                                   (kernel.cluster > 1 ? fmt::format(", in clusters of {}", kernel.cluster) : "")},
                                  {formatDim3(kernel.block)},
                                  {formatBytes(kernel.sharedBytes)},
                                  {kernel.registers ? std::to_string(*kernel.registers) : ""},
                                  {kernel.spillBytes ? formatBytes(*kernel.spillBytes) : "",
                                   kernel.spillBytes > 0 ? Ink::Warning : Ink::Plain},
                                  {kernel.occupancy ? fmt::format("{:.0f}%", 100 * *kernel.occupancy) : ""}});
    return {"Kernels", table};
}

TitledTable cutsOf(const FusionReport& fusion) {
    Table table{"rrrrl", {"Cut", "Line", "Across", "Estimated cost", "Reason"}};
    for (const CutReport& cut : fusion.cuts)
        table.rows.push_back({{fmt::format("{} → {}", cut.from, cut.to)},
                              {cut.line > 0 ? std::to_string(cut.line) : ""},
                              {formatBytes(cut.bytes)},
                              {formatTime(cut.estimatedUs)},
                              {cut.reason}});
    return {"Cuts", table};
}

TitledTable verdictsOf(const FusionReport& fusion) {
    Table table{"llrrl", {"Result", "Verdict", "Relative error", "Eager's error", "Detail"}};
    std::vector<OutputCheck> outputs = fusion.check ? fusion.check->outputs : std::vector<OutputCheck>();
    // A table that is cut short must keep the bad ones.
    std::ranges::stable_partition(outputs, [](const OutputCheck& output) { return !isRight(output.verdict); });
    for (const OutputCheck& output : outputs)
        table.rows.push_back({{output.label},
                              {std::string(nameOf(output.verdict)), isRight(output.verdict) ? Ink::Good : Ink::Bad},
                              {fmt::format("{:.2g}", output.error)},
                              {output.eagerError ? fmt::format("{:.2g}", *output.eagerError) : ""},
                              {output.detail}});
    return {"Check", table};
}

TitledTable hostOf(const FusionReport& fusion) {
    Table table{"", {}, {Line()}};
    for (const auto& [phase, ms] : phasesInOrder(fusion.hostMs)) {
        table.alignment += 'r';
        table.header.push_back(phase);
        table.rows[0].push_back({formatTime(ms * 1e3)});
    }
    return {"Host time", table, "Measured once."};
}

} // namespace

Findings findingsOf(const FusionReport& fusion) {
    Findings findings{
        headlinesOf(fusion),
        {timesOf(fusion), segmentsOf(fusion), cutsOf(fusion), kernelsOf(fusion), verdictsOf(fusion), hostOf(fusion)}};
    for (TitledTable& titled : findings.tables)
        titled.table.dropEmptyColumns();
    std::erase_if(findings.tables, [](const TitledTable& titled) { return titled.table.header.empty(); });
    return findings;
}

std::string provenanceOf(const Report& report) {
    return fmt::format("Recorded {}: {}. {}", report.createdAt, describeEnvironment(report.environment),
                       provenanceNotice);
}

} // namespace fuselens
