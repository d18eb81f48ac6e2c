#include "importers/binding/result_values.h"

#include "engine/bind/bind.h"
#include "engine/reference/input_data.h"
#include "engine/reference/interpreter.h"

#include <algorithm>

namespace fuselens {
namespace {

/// A step computes one element, or one term of a matmul. A higher limit serves larger fusions, but slows `inspect`.
constexpr double maxSteps = 1 << 23;

double stepsOf(const Case& source, const Graph& graph) {
    double steps = 0;
    for (const StorageRecipe& storage : source.storages)
        steps += static_cast<double>(storage.count);
    for (NodeId id = 0; id < graph.size(); ++id) {
        const Node& node = graph[id];
        const int64_t terms = node.kind == Kind::Matmul ? graph[node.operands[0]].shape.back() : 1;
        steps += static_cast<double>(elementCount(node.shape)) * static_cast<double>(std::max<int64_t>(terms, 1));
    }
    return steps;
}

} // namespace

std::map<int, std::vector<std::byte>> resultValues(const Case& source) {
    const Graph graph = fuselens::bind(source);
    if (stepsOf(source, graph) > maxSteps)
        return {};
    const InputData inputs(source);
    std::vector<HostTensor> tensors = evaluate(graph, inputs.arguments());

    std::map<int, std::vector<std::byte>> values;
    for (int position = 0; position < std::ssize(tensors); ++position) {
        const GraphOutput& output = graph.outputs[position];
        if (output.overwrites < 0 || graph.inputs[output.overwrites].strides == tensors[position].strides)
            values.emplace(position, std::move(tensors[position].bytes));
    }
    return values;
}

} // namespace fuselens
