#include "engine/report/launch_counts.h"

#include "engine/report/wording.h"

#include <fmt/core.h>

namespace fuselens {

void LaunchCount::add(const LaunchCount& part, int64_t calls) {
    count += part.count * calls;
    isLowerBound = isLowerBound || part.isLowerBound;
}

std::string LaunchCount::text() const {
    return fmt::format("{}{}", isLowerBound ? "at least " : "", count);
}

LaunchCount launchesOfFusion(const FusionReport& fusion, const std::string& compiler) {
    const Compilation& compilation = compilationOf(fusion, compiler);
    if (compilation.launches >= 0 && (compiler != ownCompiler || isPlanned(fusion)))
        return {compilation.launches};
    LaunchCount launches{.isLowerBound = true};
    for (const SegmentReport& segment : compilation.segments)
        launches.count += std::ssize(segment.kernels) + (segment.libraryCall.empty() ? 0 : 1);
    return launches;
}

std::map<std::string, LaunchCount> launchesOfStep(const Report& report) {
    std::map<std::string, LaunchCount> totals;
    for (const FusionReport& fusion : report.fusions)
        if (!isOnlyDump(fusion))
            for (const std::string& compiler : compilersOf(fusion))
                totals.try_emplace(compiler);
    for (auto& [compiler, total] : totals)
        for (const FusionReport& fusion : report.fusions)
            if (!isOnlyDump(fusion))
                total.add(launchesOfFusion(fusion, compiler), fusion.source.role.calls.value_or(1));
    return totals;
}

std::string compareLaunchesOfStep(const Report& report) {
    const std::map<std::string, LaunchCount> totals = launchesOfStep(report);
    if (totals.size() == totals.count(ownCompiler))
        return "";
    std::vector<std::string> parts;
    parts.reserve(totals.size());
    for (const auto& [compiler, total] : totals)
        parts.push_back(fmt::format("{} by {}", total.text(), labelOfCompiler(compiler)));
    return fmt::format("Launches in the step's fusions: {}. Each fusion counts alone, and the ops that are left to "
                       "PyTorch do not count.",
                       joined(parts, ", "));
}

} // namespace fuselens
