#include "app/window/document.h"

#include "app/job/report_files.h"

#include <algorithm>
#include <unordered_map>

namespace fuselens {
namespace {

/// Counts the stages that a Report's fusions have passed.
size_t progressOf(const Report& report) {
    size_t stages = 0;
    for (const FusionReport& fusion : report.fusions) {
        const bool compiled = std::ranges::any_of(fusion.segments, [](const SegmentReport& segment) {
            return !segment.kernels.empty() && segment.kernels.front().registers;
        });
        stages +=
            size_t{!fusion.ops.empty()} + size_t{compiled} + size_t{fusion.check.has_value()} + fusion.timings.size();
    }
    return stages;
}

} // namespace

const JobFailure* Document::failureOf(int index) const {
    auto found = std::ranges::find(failures, std::optional(index), &JobFailure::fusion);
    if (found == failures.end())
        found = std::ranges::find(failures, std::optional<int>(), &JobFailure::fusion);
    return found == failures.end() ? nullptr : &*found;
}

std::vector<ScriptReport> scriptsOf(const std::vector<const Document*>& group) {
    std::vector<ScriptReport> scripts;
    scripts.reserve(group.size());
    for (const Document* document : group) {
        // A record is named for the script that it was made from, and not for the file that holds it.
        const std::string recorded = std::filesystem::path(document->report->scriptPath).filename();
        const bool isLoneRecord = document->source == Document::Source::ReportFile && group.size() == 1;
        scripts.push_back({isLoneRecord && !recorded.empty() ? recorded : document->title.toStdString(),
                           document->report, failuresToShow(*document->report, document->failures),
                           document->isWaiting});
    }
    return scripts;
}

QString messageOf(const Document& document, const JobFailure& failure) {
    return QString::fromStdString(describe(failure, document.title.toStdString()));
}

bool losesNothing(const Report& unfinished, const Report& shown) {
    // What was known of a script before it was edited gives way to the first thing known after.
    const size_t needed =
        unfinished.scriptText == shown.scriptText ? progressOf(shown) : std::min<size_t>(progressOf(shown), 1);
    return progressOf(unfinished) >= needed;
}

Report withListings(Report report, const Report& listed) {
    std::unordered_map<std::string_view, const KernelReport*> bySource;
    for (const FusionReport& fusion : listed.fusions)
        for (const SegmentReport& segment : fusion.segments)
            for (const KernelReport& kernel : segment.kernels)
                bySource.emplace(kernel.source, &kernel);
    for (FusionReport& fusion : report.fusions)
        for (SegmentReport& segment : fusion.segments)
            for (KernelReport& kernel : segment.kernels)
                if (const auto found = bySource.find(kernel.source); found != bySource.end()) {
                    kernel.ptx = found->second->ptx;
                    kernel.sass = found->second->sass;
                }
    return report;
}

} // namespace fuselens
