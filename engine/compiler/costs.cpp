#include "engine/compiler/costs.h"

#include "engine/compiler/second_pass.h"
#include "engine/schedulers/cost_model.h"

#include <algorithm>
#include <utility>

namespace fuselens {
namespace {

/// Tensors that fill up to half of L2 survive from one kernel to the next, and about this share of them is hit. An
/// SM reaches only one half of L2 directly.
constexpr double survivingShare = 0.4;
/// A kernel whose author gives only its FLOPs is taken to reach this share of the tensor cores' peak.
constexpr double tensorCoreEfficiency = 0.5;

/// The least time that a segment's FLOPs take. A float32 product counts at the rate of TF32, which it could use.
double arithmeticUsOf(const Context& context, const SegmentReport& segment, bool usesTensorCores) {
    const PeakRates peak = peakRatesOf(context.target);
    const DType type = segment.writes.empty() ? DType::Float : context.graph[segment.writes[0]].type;
    const double rate = !usesTensorCores || type == DType::Double           ? peak.flopsPerUs
                        : segment.libraryCall.empty() || bytesOf(type) <= 2 ? peak.tensorFlopsPerUs
                                                                            : peak.tf32FlopsPerUs;
    return segment.cost.flops.value_or(0) / rate;
}

void addEstimate(Cost& cost, double us, const std::map<std::string, double>& parts) {
    cost.estimatedUs = cost.estimatedUs.value_or(0) + us;
    for (const auto& [part, partUs] : parts)
        cost.estimateParts[part] += partUs;
}

/// Stands in for a kernel of which only the bytes and the FLOPs, and perhaps an estimate, are known.
KernelDemand demandOfReport(const Context& context, const CompiledSegment& segment) {
    const Cost& cost = segment.report.cost;
    KernelDemand demand{.launch = {.blocks = context.target.multiprocessors}, .flops = cost.flops.value_or(0)};
    for (const auto& [id, bytes] : segment.loadedBytes)
        demand.loadedBytes += static_cast<double>(bytes);
    demand.storedBytes = static_cast<double>(segment.report.bytes) - demand.loadedBytes;
    demand.laterKernels = std::max(static_cast<int>(segment.steps.size()) - 1, 0);
    demand.productUs = cost.estimatedUs
                           ? *cost.estimatedUs - launchUs * (1 + demand.laterKernels)
                           : demand.flops / (tensorCoreEfficiency * peakRatesOf(context.target).tensorFlopsPerUs);
    return demand;
}

} // namespace

double SegmentPricer::cachedBytesOf(const CompiledSegment& segment) const {
    double bytes = 0;
    for (const auto& [id, loaded] : segment.loadedBytes)
        bytes += std::ranges::binary_search(m_latestTensors, id) ? static_cast<double>(loaded) : 0;
    return 2 * bytes <= static_cast<double>(m_context.target.cacheBytes) ? survivingShare * bytes : 0;
}

void SegmentPricer::price(CompiledSegment& segment) {
    const Target& target = m_context.target;
    SegmentReport& report = segment.report;
    if (segment.demands.empty())
        segment.demands = {demandOfReport(m_context, segment)};
    Cost cost{.flops = 0};
    bool usesTensorCores = false;
    for (size_t i = 0; i < segment.demands.size(); ++i) {
        const KernelDemand& demand = segment.demands[i];
        KernelSetting setting{.cachedBytes = i == 0 ? cachedBytesOf(segment) : 0};
        if (i < report.kernels.size()) {
            setting.blocksPerSm = report.kernels[i].blocksPerSm;
            setting.spillBytes = static_cast<double>(report.kernels[i].spillBytes.value_or(0));
        }
        // L2 holds back only so many stores of the whole fusion, so a later kernel pays for pushing them out.
        setting.leftBytes =
            bytesLeftInCache(target, m_storedBytes + demand.storedBytes) - bytesLeftInCache(target, m_storedBytes);
        m_storedBytes += demand.storedBytes;
        m_rereadBytes += demand.rereadBytes;
        for (const AccessDemand& access : demand.accesses)
            m_wastedBytes += access.waste.loadedSectors * sectorBytes;
        const Estimate estimate = estimateKernel(target, demand, setting);
        addEstimate(cost, estimate.us, estimate.parts);
        *cost.flops += demand.flops;
        usesTensorCores |= demand.productUs > 0;
    }
    report.cost = std::move(cost);
    const double arithmeticUs = arithmeticUsOf(m_context, report, usesTensorCores);
    m_arithmeticUs += arithmeticUs;
    const double needed = static_cast<double>(report.bytes) - cachedBytesOf(segment);
    report.cost.floorUs = std::max(copyUs(target, needed), launchUs + arithmeticUs);
    describeAccesses(segment);

    m_latestTensors.clear();
    std::ranges::set_union(report.reads, report.writes, std::back_inserter(m_latestTensors));
}

void SegmentPricer::describeAccesses(CompiledSegment& segment) const {
    struct Pattern {
        const AccessDemand* worst = nullptr;
        double wasteUs = 0;
    };
    std::map<std::pair<NodeId, bool>, Pattern> patterns;
    double allWasteUs = 0;
    for (const AccessDemand& access : segment.demands[0].accesses) {
        Pattern& pattern = patterns[{access.node, access.isStore}];
        if (pattern.worst == nullptr || access.sectorUse < pattern.worst->sectorUse)
            pattern.worst = &access;
        pattern.wasteUs += wasteUs(m_context.target, access.waste);
        allWasteUs += wasteUs(m_context.target, access.waste);
    }
    const std::map<std::string, double>& parts = segment.report.cost.estimateParts;
    const double uncoalescedUs = parts.contains("uncoalesced") ? parts.at("uncoalesced") : 0;
    for (KernelReport& kernel : segment.report.kernels) {
        for (AccessReport& access : kernel.accesses) {
            const auto loaded = segment.loadedBytes.find(access.op);
            access.strides = m_context.layouts[access.op].strides;
            access.bytes = access.isStore || loaded == segment.loadedBytes.end() ? tensorBytes(m_context, access.op)
                                                                                 : loaded->second;
            const auto found = patterns.find({access.op, access.isStore});
            if (found == patterns.end())
                continue;
            Pattern& pattern = found->second;
            access.sectorUse = pattern.worst->sectorUse;
            access.threadStrideBytes = pattern.worst->threadStrideBytes;
            // A tensor that is listed with several widths is charged once.
            access.wastedUs = allWasteUs > 0 ? uncoalescedUs * std::exchange(pattern.wasteUs, 0) / allWasteUs : 0;
        }
    }
}

void SegmentPricer::describeWhole(Plan& plan) const {
    const Target& target = m_context.target;
    plan.peak = peakRatesOf(target);
    plan.cost = {.estimatedUs = 0, .flops = 0};
    double movedBytes = 0;
    for (const SegmentReport& segment : plan.segments) {
        addEstimate(plan.cost, segment.cost.estimatedUs.value_or(0), segment.cost.estimateParts);
        *plan.cost.flops += segment.cost.flops.value_or(0);
        movedBytes += static_cast<double>(segment.bytes);
    }
    const auto compulsory = static_cast<double>(plan.compulsoryBytes);
    // The Plan may have found something smaller to read again than the inputs. One that avoids a second pass only by
    // loading each sector for several rows has found nothing.
    movedBytes += m_rereadBytes + (plan.segments.size() == 1 ? m_wastedBytes : 0);
    const double again = std::min(secondPassBytes(m_context), std::max(movedBytes - compulsory, 0.0));
    plan.floor = {.copyUs = copyUs(target, compulsory),
                  .secondPassUs = again > 0 ? launchUs + again / target.bytesPerUs : 0,
                  .arithmeticUs = plan.segments.empty() ? 0 : launchUs + m_arithmeticUs};
}

} // namespace fuselens
