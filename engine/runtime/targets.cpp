#include "engine/runtime/targets.h"

#include "engine/platform/error.h"
#include "engine/runtime/driver.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace fuselens {
namespace {

constexpr int64_t kilobyte = 1 << 10;
constexpr int64_t megabyte = 1 << 20;
constexpr int portableCluster = 8;

/// A copy reaches about 90% of the datasheet's bandwidth. The estimate is rounded to two digits, which also makes the
/// Target read from a GPU equal to that GPU's entry below.
double practicalBytesPerUs(double peakGigabytesPerSecond) {
    const double rate = 0.9 * peakGigabytesPerSecond * 1e3;
    const double unit = std::pow(10, std::floor(std::log10(rate)) - 1);
    return std::round(rate / unit) * unit;
}

struct Model {
    int arch;
    int multiprocessors;
    int threadsPerSm;
    int blocksPerSm;
    int sharedKilobytes;
    int cacheMegabytes;
    double gigabytesPerSecond;
};

constexpr std::array<Model, 11> models = {{
    {75, 40, 1024, 16, 64, 4, 320},       // T4
    {80, 108, 2048, 32, 164, 40, 2039},   // A100 80GB
    {86, 82, 1536, 16, 100, 6, 936},      // RTX 3090
    {87, 16, 1536, 16, 164, 4, 205},      // Jetson AGX Orin
    {89, 128, 1536, 24, 100, 72, 1008},   // RTX 4090
    {90, 132, 2048, 32, 228, 50, 3352},   // H100 SXM
    {100, 148, 2048, 32, 228, 126, 8000}, // B200
    {103, 148, 2048, 32, 228, 126, 8000}, // B300
    {110, 20, 1536, 24, 228, 32, 273},    // Jetson Thor
    {120, 170, 1536, 24, 100, 96, 1792},  // RTX 5090
    {121, 48, 1536, 24, 100, 24, 273},    // GB10
}};

Target targetOf(const Model& model) {
    const int reservedKilobytes = model.arch >= 80 ? 1 : 0;
    return {.arch = model.arch,
            .multiprocessors = model.multiprocessors,
            .threadsPerSm = model.threadsPerSm,
            .blocksPerSm = model.blocksPerSm,
            .sharedPerSm = model.sharedKilobytes * kilobyte,
            .sharedPerBlock = (model.sharedKilobytes - reservedKilobytes) * kilobyte,
            .cacheBytes = model.cacheMegabytes * megabyte,
            .largestCluster = model.arch >= 90 ? portableCluster : 1,
            .bytesPerUs = practicalBytesPerUs(model.gigabytesPerSecond)};
}

} // namespace

std::string archName(int arch) {
    return fmt::format("sm_{}", arch);
}

std::string archNameFor(std::string_view source, int arch) {
    const bool needsSuffix = arch == hopperArch && source.find("wgmma.") != std::string_view::npos;
    return archName(arch) + (needsSuffix ? "a" : "");
}

std::vector<std::string> targetNames() {
    std::vector<std::string> names;
    names.reserve(models.size());
    for (const Model& model : models)
        names.push_back(archName(model.arch));
    return names;
}

Target targetNamed(std::string_view name) {
    // A suffix, as in sm_90a, names the same GPU. Each kernel gets it where it needs it.
    const std::string_view plain = name.ends_with('a') || name.ends_with('f') ? name.substr(0, name.size() - 1) : name;
    for (const Model& model : models)
        if (plain == archName(model.arch))
            return targetOf(model);
    throw Error(ErrorKind::BadInput,
                fmt::format("unknown architecture '{}'; choose one of {}", name, fmt::join(targetNames(), ", ")));
}

Target targetOfGpu(int ordinal) {
    const Driver& api = driver();
    CUdevice device = 0;
    if (api.cuDeviceGet(&device, ordinal) != CUDA_SUCCESS)
        throw Error(ErrorKind::Missing, fmt::format("the NVIDIA driver has no GPU number {}", ordinal));
    const auto read = [&](CUdevice_attribute attribute) {
        int value = 0;
        api.check(api.cuDeviceGetAttribute(&value, attribute, device), "read the GPU's properties");
        return value;
    };
    Target target{.arch = 10 * read(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                          read(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
                  .multiprocessors = read(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
                  .threadsPerSm = read(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
                  .blocksPerSm = read(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
                  .registersPerSm = read(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
                  .sharedPerSm = read(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
                  .sharedPerBlock = read(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
                  .cacheBytes = read(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
                  .largestCluster = read(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) ? portableCluster : 1};
    if (target.arch < models.front().arch)
        throw Error(ErrorKind::Missing, fmt::format("the GPU is an {}, and Fuselens needs {} or newer",
                                                    archName(target.arch), archName(models.front().arch)));
    // The clock is in kHz, with two transfers a cycle. A GPU that shares the host's memory may report no clock.
    const double peak =
        2e-6 * read(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) * read(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
    target.bytesPerUs = practicalBytesPerUs(peak > 0 ? peak : models.back().gigabytesPerSecond);
    return target;
}

} // namespace fuselens
