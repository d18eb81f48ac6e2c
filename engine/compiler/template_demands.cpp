#include "engine/compiler/template_demands.h"

namespace fuselens {

std::vector<KernelDemand> demandsOfTemplate(const TemplateKernels& emitted) {
    std::vector<KernelDemand> demands;
    for (size_t i = 0; i < emitted.launches.size(); ++i) {
        const KernelReport& kernel = emitted.kernels[emitted.launches[i].kernel];
        const LaunchWork& work = emitted.work[i];
        const auto elements = static_cast<double>(work.elements);
        const auto blocks = static_cast<double>(kernel.grid[0]);
        const double instructions = elements * work.instructionsPerElement;
        demands.push_back({.launch = {kernel.grid[0], static_cast<int>(kernel.block[0])},
                           .sharedBytes = kernel.sharedBytes,
                           .loadedBytes = elements * work.loadedBytesPerElement,
                           .storedBytes = elements * work.storedBytesPerElement,
                           .instructions = instructions / warpThreads,
                           .chains = {{.blocks = blocks,
                                       .memoryWaits = 2,
                                       .instructions = instructions / blocks / static_cast<double>(kernel.block[0])}}});
    }
    return demands;
}

} // namespace fuselens
