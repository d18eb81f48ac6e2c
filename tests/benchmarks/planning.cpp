// From Graph to CUDA source, and on to machine code. None of this needs a GPU.
#include "engine/platform/files.h"
#include "engine/tuning/compile_plan.h"
#include "tests/benchmarks/graphs.h"
#include "tests/benchmarks/heap_meter.h"

#include <benchmark/benchmark.h>

namespace fuselens::benchmarks {
namespace {

/// The counters are the planner's own phases, in milliseconds, and the most memory that it holds.
void plan(benchmark::State& state, Graph (*make)(int)) {
    const Graph graph = make(static_cast<int>(state.range(0)));
    for ([[maybe_unused]] auto iteration : state) {
        const Plan result = makePlan(graph, {});
        for (const auto& [phase, ms] : result.hostMs)
            state.counters[phase] = {state.counters[phase] + ms, benchmark::Counter::kAvgIterations};
        state.counters["launches"] = static_cast<double>(result.steps.size());
    }
    state.counters["peak_MB"] = static_cast<double>(measureHeap([&] { makePlan(graph, {}); }).peakBytes) / 1e6;
}

void largeSizes(benchmark::internal::Benchmark* benchmark) {
    benchmark->Arg(10'000)->Arg(100'000)->Unit(benchmark::kMillisecond);
}

// 150 ops are 30 layers.
BENCHMARK_CAPTURE(plan, layer_chain, layerChain)->Arg(150)->Apply(largeSizes);
BENCHMARK_CAPTURE(plan, diamonds, diamonds)->Apply(largeSizes);
BENCHMARK_CAPTURE(plan, fan_out, fanOut)->Apply(largeSizes);
BENCHMARK_CAPTURE(plan, many_inputs, manyInputs)->Apply(largeSizes);
BENCHMARK_CAPTURE(plan, residual_blocks, residualBlocks)->Apply(largeSizes);
BENCHMARK_CAPTURE(plan, view_chain, viewChain)->Apply(largeSizes);
BENCHMARK_CAPTURE(plan, growing_tensor, growingTensor)->Apply(largeSizes);
BENCHMARK_CAPTURE(plan, shifted_updates, shiftedUpdates)->Apply(largeSizes);

enum class Cache { None, Disk, Memory };

void planAndCompile(benchmark::State& state, Graph (*make)(Size, int64_t), Cache cache) {
    const Graph graph = make(8192, 1024);
    const ScratchFolder folder;
    KernelCompiler compiler(folder.path());
    compilePlan(graph, {}, compiler);
    for ([[maybe_unused]] auto iteration : state) {
        if (cache != Cache::Memory)
            compiler = KernelCompiler(cache == Cache::Disk ? folder.path() : "");
        compilePlan(graph, {}, compiler);
    }
}

void wallTime(benchmark::internal::Benchmark* benchmark) {
    benchmark->UseRealTime()->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(planAndCompile, layer_norm_cold, layerNorm, Cache::None)->Apply(wallTime);
BENCHMARK_CAPTURE(planAndCompile, layer_norm_from_disk, layerNorm, Cache::Disk)->Apply(wallTime);
BENCHMARK_CAPTURE(planAndCompile, layer_norm_from_memory, layerNorm, Cache::Memory)->Apply(wallTime);
BENCHMARK_CAPTURE(planAndCompile, layer_norm_backward_cold, layerNormBackward, Cache::None)->Apply(wallTime);

} // namespace
} // namespace fuselens::benchmarks
