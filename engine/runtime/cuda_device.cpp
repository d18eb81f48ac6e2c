#include "engine/runtime/cuda_device.h"

#include "engine/platform/error.h"
#include "engine/platform/out_of_memory.h"
#include "engine/runtime/driver.h"
#include "engine/runtime/matmul.h"
#include "engine/runtime/nvrtc.h"
#include "engine/runtime/targets.h"
#include "engine/runtime/tensor_maps.h"

#include <fmt/core.h>

#include <atomic>
#include <set>
#include <unordered_map>
#include <utility>

namespace fuselens {
namespace {

/// Each stream that is used keeps this much for counters. A Plan that needs more zeroes its own on every call.
constexpr int64_t counterBytesPerStream = 16 << 10;

struct Module {
    CUmodule handle = nullptr;
    CUfunction function = nullptr;
    int64_t sharedAllowed = sharedWithoutOptIn;
};

struct ConfiguredKernel {
    std::string name;
    CUfunction function = nullptr;
    Dim3 grid{};
    Dim3 block{};
    int64_t sharedBytes = 0;
    auto operator<=>(const ConfiguredKernel&) const = default;
};

class GraphRecording final : public Recording {
public:
    /// `stream` is the Device's, which may change between replays.
    GraphRecording(CUgraphExec graph, const CUstream& stream) : m_graph(graph), m_stream(stream) {}
    GraphRecording(const GraphRecording&) = delete;
    GraphRecording& operator=(const GraphRecording&) = delete;
    ~GraphRecording() override {
        const OutsideCapture outside; // Python's garbage collector can free a fusion during a capture.
        driver().cuGraphExecDestroy(m_graph);
    }

    void replay() override { driver().check(driver().cuGraphLaunch(m_graph, m_stream), "replay a CUDA graph"); }

private:
    CUgraphExec m_graph;
    const CUstream& m_stream;
};

} // namespace

struct CudaDevice::State {
    const Driver& api;
    KernelCompiler& compiler;
    Target target;
    CUdevice device = 0;
    CUcontext context = nullptr;
    CUstream stream = nullptr;
    std::unordered_map<std::string, Module> modules; ///< By source.
    std::set<ConfiguredKernel> kernels;
    std::optional<MatmulLibrary> matmul{std::in_place};             ///< It is reset while the context still exists.
    std::unordered_map<unsigned long long, DevicePointer> counters; ///< By the stream's id, which is never reused.
    IndexFault* indexFault = nullptr;                               ///< In pinned memory, which kernels can write.
    ListedParameters listedParameters;
};

std::optional<std::string> whyNoGpu() {
    try {
        targetOfGpu();
        return std::nullopt;
    } catch (const Error& error) {
        return error.what();
    }
}

CudaEvent::CudaEvent() {
    CUevent event = nullptr;
    driver().check(driver().cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), "make an event");
    m_event = event;
}

CudaEvent::~CudaEvent() {
    const OutsideCapture outside;
    driver().cuEventDestroy(static_cast<CUevent>(m_event));
}

void CudaEvent::record(void* stream) {
    driver().check(driver().cuEventRecord(static_cast<CUevent>(m_event), static_cast<CUstream>(stream)),
                   "record an event");
}

void CudaEvent::wait() {
    const OutsideCapture outside;
    driver().check(driver().cuEventSynchronize(static_cast<CUevent>(m_event)), "finish the GPU's work");
}

CudaDevice::CudaDevice(KernelCompiler& compiler, int ordinal)
    : m_state(new State{driver(), compiler, targetOfGpu(ordinal)}) {
    const Driver& api = m_state->api;
    api.check(api.cuDeviceGet(&m_state->device, ordinal), "open the GPU");
    const CUresult result = api.cuDevicePrimaryCtxRetain(&m_state->context, m_state->device);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        throw OutOfMemory("the GPU is not available: " + api.describe(result));
    if (result != CUDA_SUCCESS)
        throw Error(ErrorKind::Missing, "the GPU is not available: " + api.describe(result));
    makeCurrent();
}

CudaDevice::~CudaDevice() {
    const Driver& api = m_state->api;
    api.cuCtxSetCurrent(m_state->context);
    m_state->matmul.reset();
    for (const auto& [stream, counters] : m_state->counters)
        api.cuMemFree(counters);
    if (m_state->indexFault)
        api.cuMemFreeHost(m_state->indexFault);
    for (const auto& [source, module] : m_state->modules)
        api.cuModuleUnload(module.handle);
    api.cuDevicePrimaryCtxRelease(m_state->device);
}

void CudaDevice::makeCurrent() {
    m_state->api.check(m_state->api.cuCtxSetCurrent(m_state->context), "select the GPU");
}

