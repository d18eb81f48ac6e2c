// What a warm call costs the host, beside a bare launch. These need a GPU.
#include "engine/compiler/open_plan.h"
#include "engine/platform/stopwatch.h"
#include "engine/runtime/cuda_device.h"
#include "engine/runtime/driver.h"
#include "engine/runtime/executor.h"
#include "engine/tuning/compile_plan.h"
#include "tests/benchmarks/graphs.h"

#include <benchmark/benchmark.h>

namespace fuselens::benchmarks {
namespace {

/// So few that the driver's queue never fills, which would time the GPU instead.
constexpr int callsPerBatch = 16;

struct Gpu {
    KernelCompiler compiler{""};
    CudaDevice device{compiler};
};

/// Null, with the benchmark skipped, where there is none.
Gpu* gpuFor(benchmark::State& state) {
    if (const auto reason = whyNoGpu()) {
        state.SkipWithError(reason->c_str());
        return nullptr;
    }
    // Never destroyed: at exit, the libraries that it loaded would have shut down first.
    static Gpu* const gpu = new Gpu;
    return gpu;
}

template <class Call>
void timeCall(benchmark::State& state, Device& device, const Call& call) {
    const auto secondsPerCall = [&] {
        device.synchronize();
        Stopwatch stopwatch;
        for (int i = 0; i < callsPerBatch; ++i)
            call();
        return stopwatch.lapUs() / 1e6 / callsPerBatch;
    };
    secondsPerCall();
    for ([[maybe_unused]] auto iteration : state)
        state.SetIterationTime(secondsPerCall());
    device.synchronize();
}

void bareLaunch(benchmark::State& state) {
    Gpu* gpu = gpuFor(state);
    if (!gpu)
        return;
    const KernelReport kernel{.name = "nothing", .source = R"(extern "C" __global__ void nothing(float*) {})"};
    const auto compiled = gpu->compiler.compile(std::array{&kernel}, gpu->device.target().arch).front();
    const Driver& api = driver();
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    api.check(api.cuModuleLoadData(&module, compiled->cubin.data()), "load a kernel");
    api.check(api.cuModuleGetFunction(&function, module, kernel.name.c_str()), "find a kernel");
    DevicePointer address = 0;
    void* parameter = &address;
    timeCall(state, gpu->device,
             [&] { api.cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, &parameter, nullptr); });
    api.cuModuleUnload(module);
}

/// Zeros for each input.
struct Inputs {
    Inputs(Device& device, const Graph& graph) {
        for (const GraphInput& input : graph.inputs) {
            const DeviceMemory& added = memory.emplace_back(device, elementCount(input.sizes) * bytesOf(input.type));
            device.fill(added.address(), 0, added.bytes());
            arguments.push_back({added.address()});
        }
    }

    std::vector<DeviceMemory> memory;
    std::vector<CallArgument> arguments;
};

void warmCall(benchmark::State& state, const Graph& graph, bool cutEverywhere = false, bool allowReplay = true) {
    Gpu* gpu = gpuFor(state);
    if (!gpu)
        return;
    Device& device = gpu->device;
    const Plan plan = compilePlan(graph, {.target = device.target(), .cutEverywhere = cutEverywhere}, gpu->compiler);
    const Inputs inputs(device, graph);
    Executor executor(device, plan, {.allowReplay = allowReplay});
    timeCall(state, device, [&] { executor.run(inputs.arguments); });
    state.counters["launches"] = static_cast<double>(plan.steps.size());
}

/// Every call has a batch size that none before had.
void newBatchSize(benchmark::State& state, Graph (*make)(Size, int64_t)) {
    Gpu* gpu = gpuFor(state);
    if (!gpu)
        return;
    int64_t batch = 8192;
    const auto symbols = std::make_shared<Symbols>();
    const Size rows = symbols->add("batch", batch);
    const Plan plan =
        makeOpenPlan([&] { return make(rows, 1024); }, {.target = gpu->device.target(), .symbols = symbols});
    const Inputs inputs(gpu->device, make(batch, 1024));
    Executor executor(gpu->device, plan);
    std::vector<DeviceMemory> outputs;
    std::vector<DevicePointer> addresses;
    for (const int buffer : executor.outputBuffers())
        addresses.push_back(outputs.emplace_back(gpu->device, plan.buffers[buffer].bytes.hint()).address());
    SizeValues sizes;
    timeCall(state, gpu->device, [&] {
        symbols->evaluate(std::array{batch--}, sizes);
        executor.setSizes(sizes);
        executor.run(inputs.arguments, {}, addresses);
    });
}

void hostTime(benchmark::internal::Benchmark* benchmark) {
    benchmark->UseManualTime()->Iterations(500)->Unit(benchmark::kMicrosecond);
}

BENCHMARK(bareLaunch)->Apply(hostTime);
BENCHMARK_CAPTURE(warmCall, 2_arguments, manyInputs(3))->Apply(hostTime);
BENCHMARK_CAPTURE(warmCall, 128_arguments, manyInputs(255))->Apply(hostTime);
BENCHMARK_CAPTURE(warmCall, layer_norm, layerNorm(256, 1024))->Apply(hostTime);
BENCHMARK_CAPTURE(warmCall, layer_norm_backward, layerNormBackward(256, 1024))->Apply(hostTime);
BENCHMARK_CAPTURE(newBatchSize, layer_norm, layerNorm)->Apply(hostTime);
BENCHMARK_CAPTURE(newBatchSize, layer_norm_backward, layerNormBackward)->Apply(hostTime);
BENCHMARK_CAPTURE(warmCall, 30_layers, layerChain(150))->Apply(hostTime);
BENCHMARK_CAPTURE(warmCall, 30_kernels_replayed, diamonds(31), true)->Apply(hostTime);
BENCHMARK_CAPTURE(warmCall, 30_kernels_launched, diamonds(31), true, false)->Apply(hostTime);

} // namespace
} // namespace fuselens::benchmarks
