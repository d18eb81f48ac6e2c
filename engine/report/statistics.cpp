#include "engine/report/statistics.h"

#include "engine/platform/error.h"
#include "engine/report/kernel_names.h"
#include "engine/report/stored_twice.h"
#include "engine/report/wording.h"

#include <algorithm>
#include <cmath>
#include <numeric>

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

std::optional<double> medianUs(const FusionReport& fusion, const std::string& timingKey) {
    const auto found = fusion.timings.find(timingKey);
    if (found == fusion.timings.end() || found->second.samplesUs.empty())
        return std::nullopt;
    return median(found->second.samplesUs);
}

std::optional<double> floorUs(const FusionReport& fusion) {
    if (fusion.cost.floorUs)
        return fusion.cost.floorUs;
    const std::optional<double> copy = medianUs(fusion, "copy");
    return copy ? std::optional(*copy * neededShareOfCopy(fusion)) : std::nullopt;
}

std::optional<double> multipleOfFloor(const FusionReport& fusion, const std::string& timingKey,
                                      std::optional<double> us) {
    const double floor = floorUs(fusion).value_or(0);
    if (!us || floor <= 0 || !wasTimedHere(fusion, timingKey))
        return std::nullopt;
    return *us / floor;
}

std::optional<double> segmentUs(const FusionReport& fusion, int segment, const std::string& compiler) {
    const auto found = fusion.timings.find(timingKeyOf(compiler));
    if (found == fusion.timings.end())
        return std::nullopt;
    std::optional<double> total;
    for (const ActivityTiming& activity : found->second.activities)
        if (activity.segment == segment && !activity.samplesUs.empty())
            total = total.value_or(0) + median(activity.samplesUs);
    return total;
}

bool wasTimedHere(const FusionReport& fusion, const std::string& timingKey) {
    const OtherCompilation* const other = findOther(fusion, compilerOfTiming(timingKey));
    return other == nullptr || other->origin != OtherCompilation::Origin::Imported;
}

std::vector<std::string> timingKeysOf(const FusionReport& fusion) {
    constexpr std::array<std::string_view, 5> order = {ownCompiler, "copy", "eager", "torch_compile", "nvfuser"};
    std::vector<std::string> keys;
    for (const auto& [key, timing] : fusion.timings)
        if (!timing.samplesUs.empty())
            keys.push_back(key);
    std::ranges::stable_sort(keys, {}, [&](const std::string& key) { return std::ranges::find(order, key); });
    return keys;
}

std::vector<std::pair<std::string, double>> phasesInOrder(const std::map<std::string, double>& times) {
    std::vector<std::pair<std::string, double>> phases(times.begin(), times.end());
    std::ranges::stable_sort(phases, {},
                             [](const auto& phase) { return std::ranges::find(hostPhaseOrder, phase.first); });
    return phases;
}

int64_t bytesAcrossCuts(const FusionReport& fusion) {
    int64_t bytes = 0;
    for (const CutReport& cut : fusion.cuts)
        bytes += cut.bytes;
    return bytes;
}

double elementsOf(const OpReport& op) {
    return std::accumulate(op.shape.begin(), op.shape.end(), 1.0, std::multiplies<>());
}

int64_t wholeBytes(double bytes) {
    constexpr double maxBytes = 1e18;
    return static_cast<int64_t>(std::fmax(std::fmin(bytes, maxBytes), 0));
}

int64_t bytesOfOps(const FusionReport& fusion, const std::vector<int>& ops) {
    double total = 0;
    for (const int op : ops)
        total += elementsOf(fusion.ops[op]) * bytesOf(fusion.ops[op].dtype);
    return wholeBytes(total);
}

int64_t bytesMovedOf(const FusionReport& fusion, const SegmentReport& segment, int op) {
    std::optional<double> accessed;
    for (const KernelReport& kernel : segment.kernels)
        for (const AccessReport& access : kernel.accesses)
            if (access.op == op && access.bytes)
                accessed = accessed.value_or(0) + static_cast<double>(*access.bytes);
    const int64_t whole = bytesOfOps(fusion, {op});
    return accessed ? std::min(wholeBytes(*accessed), whole) : whole;
}

int beneathBroadcasts(const FusionReport& fusion, int op) {
    while (fusion.ops[op].name == "broadcast" && !fusion.ops[op].operands.empty())
        op = fusion.ops[op].operands[0];
    return op;
}

int64_t bytesInMemoryOf(const FusionReport& fusion, std::vector<int> ops) {
    for (int& op : ops)
        if (fusion.ops[op].strides.empty())
            op = beneathBroadcasts(fusion, op);
    return bytesOfOps(fusion, ops);
}

int64_t bytesOfCut(const FusionReport& fusion, const CutReport& cut) {
    return cut.bytes >= 0 || cut.values.empty() ? cut.bytes : bytesInMemoryOf(fusion, cut.values);
}

size_t signatureOf(const SegmentReport& segment) {
    std::string key = segment.scheduler + segment.libraryCall + std::to_string(segment.bytes);
    for (const KernelReport& kernel : segment.kernels)
        key.append(formatDim3(kernel.grid))
            .append(formatDim3(kernel.block))
            .append(kernel.source.empty() ? kernel.name : digestOfCode(kernel));
    // Of a segment with neither kernels nor a library call, only the ops are known.
    if (segment.kernels.empty() && segment.libraryCall.empty())
        for (const int op : segment.ops)
            key += " " + std::to_string(op);
    return std::hash<std::string>()(key);
}

} // namespace fuselens
