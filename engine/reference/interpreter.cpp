#include "engine/reference/interpreter.h"

#include "engine/reference/evaluation.h"

namespace fuselens {
namespace {

Tensor viewOf(HostTensor& tensor) {
    return borrowedTensor(reinterpret_cast<DevicePointer>(tensor.bytes.data()), tensor.type, tensor.sizes,
                          tensor.strides);
}

} // namespace

std::vector<HostTensor> evaluate(const Graph& graph, std::span<const CallArgument> arguments,
                                 GeneratorState generator) {
    DryMachine dry;
    int64_t outputBytes = 0;
    for (const Tensor& output : interpretOutputs({dry, graph, arguments, generator}))
        outputBytes += output.count() * bytesOf(output.type);
    requireFreeMemory(dry.peakBytes() + outputBytes, "Running this fusion on the CPU", "Use smaller inputs or a GPU.");

    Machine& host = hostMachine();
    const std::vector<Tensor> values = interpretOutputs({host, graph, arguments, generator});
    std::vector<HostTensor> results;
    for (size_t i = 0; i < values.size(); ++i) {
        const Tensor& value = values[i];
        const Axes order = graph.outputs[i].order.value_or(identityAxes(value.sizes.size()));
        results.push_back({value.type, value.sizes, denseStrides(value.sizes, order),
                           std::vector<std::byte>(value.count() * bytesOf(value.type))});
        copyInto(host, viewOf(results.back()), value);
    }
    // Inputs are overwritten last, since the values above may be views of their old contents.
    for (size_t i = 0; i < results.size(); ++i)
        if (const int slot = graph.outputs[i].overwrites; slot >= 0)
            copyInto(
                host,
                borrowedTensor(arguments[slot].address, results[i].type, results[i].sizes, graph.inputs[slot].strides),
                viewOf(results[i]));
    return results;
}

} // namespace fuselens
