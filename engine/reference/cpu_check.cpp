#include "engine/reference/judge.h"
#include "engine/reference/layout_check.h"

namespace fuselens {
namespace {

constexpr const char* ranInterpreter = "interpreter";
/// One core's time for one element of one job, from SwiGLU and softmax on an x86 virtual machine. Products cost twice
/// it.
constexpr double secondsPerElement = 40e-9;

Judgement judgeInterpreter(Machine& machine, const Graph& graph, const Plan& plan,
                           std::span<const CallArgument> arguments, const CheckOptions& options) {
    const std::vector<Tensor> outputs = interpretOutputs({machine, plan.graph, arguments, options.generator});
    return judge({machine, graph, arguments, options.generator}, outputClaims(graph, outputs, options.eager));
}

} // namespace

HostCost costOfCheckOnCpu(const Graph& graph, const Plan& plan, int64_t inputBytes) {
    DryMachine dry;
    judgeInterpreter(dry, graph, plan, std::vector<CallArgument>(graph.inputs.size()), {});
    const double elements = dry.elementsTouched() + static_cast<double>(inputBytes) / sizeof(float);
    return {dry.peakBytes() + inputBytes, elements * secondsPerElement / hostCores()};
}

CheckReport checkOnCpu(const Graph& graph, const Plan& plan, std::span<const CallArgument> arguments,
                       const CheckOptions& options) {
    if (std::optional<CheckReport> faults = findLayoutFaults(graph, plan, ranInterpreter))
        return *faults;
    CheckReport report =
        reportOf(graph, judgeInterpreter(hostMachine(), graph, plan, arguments, options), ranInterpreter);
    for (size_t i = 0; i < report.outputs.size() && !report.firstBadSegment; ++i)
        if (report.outputs[i].verdict == Verdict::Wrong)
            report.firstBadSegment = segmentWriting(plan, i);
    return report;
}

} // namespace fuselens