void CudaDevice::setStream(void* stream) {
    m_state->stream = static_cast<CUstream>(stream);
}

void CudaDevice::waitForStream() {
    if (isCapturing())
        return;
    const OutsideCapture outside;
    m_state->api.check(m_state->api.cuStreamSynchronize(m_state->stream), "finish the GPU's work");
}

std::string CudaDevice::name() const {
    std::array<char, 256> text{};
    m_state->api.check(m_state->api.cuDeviceGetName(text.data(), text.size() - 1, m_state->device), "name the GPU");
    return text.data();
}

std::string CudaDevice::driverVersion() const {
    return driverCudaVersion().value_or(CudaVersion()).text();
}

const Target& CudaDevice::target() const {
    return m_state->target;
}

DevicePointer CudaDevice::allocate(int64_t bytes) {
    const Driver& api = m_state->api;
    const OutsideCapture outside;
    CUdeviceptr memory = 0;
    const CUresult result = api.cuMemAlloc(&memory, std::max<int64_t>(bytes, 1));
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
        size_t available = 0;
        size_t total = 0;
        api.cuMemGetInfo(&available, &total);
        throw OutOfMemory(
            fmt::format("out of GPU memory: {} more bytes ({:.1f} GB) are needed, and {:.1f} GB of {:.1f} GB "
                        "are free. Use smaller inputs, or free the GPU",
                        bytes, bytes / 1e9, available / 1e9, total / 1e9));
    }
    api.check(result, "allocate GPU memory");
    return memory;
}

void CudaDevice::release(DevicePointer memory) noexcept {
    const OutsideCapture outside;
    m_state->api.cuMemFree(memory);
}

void CudaDevice::upload(DevicePointer to, const void* from, int64_t bytes) {
    if (bytes > 0)
        m_state->api.check(m_state->api.cuMemcpyHtoDAsync(to, from, bytes, m_state->stream), "copy to the GPU");
}

void CudaDevice::download(void* to, DevicePointer from, int64_t bytes) {
    const Driver& api = m_state->api;
    if (bytes > 0)
        api.check(api.cuMemcpyDtoHAsync(to, from, bytes, m_state->stream), "copy from the GPU");
    api.check(api.cuStreamSynchronize(m_state->stream), "finish the GPU's work");
}

void CudaDevice::copy(DevicePointer to, DevicePointer from, int64_t bytes) {
    if (bytes > 0)
        m_state->api.check(m_state->api.cuMemcpyDtoDAsync(to, from, bytes, m_state->stream), "copy on the GPU");
}

void CudaDevice::fill(DevicePointer memory, uint8_t byte, int64_t bytes) {
    if (bytes > 0)
        m_state->api.check(m_state->api.cuMemsetD8Async(memory, byte, bytes, m_state->stream), "fill GPU memory");
}

std::vector<KernelHandle> CudaDevice::load(std::span<const KernelReport* const> kernels) {
    const Driver& api = m_state->api;
    const OutsideCapture outside;
    std::vector<const KernelReport*> fresh(kernels.begin(), kernels.end());
    std::erase_if(fresh, [&](const KernelReport* kernel) { return m_state->modules.contains(kernel->source); });
    const auto compiled = m_state->compiler.compile(fresh, target().arch);
    for (size_t i = 0; i < fresh.size(); ++i) {
        if (m_state->modules.contains(fresh[i]->source))
            continue;
        Module module;
        const CUresult result = api.cuModuleLoadData(&module.handle, compiled[i]->cubin.data());
        if (result != CUDA_SUCCESS && std::stoi(driverVersion()) < std::stoi(nvrtcVersionText()))
            throw Error(ErrorKind::Missing,
                        fmt::format("the driver is for CUDA {0}, and cannot load code from NVRTC {1}. "
                                    "Update it, or set CUDA_HOME to a CUDA {0} toolkit",
                                    driverVersion(), nvrtcVersionText()));
        api.check(result, "load " + fresh[i]->name);
        api.check(api.cuModuleGetFunction(&module.function, module.handle, fresh[i]->name.c_str()),
                  "find " + fresh[i]->name);
        m_state->modules.emplace(fresh[i]->source, module);
    }

    std::vector<KernelHandle> handles;
    for (const KernelReport* kernel : kernels) {
        Module& module = m_state->modules.at(kernel->source);
        if (kernel->sharedBytes > module.sharedAllowed) {
            api.check(api.cuFuncSetAttribute(module.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                             static_cast<int>(kernel->sharedBytes)),
                      fmt::format("give {} its {} bytes of shared memory", kernel->name, kernel->sharedBytes));
            module.sharedAllowed = kernel->sharedBytes;
        }
        const ConfiguredKernel configured{kernel->name, module.function, kernel->grid, kernel->block,
                                          kernel->sharedBytes};
        handles.push_back(&*m_state->kernels.insert(configured).first);
    }
    return handles;
}

