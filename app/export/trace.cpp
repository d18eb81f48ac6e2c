#include "app/export/trace.h"

#include "engine/report/json.h"
#include "engine/report/sentences.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace fuselens {
namespace {

struct Slice {
    std::string name;
    double us = 0;
    JsonValue details = JsonValue::object();
};

class Trace {
public:
    void beginProcess(const std::string& name) {
        m_process = ++m_ids;
        m_events.push_back({{"ph", "M"}, {"name", "process_name"}, {"pid", m_process}, {"args", {{"name", name}}}});
    }

    void addTrack(const std::string& name, const std::vector<Slice>& slices) {
        const int track = ++m_ids;
        m_events.push_back(
            {{"ph", "M"}, {"name", "thread_name"}, {"pid", m_process}, {"tid", track}, {"args", {{"name", name}}}});
        double startNs = 0;
        for (const Slice& slice : slices) {
            // Durations are whole nanoseconds, so that no rounding makes one slice overlap the next.
            const double ns = std::isfinite(slice.us) ? std::round(std::max(slice.us, 0.0) * 1e3) : 0;
            m_events.push_back({{"ph", "X"},
                                {"name", slice.name},
                                {"pid", m_process},
                                {"tid", track},
                                {"ts", startNs / 1e3},
                                {"dur", ns / 1e3},
                                {"args", slice.details}});
            startNs += ns;
        }
    }

    const JsonValue& events() const { return m_events; }

private:
    JsonValue m_events = JsonValue::array();
    int m_ids = 0;
    int m_process = 0;
};

Slice sliceOf(const Compilation& compilation, const ActivityTiming& activity) {
    JsonValue details = {{"samples", activity.samplesUs.size()}};
    if (activity.segment) {
        const SegmentReport& segment = compilation.segments[*activity.segment];
        details.update({{"segment", *activity.segment}, {"scheduler", segment.scheduler}});
        if (segment.bytes != notKnown)
            details["segment_bytes"] = segment.bytes;
        const auto kernel = std::ranges::find(segment.kernels, activity.name, &KernelReport::name);
        if (kernel != segment.kernels.end()) {
            for (const auto& [key, extents] : {std::pair("grid", kernel->grid), {"block", kernel->block}})
                if (extents != notKnownDim3)
                    details[key] = formatDim3(extents);
            if (kernel->sharedBytes != notKnown)
                details["shared_bytes"] = kernel->sharedBytes;
        }
    }
    return {activity.name, median(activity.samplesUs), details};
}

} // namespace

std::string traceOf(const Report& report, const std::vector<int>& fusions) {
    Trace trace;
    const std::vector<std::string> keys = fusionKeys(report);
    for (const int index : fusions) {
        const FusionReport& fusion = report.fusions[index];
        trace.beginProcess(keys[index]);
        for (const std::string& timingKey : timingKeysOf(fusion)) {
            std::vector<Slice> slices;
            for (const ActivityTiming& activity : fusion.timings.at(timingKey).activities)
                if (!activity.samplesUs.empty())
                    slices.push_back(sliceOf(compilationOf(fusion, compilerOfTiming(timingKey)), activity));
            trace.addTrack("GPU: " + nameOfCompiler(timingKey), slices);
        }
        std::vector<Slice> phases;
        for (const auto& [phase, ms] : phasesInOrder(fusion.hostMs))
            phases.push_back({phase, ms * 1e3});
        trace.addTrack("host", phases);
    }
    const std::string note = "Durations are measured, but not starts: slices are laid end to end. " +
                             std::string(provenanceOfDocument(hasOtherCompilers(report)));
    return jsonTextOf({{"traceEvents", trace.events()},
                       {"displayTimeUnit", "ns"},
                       {"metadata", {{"script", report.scriptPath}, {"note", note}}}},
                      JsonStyle::OneLine);
}

} // namespace fuselens
