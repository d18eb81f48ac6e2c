#include "engine/tuning/compile_plan.h"

#include "engine/platform/stopwatch.h"
#include "engine/runtime/occupancy.h"

#include <unordered_map>

namespace fuselens {
namespace {

using KnownKernels = std::unordered_map<std::string, std::shared_ptr<const CompiledKernel>>;

/// Kernels that an earlier round compiled are not asked for again, so that they do not count as cache hits.
void compileRound(std::vector<CompiledSegment>& segments, const Target& target, KernelCompiler& compiler,
                  KnownKernels& known, CompileReport* log) {
    std::vector<const KernelReport*> fresh;
    for (const CompiledSegment& segment : segments)
        for (const KernelReport& kernel : segment.report.kernels)
            if (!known.contains(kernel.source))
                fresh.push_back(&kernel);
    const auto results = compiler.compile(fresh, target.arch, log);
    for (size_t i = 0; i < fresh.size(); ++i)
        known.try_emplace(fresh[i]->source, results[i]);

    for (CompiledSegment& segment : segments) {
        for (KernelReport& kernel : segment.report.kernels) {
            const CompiledKernel& compiled = *known.at(kernel.source);
            kernel.registers = compiled.registers;
            kernel.spillBytes = compiled.spillBytes;
            fillOccupancy(kernel, target);
        }
    }
}

int64_t spillBytesOf(const CompiledSegment& segment) {
    int64_t bytes = 0;
    for (const KernelReport& kernel : segment.report.kernels)
        bytes += kernel.spillBytes.value();
    return bytes;
}

} // namespace

void compileKernels(std::vector<CompiledSegment>& segments, const Reschedule& reschedule, const Target& target,
                    KernelCompiler& compiler, CompileReport* log) {
    KnownKernels known;
    compileRound(segments, target, compiler, known, log);
    for (int spills = 1; spills <= spillRetries; ++spills) {
        std::vector<int> numbers;
        std::vector<CompiledSegment> retries;
        for (int number = 0; number < std::ssize(segments); ++number) {
            ScheduleOptions options = segments[number].options;
            if (spillBytesOf(segments[number]) == 0 || !options.overrides.empty() || options.spills >= spills)
                continue;
            options.spills = spills;
            numbers.push_back(number);
            retries.push_back(reschedule(number, options));
        }
        if (retries.empty())
            continue;
        compileRound(retries, target, compiler, known, log);
        for (size_t i = 0; i < retries.size(); ++i)
            if (CompiledSegment& best = segments[numbers[i]]; spillBytesOf(retries[i]) < spillBytesOf(best))
                best = std::move(retries[i]);
    }
}

Plan compilePlan(const SegmentedGraph& graph, std::vector<CompiledSegment> segments, KernelCompiler& compiler,
                 CompileReport* log) {
    Stopwatch stopwatch;
    compileKernels(segments, std::bind_front(compileSegment, std::cref(graph)), graph.options.target, compiler, log);
    const double compileMs = stopwatch.lapMs();
    Plan plan = link(graph, std::move(segments));
    plan.hostMs["compile"] = compileMs;
    return plan;
}

Plan compilePlan(const Graph& graph, const PlanOptions& options, KernelCompiler& compiler) {
    const SegmentedGraph segmented = segmentGraph(graph, options);
    return compilePlan(segmented, compileSegments(segmented), compiler);
}

} // namespace fuselens
