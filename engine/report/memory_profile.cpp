#include "engine/report/memory_profile.h"

#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

MemoryProfile profileOfStep(const Overview& overview, int script) {
    const ModelReport& model = *overview.scripts[script].report->model;
    MemoryProfile profile = {.isRecorded = model.recordedUs.has_value()};
    for (size_t index = 0; index < model.calls.size(); ++index) {
        const StepCall& call = model.calls[index];
        const int row = overview.rowsOfCalls.at(script)[index];
        const OverviewRow& owner = overview.rows[row];
        const double meanUs = owner.calls > 0 ? owner.timeUs.value_or(0) / static_cast<double>(owner.calls) : 0;
        profile.spans.push_back({call.kernelUs.value_or(meanUs) + call.idleUs.value_or(0), call.liveBytes, row});
    }
    return profile;
}

MemoryProfile profileOfFusion(const Overview& overview, int row) {
    const FusionReport& fusion = overview.fusionOf(overview.rows[row]);
    const int count = static_cast<int>(fusion.segments.size());
    std::map<int, std::pair<int, int>> lives; // By op: the first segment that needs its memory, and the last.
    for (int segment = 0; segment < count; ++segment) {
        for (const int op : fusion.segments[segment].writes)
            lives.try_emplace(op, segment, segment);
        for (const int op : fusion.segments[segment].reads) {
            int& last = lives.try_emplace(op, 0, count - 1).first->second.second;
            last = std::max(last, segment);
        }
    }
    for (const OutputReport& output : fusion.outputs)
        if (const auto life = lives.find(output.op); life != lives.end())
            life->second.second = count - 1;
    std::vector<double> changes(count + 1);
    for (const auto& [op, life] : lives) {
        const auto bytes = static_cast<double>(bytesOfOps(fusion, {op}));
        changes[life.first] += bytes;
        changes[life.second + 1] -= bytes;
    }
    MemoryProfile profile;
    double live = 0;
    for (int segment = 0; segment < count; ++segment) {
        live += changes[segment];
        profile.spans.push_back(
            {timeOfSegment(fusion, segment).value_or(TimeFigure()).us, wholeBytes(live), row, segment});
    }
    return profile;
}

} // namespace

MemoryProfile memoryProfileOf(const Overview& overview, int row) {
    const OverviewRow& chosen = overview.rows[row];
    MemoryProfile profile;
    if (overview.rowsOfCalls.contains(chosen.script))
        profile = profileOfStep(overview, chosen.script);
    else if (chosen.kind == OverviewRow::Kind::Fusion)
        profile = profileOfFusion(overview, row);
    profile.hasTimes = std::ranges::any_of(profile.spans, [](const MemorySpan& span) { return span.lengthUs > 0; });
    if (!profile.hasTimes)
        for (MemorySpan& span : profile.spans)
            span.lengthUs = 1;
    return profile;
}

std::string describePeakMemory(const Overview& overview, const MemoryProfile& profile) {
    const auto peak = std::ranges::max_element(profile.spans, {}, &MemorySpan::bytes);
    if (peak == profile.spans.end() || peak->bytes <= 0)
        return "";
    const std::string place =
        peak->segment >= 0 ? fmt::format("segment {}", peak->segment) : pathOfRow(overview, peak->row, 0);
    return fmt::format("Peak memory is {}{}, in {}.", profile.isRecorded ? "" : "~", formatBytes(peak->bytes), place);
}

} // namespace fuselens