void CudaDevice::launch(KernelHandle kernel, std::span<const uint64_t> parameters, int64_t blocks,
                        const MappedTensors& mapped) {
    const auto& [name, function, grid, block, sharedBytes] = *static_cast<const ConfiguredKernel*>(kernel);
    // Every parameter takes 8 bytes, so the array already has the layout of the kernel's parameter buffer.
    size_t bytes = parameters.size_bytes();
    std::array<void*, 5> packed = {CU_LAUNCH_PARAM_BUFFER_POINTER, const_cast<uint64_t*>(parameters.data()),
                                   CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
    // Only the driver knows the padding before a tensor map, so a kernel with maps takes its parameters one by one.
    void** const listed = mapped.maps.empty() ? nullptr : m_state->listedParameters.list(mapped, parameters);
    const CUresult result = m_state->api.cuLaunchKernel(function, blocks > 0 ? blocks : grid[0], grid[1], grid[2],
                                                        block[0], block[1], block[2], sharedBytes, m_state->stream,
                                                        listed, bytes > 0 && !listed ? packed.data() : nullptr);
    if (result != CUDA_SUCCESS)
        m_state->api.check(result, "launch " + name);
}

void CudaDevice::multiply(const MatmulCall& call, std::span<const DevicePointer> buffers, DevicePointer workspace) {
    const OutsideCapture outside; // cuBLASLt allocates, and loads kernels, when it first needs them.
    m_state->matmul->multiply(call, buffers, workspace, m_state->stream);
}

int64_t CudaDevice::workspaceBytes() const {
    return gpu::workspaceBytes;
}

void CudaDevice::synchronize() {
    m_state->api.check(m_state->api.cuCtxSynchronize(), "finish the GPU's work");
}

std::unique_ptr<Recording> CudaDevice::record(const std::function<void()>& work) {
    const Driver& api = m_state->api;
    const OutsideCapture outside;
    // The work is captured on a stream of its own, because the default stream cannot be captured.
    CUstream side = nullptr;
    api.check(api.cuStreamCreate(&side, CU_STREAM_NON_BLOCKING), "make a stream");
    CUstream const own = std::exchange(m_state->stream, side);
    bool captured = api.cuStreamBeginCapture(side, CU_STREAM_CAPTURE_MODE_RELAXED) == CUDA_SUCCESS;
    try {
        if (captured)
            work();
    } catch (const Error&) {
        // The caller then launches the same work without a graph, and any real error recurs there.
        captured = false;
    }
    m_state->stream = own;

    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    captured = api.cuStreamEndCapture(side, &graph) == CUDA_SUCCESS && captured &&
               api.cuGraphInstantiateWithFlags(&executable, graph, 0) == CUDA_SUCCESS;
    if (graph)
        api.cuGraphDestroy(graph);
    api.cuStreamDestroy(side);
    return captured ? std::make_unique<GraphRecording>(executable, m_state->stream) : nullptr;
}

bool CudaDevice::isCapturing() const {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return m_state->api.cuStreamIsCapturing(m_state->stream, &status) != CUDA_SUCCESS ||
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

DevicePointer CudaDevice::sharedCounters(int64_t bytes) {
    // A graph may be replayed on any stream, beside other work on the one that it was captured from.
    if (bytes > counterBytesPerStream || isCapturing())
        return 0;
    unsigned long long stream = 0;
    m_state->api.check(m_state->api.cuStreamGetId(m_state->stream, &stream), "identify the stream");
    if (const auto known = m_state->counters.find(stream); known != m_state->counters.end())
        return known->second;
    const DevicePointer counters = allocate(counterBytesPerStream);
    fill(counters, 0, counterBytesPerStream);
    return m_state->counters[stream] = counters;
}

DevicePointer CudaDevice::indexFaultRecord() {
    if (!m_state->indexFault) {
        const OutsideCapture outside;
        void* memory = nullptr;
        m_state->api.check(m_state->api.cuMemHostAlloc(&memory, sizeof(IndexFault), CU_MEMHOSTALLOC_DEVICEMAP),
                           "allocate pinned memory");
        m_state->indexFault = new (memory) IndexFault;
    }
    // With unified addressing, pinned memory has the same address on the host and on the GPU.
    return reinterpret_cast<DevicePointer>(m_state->indexFault);
}

std::optional<IndexFault> CudaDevice::takeIndexFault() {
    IndexFault* const record = m_state->indexFault;
    if (!record || std::atomic_ref(record->index).load(std::memory_order_acquire) == 0)
        return std::nullopt;
    return std::exchange(*record, {});
}

} // namespace fuselens
