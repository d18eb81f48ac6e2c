#include "app/export/trace.h"

#include "engine/report/json.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <cmath>

namespace fuselens {
namespace {

struct Slice {
    std::string name;
    double us = 0;
    std::string details = "{}";
};

class Trace {
public:
    void beginProcess(const std::string& name) {
        m_process = ++m_ids;
        m_events.push_back(fmt::format(R"({{"ph": "M", "name": "process_name", "pid": {}, "args": {{"name": {}}}}})",
                                       m_process, jsonString(name)));
    }

    void addTrack(const std::string& name, const std::vector<Slice>& slices) {
        const std::string place = fmt::format(R"("pid": {}, "tid": {})", m_process, ++m_ids);
        m_events.push_back(fmt::format(R"({{"ph": "M", "name": "thread_name", {}, "args": {{"name": {}}}}})", place,
                                       jsonString(name)));
        // Whole nanoseconds, so that no rounding makes one slice overlap the next.
        const auto nanoseconds = [](const Slice& slice) {
            return std::isfinite(slice.us) ? std::round(std::max(slice.us, 0.0) * 1e3) : 0;
        };
        double start = 0;
        for (const Slice& slice : slices) {
            m_events.push_back(fmt::format(R"({{"ph": "X", "name": {}, {}, "ts": {:.3f}, "dur": {:.3f}, "args": {}}})",
                                           jsonString(slice.name), place, start / 1e3, nanoseconds(slice) / 1e3,
                                           slice.details));
            start += nanoseconds(slice);
        }
    }

    const std::vector<std::string>& events() const { return m_events; }

private:
    std::vector<std::string> m_events;
    int m_ids = 0;
    int m_process = 0;
};

Slice sliceOf(const FusionReport& fusion, const ActivityTiming& activity) {
    std::string details = fmt::format(R"("samples": {})", activity.samplesUs.size());
    if (activity.segment) {
        const SegmentReport& segment = fusion.segments[*activity.segment];
        details += fmt::format(R"(, "segment": {}, "scheduler": {}, "segment_bytes": {})", *activity.segment,
                               jsonString(segment.scheduler), segment.bytes);
        for (const KernelReport& kernel : segment.kernels)
            if (kernel.name == activity.name)
                details += fmt::format(R"(, "grid": "{}", "block": "{}", "shared_bytes": {})", formatDim3(kernel.grid),
                                       formatDim3(kernel.block), kernel.sharedBytes);
    }
    return {activity.name, median(activity.samplesUs), "{" + details + "}"};
}

} // namespace

std::string traceOf(const Report& report, const std::vector<int>& fusions) {
    Trace trace;
    const std::vector<std::string> keys = fusionKeys(report);
    for (const int index : fusions) {
        const FusionReport& fusion = report.fusions[index];
        trace.beginProcess(keys[index]);
        for (const std::string& contender : contendersOf(fusion)) {
            std::vector<Slice> slices;
            for (const ActivityTiming& activity : fusion.timings.at(contender).activities)
                if (!activity.samplesUs.empty())
                    slices.push_back(sliceOf(fusion, activity));
            trace.addTrack("GPU: " + labelOfContender(contender), slices);
        }
        std::vector<Slice> phases;
        for (const auto& [phase, ms] : hostPhasesInOrder(fusion))
            phases.push_back({phase, ms * 1e3});
        trace.addTrack("host", phases);
    }
    return fmt::format("{{\"traceEvents\": [\n{}\n],\n\"displayTimeUnit\": \"ns\",\n\"metadata\": {{\"script\": {}, "
                       "\"note\": {}}}}}\n",
                       joined(trace.events(), ",\n"), jsonString(report.scriptPath),
                       jsonString("Durations are measured, but not starts: slices are laid end to end. " +
                                  std::string(provenanceNotice)));
}

} // namespace fuselens
