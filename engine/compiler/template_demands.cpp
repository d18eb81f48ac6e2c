#include "engine/compiler/template_demands.h"

#include <cmath>

namespace fuselens {

std::vector<KernelDemand> demandsOfTemplate(const TemplateKernels& emitted) {
    constexpr double overlappedLoads = 4; // A thread that loops over its elements waits once for so many.
    std::vector<KernelDemand> demands;
    for (size_t i = 0; i < emitted.launches.size(); ++i) {
        const KernelReport& kernel = emitted.kernels[emitted.launches[i].kernel];
        const LaunchWork& work = emitted.work[i];
        const auto elements = static_cast<double>(work.elements);
        const auto blocks = static_cast<double>(kernel.grid[0]);
        const double instructions = elements * work.instructionsPerElement;
        const double threads = blocks * static_cast<double>(kernel.block[0]);
        demands.push_back({.launch = {kernel.grid[0], static_cast<int>(kernel.block[0])},
                           .sharedBytes = kernel.sharedBytes,
                           .loadedBytes = elements * work.loadedBytesPerElement,
                           .storedBytes = elements * work.storedBytesPerElement,
                           .instructions = instructions / warpThreads,
                           .chains = {{.blocks = blocks,
                                       .memoryWaits = 1 + std::ceil(elements / threads / overlappedLoads),
                                       .instructions = instructions / threads}}});
    }
    return demands;
}

} // namespace fuselens
