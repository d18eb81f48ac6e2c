#include "engine/runner/describe.h"

#include "engine/ir/print.h"
#include "engine/report/experiment_text.h"
#include "engine/report/kernel_names.h"
#include "engine/report/statistics.h"
#include "engine/report/stored_twice.h"
#include "engine/report/wording.h"
#include "engine/tuning/compile_plan.h"

#include <algorithm>
#include <unordered_set>

namespace fuselens {
namespace {

OpReport describeOp(const Graph& graph, NodeId id, const Definition& definition,
                    const std::vector<std::string>& names) {
    const Node& node = graph[id];
    const bool isNamed = node.origin >= 0 && node.origin < definition.valueNames.size();
    const bool isLocated = node.origin >= 0 && node.origin < definition.valueLocations.size();
    return {.name = std::string(opNameOf(node)),
            .text = nodeText(graph, id, names),
            .operands = node.operands,
            .shape = node.shape,
            .dtype = node.type,
            .line = node.line,
            .variable = isNamed ? definition.valueNames[node.origin] : "",
            .value = node.origin >= 0 ? std::optional(node.origin) : std::nullopt,
            .location = isLocated ? std::optional(definition.valueLocations[node.origin]) : std::nullopt};
}

OutputReport describeOutput(const Plan& plan, const GraphOutput& output, const TensorRef& tensor) {
    OutputReport report{tensor.sizes, output.declaredType, tensor.strides, output.node};
    if (isComplex(output.declaredType)) {
        report.shape.pop_back();
        report.strides.pop_back();
        for (int64_t& stride : report.strides)
            stride /= 2;
    }
    if (plan.buffers[tensor.buffer].role == Buffer::Role::Input)
        report.viewOfInput = plan.buffers[tensor.buffer].slot;
    else // An output that views a stored tensor is shown with the op that a segment writes.
        while (!plan.locations.contains(report.op) && elementCount(tensor.sizes) > 0)
            report.op = plan.graph[report.op].operands[0];
    return report;
}

/// A reduction's results are stored one by one, outside the vectorised code whose accesses the generator lists.
void addResultStores(const FusionReport& fusion, SegmentReport& segment) {
    const bool reduces = segment.scheduler.ends_with("reduction") || segment.scheduler.ends_with("persistent");
    if (!reduces || segment.kernels.empty())
        return;
    for (const int op : segment.writes) {
        const auto stores = [op](const KernelReport& kernel) {
            return std::ranges::any_of(kernel.accesses,
                                       [op](const AccessReport& access) { return access.op == op && access.isStore; });
        };
        if (std::ranges::none_of(segment.kernels, stores))
            segment.kernels.back().accesses.push_back({.op = op,
                                                       .isStore = true,
                                                       .vectorBytes = bytesOf(fusion.ops[op].dtype),
                                                       .limit = "each result of a reduction is stored by itself",
                                                       .strides = fusion.ops[op].strides,
                                                       .bytes = bytesOfOps(fusion, {op})});
    }
}

} // namespace

void describeFloor(const Plan& plan, FusionReport& fusion) {
    const double copy = medianUs(fusion, "copy").value_or(plan.floor.copyUs) * neededShareOfCopy(fusion);
    fusion.cost.floorUs = std::max(copy + plan.floor.secondPassUs, plan.floor.arithmeticUs);
}

void describePlan(const Plan& plan, FusionReport& fusion) {
    fusion.ops.clear();
    const std::vector<std::string> names = nodeNames(plan.graph);
    for (NodeId id = 0; id < plan.graph.size(); ++id) {
        fusion.ops.push_back(describeOp(plan.graph, id, fusion.source.definition, names));
        if (nameOfOp(fusion, id) != names[id])
            fusion.ops[id].label = names[id];
    }
    for (NodeId id = 0; id < plan.graph.size(); ++id)
        if (plan.graph[id].kind == Kind::Input)
            fusion.ops[id].strides = plan.graph.inputs[plan.graph[id].slot].strides;
    for (const auto& [id, tensor] : plan.locations)
        fusion.ops[id].strides = tensor.strides;
    fusion.outputs.clear();
    for (size_t i = 0; i < plan.outputs.size(); ++i) {
        if (plan.graph.outputs[i].returned)
            fusion.outputs.push_back(describeOutput(plan, plan.graph.outputs[i], plan.outputs[i]));
    }
    fusion.segments = plan.segments;
    KernelNamer namer(plan.graph);
    for (SegmentReport& segment : fusion.segments)
        for (KernelReport& kernel : segment.kernels)
            namer.rename(kernel);
    fusion.cuts = plan.cuts;
    fusion.conditions = plan.conditions;
    fusion.recompileReason = plan.recompileReason;
    fusion.launches = static_cast<int>(plan.steps.size());
    std::unordered_set<std::string_view> sources;
    for (const KernelReport* kernel : kernelsOf(plan))
        sources.insert(kernel->source);
    fusion.distinctKernels = static_cast<int>(sources.size());
    fusion.compulsoryBytes = plan.compulsoryBytes;
    fusion.cost = plan.cost;
    fusion.peak = plan.peak;
    describeFloor(plan, fusion);
    for (SegmentReport& segment : fusion.segments)
        addResultStores(fusion, segment);
    for (SegmentReport& segment : fusion.segments)
        for (KernelReport& kernel : segment.kernels)
            for (AccessReport& access : kernel.accesses)
                if (access.strides.size() == fusion.ops[access.op].shape.size())
                    access.layout = nameOfLayout(fusion.ops[access.op].shape, access.strides);
    for (const auto& [phase, ms] : plan.hostMs)
        fusion.hostMs[phase] = ms;
}

} // namespace fuselens
