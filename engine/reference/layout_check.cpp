#include "engine/reference/layout_check.h"

#include "engine/ir/print.h"
#include "engine/platform/error.h"
#include "engine/reference/judge.h"

#include <fmt/core.h>

namespace fuselens {
namespace {

bool hasStrides(const TensorRef& tensor, const Shape& strides) {
    for (size_t axis = 0; axis < strides.size(); ++axis)
        if (tensor.sizes[axis] > 1 && tensor.strides[axis] != strides[axis])
            return elementCount(tensor.sizes) == 0;
    return true;
}

std::string layoutFault(const Graph& graph, const Plan& plan, size_t index) {
    const GraphOutput& output = graph.outputs[index];
    const Node& node = graph[output.node];
    const TensorRef& tensor = plan.outputs[index];
    const DType type = tensor.type == DType::UInt64 ? DType::Int : tensor.type;
    if (tensor.sizes != node.shape || type != node.type)
        return fmt::format("it is {}{}, and should be {}{}", nameOf(type), shapeText(tensor.sizes), nameOf(node.type),
                           shapeText(node.shape));

    const Shape strides = output.overwrites >= 0 ? graph.inputs[output.overwrites].strides
                          : output.order         ? denseStrides(node.shape, *output.order)
                                                 : tensor.strides;
    if (!hasStrides(tensor, strides))
        return fmt::format("its strides are {}, and should be {}", shapeText(tensor.strides), shapeText(strides));

    const Buffer& buffer = plan.buffers.at(tensor.buffer);
    const bool isInput = buffer.role == Buffer::Role::Input;
    if (output.overwrites >= 0 && !(isInput && buffer.slot == output.overwrites && tensor.offset == 0))
        return fmt::format("it does not lie in input {}", output.overwrites);
    if (output.overwrites < 0 && output.isComputed && isInput)
        return fmt::format("it is computed, but shares the memory of input {}", buffer.slot);
    for (size_t other = 0; other < index && !isInput; ++other)
        if (plan.outputs[other].buffer == tensor.buffer &&
            (output.viewedTensor < 0 || graph.outputs[other].viewedTensor != output.viewedTensor))
            return fmt::format("it shares the memory of output {}, of which it is no view", other);
    const int64_t span = storageSpan(tensor.sizes, tensor.strides);
    if (!isInput && span > 0 && (tensor.offset + span) * bytesOf(type) > buffer.bytes)
        return "it reaches past the end of its buffer";
    return {};
}

} // namespace

std::optional<CheckReport> findLayoutFaults(const Graph& graph, const Plan& plan, const std::string& ran) {
    ensure(plan.outputs.size() == graph.outputs.size(), "a Plan with the Graph's outputs");
    Judgement judgement = {.notes = {"No values were checked."}};
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
        const std::string fault = layoutFault(graph, plan, i);
        judgement.checks.push_back({.verdict = fault.empty() ? Verdict::Exact : Verdict::Wrong, .detail = fault});
    }
    CheckReport report = reportOf(graph, std::move(judgement), ran);
    std::erase_if(report.outputs, [](const OutputCheck& check) { return check.verdict != Verdict::Wrong; });
    return report.outputs.empty() ? std::nullopt : std::optional(report);
}

std::optional<int> segmentWriting(const Plan& plan, size_t output) {
    for (size_t segment = 0; segment < plan.segments.size(); ++segment)
        for (const NodeId id : plan.segments[segment].writes)
            if (const auto location = plan.locations.find(id);
                location != plan.locations.end() && location->second.buffer == plan.outputs[output].buffer)
                return segment;
    return std::nullopt;
}

} // namespace fuselens
