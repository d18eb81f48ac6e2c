#include "engine/tuning/compile_plan.h"

#include "engine/platform/stopwatch.h"
#include "engine/runtime/occupancy.h"

#include <unordered_map>

namespace fuselens {
namespace {

using KnownKernels = std::unordered_map<std::string, std::shared_ptr<const CompiledKernel>>;

/// Kernels that an earlier attempt compiled are not asked for again, so that they do not count as cache hits.
void compileKernels(Plan& plan, const Target& target, KernelCompiler& compiler, KnownKernels& known,
                    CompileReport* log) {
    Stopwatch stopwatch;
    std::vector<const KernelReport*> fresh = kernelsOf(plan);
    std::erase_if(fresh, [&](const KernelReport* kernel) { return known.contains(kernel->source); });
    const auto results = compiler.compile(fresh, target.arch, log);
    for (size_t i = 0; i < fresh.size(); ++i)
        known.try_emplace(fresh[i]->source, results[i]);

    for (SegmentReport& segment : plan.segments) {
        for (KernelReport& kernel : segment.kernels) {
            const CompiledKernel& compiled = *known.at(kernel.source);
            kernel.registers = compiled.registers;
            kernel.spillBytes = compiled.spillBytes;
            fillOccupancy(kernel, target);
        }
    }
    plan.hostMs["compile"] = stopwatch.lapMs();
}

int64_t spillBytesOf(const SegmentReport& segment) {
    int64_t bytes = 0;
    for (const KernelReport& kernel : segment.kernels)
        bytes += kernel.spillBytes.value();
    return bytes;
}

} // namespace

Plan compilePlan(const Graph& graph, PlanOptions options, KernelCompiler& compiler, CompileReport* log,
                 const Planner& planner) {
    KnownKernels known;
    Plan plan;
    const auto attempt = [&] {
        const std::map<std::string, double> earlierMs = std::move(plan.hostMs);
        plan = planner(graph, options);
        compileKernels(plan, options.target, compiler, known, log);
        for (const auto& [phase, ms] : earlierMs)
            plan.hostMs[phase] += ms;
    };

    // For each segment that has spilled: its fewest bytes so far, and the earliest value of `spills` that gave them.
    std::map<int, std::pair<int64_t, int>> best;
    for (bool again = true; again;) {
        attempt();
        again = false;
        for (int segment = 0; segment < plan.segments.size(); ++segment) {
            const int64_t bytes = spillBytesOf(plan.segments[segment]);
            if (bytes == 0 && !best.contains(segment))
                continue;
            int& spills = options.spills[segment];
            auto& record = best.try_emplace(segment, bytes, spills).first->second;
            record = std::min(record, {bytes, spills});
            if (bytes > 0 && spills < spillRetries) {
                ++spills;
                again = true;
            }
        }
    }

    const std::map<int, int> latest = options.spills;
    for (const auto& [segment, record] : best)
        options.spills[segment] = record.second;
    if (options.spills != latest)
        attempt();
    return plan;
}

} // namespace fuselens
