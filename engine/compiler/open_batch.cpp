#include "engine/compiler/open_batch.h"

#include "engine/ir/batch.h"

#include <algorithm>
#include <utility>

namespace fuselens {

bool batchLeadsEverywhere(const Graph& graph, const Layouts& layouts, int64_t batch) {
    const auto grows = [&](int64_t size) { return growsWith(batch, size); };
    for (NodeId id = 0; id < graph.size(); ++id) {
        const Shape& shape = graph[id].shape;
        const bool leads = growsWith(batch, shape);
        if (std::ranges::count_if(shape, grows) != (leads ? 1 : 0) || (leads && layouts[id].order[0] != 0))
            return false;
    }
    return true;
}

bool onlyOutputsGrow(const Plan& plan) {
    for (size_t i = 0; i < plan.outputs.size(); ++i) {
        const TensorRef& output = plan.outputs[i];
        const Buffer& buffer = plan.buffers[output.buffer];
        const int64_t bytes = storageSpan(output.sizes, output.strides) * bytesOf(output.type);
        if (buffer.role != Buffer::Role::Output || bytes != buffer.bytes ||
            buffer.grows != (growsWith(plan.batch->size, output.sizes) && output.strides[0] != 0) ||
            plan.graph.outputs[i].declaredType != output.type)
            return false;
    }
    return std::ranges::none_of(
        plan.buffers, [](const Buffer& buffer) { return buffer.grows && buffer.role == Buffer::Role::Scratch; });
}

Plan atBatch(Plan plan, int64_t size) {
    const int64_t planned = std::exchange(plan.batch.value().size, size);
    const auto bytesLost = [&](const Node& node) -> int64_t {
        if (node.kind == Kind::Input && growsWith(planned, node.shape) && plan.graph.inputs[node.slot].strides[0] == 0)
            return 0;
        return (elementCount(node.shape) - elementCount(withBatch(node.shape, planned, size))) * bytesOf(node.type);
    };
    for (SegmentReport& segment : plan.segments) {
        for (const NodeId id : segment.reads) {
            segment.bytes -= bytesLost(plan.graph[id]);
            plan.compulsoryBytes -= plan.graph[id].kind == Kind::Input ? bytesLost(plan.graph[id]) : 0;
        }
        for (const NodeId id : segment.writes) {
            segment.bytes -= bytesLost(plan.graph[id]);
            plan.compulsoryBytes -= bytesLost(plan.graph[id]);
        }
    }
    plan.graph = withBatch(plan.graph, planned, size);
    for (Buffer& buffer : plan.buffers) {
        if (buffer.role == Buffer::Role::Input) {
            const GraphInput& input = plan.graph.inputs[buffer.slot];
            buffer.bytes = storageSpan(input.sizes, input.strides) * bytesOf(input.type);
        } else if (buffer.grows) {
            buffer.bytes = buffer.bytes / planned * size;
        }
    }
    for (TensorRef& output : plan.outputs)
        output.sizes = withBatch(output.sizes, planned, size);
    for (auto& [id, location] : plan.locations)
        location.sizes = withBatch(location.sizes, planned, size);
    for (const Step& step : plan.steps)
        if (const auto& launch = std::get<KernelLaunch>(step.work); launch.grid)
            plan.segments[step.segment].kernels[launch.kernel].grid[0] = launch.grid->blocksFor(size);
    return plan;
}

} // namespace fuselens
