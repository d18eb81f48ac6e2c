#include "engine/report/statistics.h"

#include "engine/platform/error.h"

#include <algorithm>
#include <cmath>

namespace fuselens {

double quantile(std::span<const double> samples, double share) {
    ensure(!samples.empty(), "samples to take a quantile of");
    std::vector<double> sorted(samples.begin(), samples.end());
    std::ranges::sort(sorted);
    const double position = share * static_cast<double>(sorted.size() - 1);
    const auto below = static_cast<size_t>(position);
    const size_t above = std::min(below + 1, sorted.size() - 1);
    return std::lerp(sorted[below], sorted[above], position - static_cast<double>(below));
}

double median(std::span<const double> samples) {
    return quantile(samples, 0.5);
}

double spread(std::span<const double> samples) {
    const double middle = median(samples);
    return middle > 0 ? (quantile(samples, 0.75) - quantile(samples, 0.25)) / middle : 0;
}

double geometricMean(std::span<const double> values) {
    ensure(!values.empty(), "values to take a mean of");
    double logarithms = 0;
    for (const double value : values)
        logarithms += std::log(value);
    return std::exp(logarithms / static_cast<double>(values.size()));
}

std::optional<double> medianUs(const FusionReport& fusion, const std::string& contender) {
    const auto found = fusion.timings.find(contender);
    if (found == fusion.timings.end() || found->second.samplesUs.empty())
        return std::nullopt;
    return median(found->second.samplesUs);
}

std::optional<double> multipleOfCopy(const FusionReport& fusion, const std::string& contender) {
    const std::optional<double> time = medianUs(fusion, contender);
    const std::optional<double> copy = medianUs(fusion, "copy");
    if (!time || !copy || *copy <= 0)
        return std::nullopt;
    return *time / *copy;
}

std::optional<double> gigabytesPerSecond(const FusionReport& fusion, const std::string& contender) {
    const std::optional<double> time = medianUs(fusion, contender);
    if (!time || *time <= 0)
        return std::nullopt;
    return static_cast<double>(fusion.compulsoryBytes) / *time / 1e3;
}

std::optional<double> segmentUs(const FusionReport& fusion, int segment) {
    const auto found = fusion.timings.find("fuselens");
    if (found == fusion.timings.end())
        return std::nullopt;
    std::optional<double> total;
    for (const ActivityTiming& activity : found->second.activities)
        if (activity.segment == segment && !activity.samplesUs.empty())
            total = total.value_or(0) + median(activity.samplesUs);
    return total;
}

std::vector<std::string> contendersOf(const FusionReport& fusion) {
    constexpr std::array<std::string_view, 4> order = {"fuselens", "copy", "eager", "torch_compile"};
    std::vector<std::string> contenders;
    for (const auto& [contender, timing] : fusion.timings)
        if (!timing.samplesUs.empty())
            contenders.push_back(contender);
    std::ranges::stable_sort(contenders, {}, [&](const std::string& name) { return std::ranges::find(order, name); });
    return contenders;
}

std::vector<std::pair<std::string, double>> hostPhasesInOrder(const FusionReport& fusion) {
    constexpr std::array<std::string_view, 7> order = {"read",     "import",  "passes", "segment",
                                                       "schedule", "codegen", "compile"};
    std::vector<std::pair<std::string, double>> phases(fusion.hostMs.begin(), fusion.hostMs.end());
    std::ranges::stable_sort(phases, {}, [&](const auto& phase) { return std::ranges::find(order, phase.first); });
    return phases;
}

bool isPlanned(const FusionReport& fusion) {
    return !fusion.ops.empty() || !fusion.segments.empty() || fusion.hostMs.contains("segment");
}

int64_t bytesAcrossCuts(const FusionReport& fusion) {
    int64_t bytes = 0;
    for (const CutReport& cut : fusion.cuts)
        bytes += cut.bytes;
    return bytes;
}

} // namespace fuselens
