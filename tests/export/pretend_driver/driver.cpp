// A libcuda.so.1 with no GPU behind it, for running an export's own program. Memory is the host's. The reference's jobs
// run on the CPU, and the fusion's kernels in the emulator, from the sources that their cubins were built from.
#include "engine/platform/files.h"
#include "engine/reference/machine.h"
#include "tests/emulator/emulator.h"

#include <cuda.h>

#include <algorithm>
#include <filesystem>
#include <list>
#include <sstream>

namespace fuselens {
namespace {

struct Allocation {
    Block block;
    int64_t bytes = 0;
};

std::map<DevicePointer, Allocation> allocations;
std::list<std::filesystem::path> modules;
std::list<KernelReport> functions;
/// A CUtensorMap holds its tensor's address, and then its position here.
std::vector<TensorMap> encodedMaps;

template <size_t Index = 0>
portable::Job jobAt(size_t index, DevicePointer address) {
    if constexpr (Index + 1 < std::variant_size_v<portable::Job>)
        if (index != Index)
            return jobAt<Index + 1>(index, address);
    return *portable::pointerTo<std::variant_alternative_t<Index, portable::Job>>(address);
}

/// Each allocation that a word points into is copied to the emulator and back. The words are the address of each map's
/// tensor, and then the other parameters.
void emulate(const KernelReport& kernel, std::vector<uint64_t> words, const std::vector<TensorMap>& maps = {}) {
    static Emulator emulator{Target()};
    std::map<DevicePointer, DevicePointer> twins;
    for (uint64_t& word : words) {
        const auto next = allocations.upper_bound(word);
        if (next == allocations.begin())
            continue;
        const auto holder = std::prev(next);
        if (word - holder->first >= holder->second.bytes)
            continue;
        const auto [twin, isNew] = twins.try_emplace(holder->first);
        if (isNew) {
            twin->second = emulator.allocate(holder->second.bytes);
            emulator.upload(twin->second, portable::pointerTo<void>(holder->first), holder->second.bytes);
        }
        word += twin->second - holder->first;
    }
    emulator.launch(emulator.load(std::array{&kernel}).front(), std::span(words).subspan(maps.size()), 0,
                    {maps, words});
    for (const auto& [address, twin] : twins) {
        emulator.download(portable::pointerTo<void>(address), twin, allocations.at(address).bytes);
        emulator.release(twin);
    }
}

/// Runs a kernel whose parameters are given one by one. Its signature says which are tensor maps.
void emulateWithMaps(const KernelReport& kernel, void** parameters) {
    const size_t start = kernel.source.rfind(kernel.name + "(") + kernel.name.size();
    std::istringstream signature(kernel.source.substr(start, kernel.source.find(')', start) - start));
    std::vector<uint64_t> words;
    std::vector<TensorMap> maps;
    for (std::string declaration; std::getline(signature, declaration, ','); ++parameters) {
        const auto* given = static_cast<const uint64_t*>(*parameters);
        if (declaration.find("TensorMap") != std::string::npos)
            maps.emplace_back(encodedMaps.at(given[1])).tensor.buffer = static_cast<int>(words.size());
        words.push_back(given[0]);
    }
    emulate(kernel, words, maps);
}

} // namespace
} // namespace fuselens

using namespace fuselens;

extern "C" {

// clang-format off
CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char**) { return CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice*, int) { return CUDA_SUCCESS; }
CUresult cuDeviceGetName(char*, int, CUdevice) { return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext*, CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxSynchronize() { return CUDA_SUCCESS; }
CUresult cuProfilerStart() { return CUDA_SUCCESS; }
CUresult cuProfilerStop() { return CUDA_SUCCESS; }
CUresult cuModuleUnload(CUmodule) { return CUDA_SUCCESS; }
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int) { return CUDA_SUCCESS; }
// clang-format on

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute, CUdevice) {
    *value = 1;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
    const Block block = hostMachine().allocate(static_cast<int64_t>(bytes));
    allocations[*address = *block] = {block, static_cast<int64_t>(bytes)};
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    return allocations.erase(address) == 1 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemsetD8(CUdeviceptr address, unsigned char byte, size_t bytes) {
    std::memset(portable::pointerTo<void>(address), byte, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
    std::memcpy(portable::pointerTo<void>(to), from, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
    std::memcpy(to, portable::pointerTo<void>(from), bytes);
    return CUDA_SUCCESS;
}

CUresult cuModuleLoad(CUmodule* module, const char* cubin) {
    *module = reinterpret_cast<CUmodule>(&modules.emplace_back(cubin));
    return std::filesystem::exists(cubin) ? CUDA_SUCCESS : CUDA_ERROR_FILE_NOT_FOUND;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    const auto& cubin = *reinterpret_cast<std::filesystem::path*>(module);
    const auto source = cubin.parent_path() / "../kernels" / cubin.filename().replace_extension(".cu");
    *function =
        reinterpret_cast<CUfunction>(&functions.emplace_back(KernelReport{name, readWholeFile(source).value_or("")}));
    return readWholeFile(cubin).value_or("").find(name) != std::string::npos ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* encoded, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* sizes, const cuuint64_t* strideBytes, const cuuint32_t* box,
                                const cuuint32_t*, CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion,
                                CUtensorMapFloatOOBfill) {
    *encoded = {{reinterpret_cast<uint64_t>(address), encodedMaps.size()}};
    TensorMap& map = encodedMaps.emplace_back(TensorMap{.tensor = {.type = DType::Half}});
    for (int axis = static_cast<int>(rank) - 1; axis >= 0; --axis) {
        map.tensor.sizes.push_back(static_cast<int64_t>(sizes[axis]));
        map.tensor.strides.push_back(axis == 0 ? 1 : static_cast<int64_t>(strideBytes[axis - 1]) / 2);
        map.box.push_back(box[axis]);
    }
    return type == CU_TENSOR_MAP_DATA_TYPE_UINT16 ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                        unsigned blockY, unsigned blockZ, unsigned sharedBytes, CUstream, void** listed,
                        void** packed) {
    KernelReport& kernel = *reinterpret_cast<KernelReport*>(function);
    const auto* words = packed ? static_cast<const uint64_t*>(packed[1]) : nullptr;
    static const std::vector<KernelReport> jobs = referenceKernels(Target());
    if (const auto job = std::ranges::find(jobs, kernel.name, &KernelReport::name); job != jobs.end()) {
        hostMachine().run(jobAt(job - jobs.begin(), words[0]), static_cast<int64_t>(words[1]));
        return CUDA_SUCCESS;
    }
    kernel.grid = {gridX, gridY, gridZ};
    kernel.block = {blockX, blockY, blockZ};
    kernel.sharedBytes = sharedBytes;
    if (packed)
        emulate(kernel, {words, words + *static_cast<size_t*>(packed[3]) / sizeof *words});
    else
        emulateWithMaps(kernel, listed);
    return CUDA_SUCCESS;
}
}
