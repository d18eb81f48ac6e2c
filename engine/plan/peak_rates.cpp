#include "engine/plan/peak_rates.h"

#include <algorithm>
#include <array>

namespace fuselens {
namespace {

/// The FLOPs are those of one SM in one cycle, for dense products that are accumulated in float32.
struct ArchitectureRates {
    int arch;
    double cyclesPerUs;
    int flops;
    int tf32Flops;
    int tensorFlops;
};

constexpr std::array<ArchitectureRates, 9> architectureRates = {{
    {75, 1590, 128, 128, 1024},   // T4, which has no TF32
    {80, 1410, 128, 1024, 2048},  // A100
    {86, 1695, 256, 256, 512},    // RTX 3090
    {87, 1300, 256, 1024, 2048},  // Jetson AGX Orin
    {89, 2520, 256, 256, 512},    // RTX 4090
    {90, 1830, 256, 2048, 4096},  // H100 SXM
    {100, 1860, 256, 4096, 8192}, // B200 and B300
    {110, 1575, 256, 4096, 8192}, // Jetson Thor
    {120, 2410, 256, 256, 512},   // RTX 5090 and GB10
}};

const ArchitectureRates& ratesOf(const Target& target) {
    const auto* const later = std::ranges::upper_bound(architectureRates, target.arch, {}, &ArchitectureRates::arch);
    return later == architectureRates.begin() ? *later : *std::prev(later);
}

} // namespace

double cyclesPerUs(const Target& target) {
    return ratesOf(target).cyclesPerUs;
}

PeakRates peakRatesOf(const Target& target) {
    const ArchitectureRates& rates = ratesOf(target);
    const double cycles = target.multiprocessors * rates.cyclesPerUs;
    return {.bytesPerUs = target.bytesPerUs,
            .flopsPerUs = rates.flops * cycles,
            .tf32FlopsPerUs = rates.tf32Flops * cycles,
            .tensorFlopsPerUs = rates.tensorFlops * cycles,
            .multiprocessors = target.multiprocessors};
}

double bytesLeftInCache(const Target& target, double storedBytes) {
    // L2 writes some lines back early, and keeps part of its room for loads.
    constexpr double shareOfStores = 0.7;
    constexpr double shareOfCache = 0.4;
    return std::min(shareOfStores * storedBytes, shareOfCache * static_cast<double>(target.cacheBytes));
}

double copyUs(const Target& target, double bytes) {
    constexpr double firstMissUs = 0.7;
    const double memoryUs = (bytes - bytesLeftInCache(target, bytes / 2)) / target.bytesPerUs;
    return bytes > 0 ? launchUs + memoryUs + std::min(firstMissUs, memoryUs) : 0;
}

} // namespace fuselens
