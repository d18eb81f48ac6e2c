#include "engine/compiler/costs.h"

#include "engine/schedulers/cost_model.h"

#include <algorithm>

namespace fuselens {

PeakRates peakRatesOf(const Target& target) {
    constexpr double cyclesPerUs = 1750;
    const double cycles = target.multiprocessors * cyclesPerUs;
    return {.bytesPerUs = target.bytesPerUs,
            .flopsPerUs = 256 * cycles,
            .tf32FlopsPerUs = 2048 * cycles,
            .tensorFlopsPerUs = 4096 * cycles,
            .multiprocessors = target.multiprocessors};
}

void describeCost(const Context& context, const Segment& segment, CompiledSegment& compiled) {
    SegmentReport& report = compiled.report;
    const double floor = copyUs(static_cast<double>(report.bytes), context.target.bytesPerUs);
    report.cost = {.estimatedUs = floor, .floorUs = floor, .flops = report.cost.flops.value_or(0)};
    if (const auto* work = std::get_if<GeneratedWork>(&segment.work)) {
        report.cost.estimatedUs = std::max(floor, estimate(context, work->programs).us);
        for (const Program& program : work->programs)
            *report.cost.flops += footprintOf(context, program).operations;
    }
    report.cost.estimateParts = {{"launch", launchUs}, {"memory", *report.cost.estimatedUs - launchUs}};
    for (KernelReport& kernel : report.kernels) {
        for (AccessReport& access : kernel.accesses) {
            access.strides = context.layouts[access.op].strides;
            access.bytes = tensorBytes(context, access.op);
        }
    }
}

Cost costOfFusion(const Context& context, const Plan& plan) {
    Cost total{.estimatedUs = 0,
               .floorUs = copyUs(static_cast<double>(plan.compulsoryBytes), context.target.bytesPerUs),
               .flops = 0};
    for (const SegmentReport& segment : plan.segments) {
        *total.estimatedUs += segment.cost.estimatedUs.value_or(0);
        *total.flops += segment.cost.flops.value_or(0);
        for (const auto& [part, us] : segment.cost.estimateParts)
            total.estimateParts[part] += us;
    }
    return total;
}

} // namespace fuselens
