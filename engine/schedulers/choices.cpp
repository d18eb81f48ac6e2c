#include "engine/schedulers/choices.h"

#include "engine/schedulers/scheduling.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

/// Up to this value, one more and one less are neighbours too, besides the half and the double.
constexpr int64_t largestSmallCount = 8;
/// An unset register cap has no neighbours, so these stand in. They keep an SM full, or half full.
constexpr std::array<int64_t, 2> trialRegisterCaps = {32, 64};

std::string launchFault(const KernelReport& kernel, const Target& target) {
    if (kernel.block[0] > maxBlockThreads || kernel.block[0] % warpThreads != 0)
        return fmt::format("a block would have {} threads, and needs whole warps of 32, up to 1024", kernel.block[0]);
    if (kernel.sharedBytes > target.sharedPerBlock)
        return fmt::format("a block would need {} bytes of shared memory, and this GPU gives it at most {}",
                           kernel.sharedBytes, target.sharedPerBlock);
    if (kernel.cluster > target.largestCluster || kernel.cluster != nextPowerOfTwo(kernel.cluster))
        return fmt::format("a cluster would have {} blocks, and this GPU takes a power of two up to {}", kernel.cluster,
                           target.largestCluster);
    if (kernel.grid[0] < 1 || kernel.grid[0] > INT32_MAX)
        return fmt::format("the grid would have {} blocks", kernel.grid[0]);
    return "";
}

} // namespace

int64_t valueOfField(const SegmentReport& segment, const std::string& field) {
    const auto found = segment.schedule.find(field);
    return found == segment.schedule.end() ? 0 : std::stoll(found->second);
}

std::vector<ScheduleFields> candidatesOf(const SegmentReport& segment) {
    std::vector<ScheduleFields> candidates;
    for (const Knob& knob : segment.knobs) {
        const int64_t current = valueOfField(segment, knob.name);
        std::set<int64_t> values = {current / 2, current * 2};
        if (current <= largestSmallCount)
            values.insert({current - 1, current + 1});
        if (knob.min <= 1 && knob.max <= largestSmallCount * largestSmallCount)
            values.insert(knob.min);
        if (knob.name == knobs::registers.name && current == noRegisterCap)
            values.insert(trialRegisterCaps.begin(), trialRegisterCaps.end());
        else if (knob.name == knobs::registers.name)
            values = {current * 3 / 4, current * 3 / 2};
        for (const int64_t value : values)
            if (value != current && knob.admits(value))
                candidates.push_back({{knob.name, value}});
    }
    return candidates;
}

std::string refusalOf(const SegmentReport& segment, const std::string& field, int64_t value, const Target& target) {
    if (segment.knobs.empty())
        return fmt::format("a {} segment has no schedule to choose", segment.scheduler);
    const auto knob = std::ranges::find(segment.knobs, field, &Knob::name);
    if (knob == segment.knobs.end()) {
        std::vector<std::string> names(segment.knobs.size());
        std::ranges::transform(segment.knobs, names.begin(), &Knob::name);
        return fmt::format("{}the {} scheduler's choices are {}",
                           segment.schedule.contains(field) ? "it follows from the sizes and the other fields; " : "",
                           segment.scheduler, fmt::join(names, ", "));
    }
    if (!knob->admits(value))
        return "it must be " + knob->rangeText();
    if (const int64_t taken = valueOfField(segment, field); taken != value)
        return fmt::format("from the sizes and the other fields, the {} scheduler makes it {}", segment.scheduler,
                           taken);
    return launchFaultOf(segment, target);
}

std::string launchFaultOf(const SegmentReport& segment, const Target& target) {
    for (const KernelReport& kernel : segment.kernels)
        if (std::string fault = launchFault(kernel, target); !fault.empty())
            return fault;
    return "";
}

} // namespace fuselens
