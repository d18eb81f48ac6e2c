#include "engine/reference/judge.h"
#include "engine/reference/layout_check.h"

namespace fuselens {
namespace {

constexpr const char* ranInterpreter = "interpreter";

Judgement judgeInterpreter(Machine& machine, const Graph& graph, const Plan& plan,
                           std::span<const CallArgument> arguments, const CheckOptions& options) {
    const std::vector<Tensor> outputs = interpretOutputs({machine, plan.graph, arguments, options.generator});
    return judge({machine, graph, arguments, options.generator}, outputClaims(graph, outputs, options.eager));
}

} // namespace

void requireHostMemory(const Graph& graph, const Plan& plan, int64_t otherBytes) {
    DryMachine dry;
    judgeInterpreter(dry, graph, plan, std::vector<CallArgument>(graph.inputs.size()), {});
    requireFreeMemory(dry.peakBytes() + otherBytes, "Checking this fusion on the CPU");
}

CheckReport checkOnCpu(const Graph& graph, const Plan& plan, std::span<const CallArgument> arguments,
                       const CheckOptions& options) {
    if (std::optional<CheckReport> faults = findLayoutFaults(graph, plan, ranInterpreter))
        return *faults;
    requireHostMemory(graph, plan, 0);
    CheckReport report =
        reportOf(graph, judgeInterpreter(hostMachine(), graph, plan, arguments, options), ranInterpreter);
    for (size_t i = 0; i < report.outputs.size() && !report.firstBadSegment; ++i)
        if (report.outputs[i].verdict == Verdict::Wrong)
            report.firstBadSegment = segmentWriting(plan, i);
    return report;
}

} // namespace fuselens
