// Estimates a kernel's time from its demand. Memory, the instruction issue, L1, the SMs' ports to L2 and the start of
// blocks work side by side, so the slowest decides; what the resident blocks cannot hide of their waiting comes on top.
// The constants were fitted to H100 and H200 timings, and are in cycles where they can be. Estimates are never shown as
// measurements.
#pragma once

#include "engine/plan/peak_rates.h"
#include "engine/schedulers/demand.h"

namespace fuselens {

/// What is known of a kernel beyond its demand, once it has been compiled and has a place among others.
struct KernelSetting {
    std::optional<int> blocksPerSm;
    double spillBytes = 0;
    double cachedBytes = 0; ///< So many of the bytes that it loads are still in L2.
    double leftBytes = 0;   ///< So many of those that it stores stay there.
};

struct Estimate {
    double us = 0;
    std::map<std::string, double> parts; ///< See Cost::estimateParts.
};

Estimate estimateKernel(const Target& target, const KernelDemand& demand, const KernelSetting& setting = {});
/// Schedules the Programs as one kernel, and estimates that.
Estimate estimateKernel(const Context& context, std::span<const Program> programs);

/// The time that this work would take by itself. It serves to share the "uncoalesced" part out among the accesses.
double wasteUs(const Target& target, const CacheWork& waste);

/// "24.4 µs: instructions 0.3, launch 1.7, memory 22.4"
std::string estimateText(const Estimate& estimate);
/// A clause that names the largest part beyond the launch and the needed bytes. It is empty if all are small.
std::string mainLossOf(const Estimate& estimate);

} // namespace fuselens
