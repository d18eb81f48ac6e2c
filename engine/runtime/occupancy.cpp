#include "engine/runtime/occupancy.h"

#include "engine/ir/shape.h"

#include <cuda_occupancy.h>

namespace fuselens {
namespace {

constexpr int threadsPerWarp = 32;

cudaOccDeviceProp propertiesOf(const Target& target) {
    cudaOccDeviceProp properties;
    properties.computeMajor = target.arch / 10;
    properties.computeMinor = target.arch % 10;
    properties.maxThreadsPerBlock = 1024;
    properties.maxThreadsPerMultiprocessor = target.threadsPerSm;
    properties.regsPerBlock = properties.regsPerMultiprocessor = target.registersPerSm;
    properties.warpSize = threadsPerWarp;
    properties.sharedMemPerBlock = std::min(sharedWithoutOptIn, target.sharedPerBlock);
    properties.sharedMemPerMultiprocessor = target.sharedPerSm;
    properties.numSms = target.multiprocessors;
    properties.sharedMemPerBlockOptin = target.sharedPerBlock;
    properties.reservedSharedMemPerBlock = target.sharedPerSm - target.sharedPerBlock;
    return properties;
}

/// Names what limits the occupancy. Once an SM holds as many warps as it can, the other limits do not matter.
std::string limitOf(unsigned factors) {
    if (factors & OCC_LIMIT_WARPS)
        return "warps";
    std::string names;
    for (const auto& [factor, name] :
         {std::pair(OCC_LIMIT_REGISTERS, "registers"), {OCC_LIMIT_SHARED_MEMORY, "shared memory"}}) {
        if (factors & factor)
            names += (names.empty() ? "" : " and ") + std::string(name);
    }
    return names.empty() ? "blocks" : names;
}

} // namespace

void fillOccupancy(KernelReport& kernel, const Target& target) {
    const auto threads = static_cast<int>(kernel.block[0] * kernel.block[1] * kernel.block[2]);
    const cudaOccDeviceProp properties = propertiesOf(target);
    cudaOccFuncAttributes attributes;
    attributes.maxThreadsPerBlock = threads;
    attributes.numRegs = kernel.registers.value();
    attributes.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    attributes.maxDynamicSharedSizeBytes = kernel.sharedBytes;
    const cudaOccDeviceState state;
    cudaOccResult result{};
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &properties, &attributes, &state, threads,
                                                kernel.sharedBytes) != CUDA_OCC_SUCCESS)
        return;
    kernel.blocksPerSm = result.activeBlocksPerMultiprocessor;
    kernel.occupancy =
        static_cast<double>(*kernel.blocksPerSm * roundUp(threads, threadsPerWarp)) / target.threadsPerSm;
    kernel.occupancyLimit = limitOf(result.limitingFactors);
    const double gridBlocksPerSm =
        static_cast<double>(kernel.grid[0] * kernel.grid[1] * kernel.grid[2]) / target.multiprocessors;
    if (gridBlocksPerSm > 0 && gridBlocksPerSm < *kernel.blocksPerSm) {
        *kernel.occupancy *= gridBlocksPerSm / *kernel.blocksPerSm;
        kernel.occupancyLimit = "the small grid";
    }
}

} // namespace fuselens
