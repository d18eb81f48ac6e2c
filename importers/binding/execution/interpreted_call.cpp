#include "importers/binding/execution/interpreted_call.h"

#include "engine/reference/index_ranges.h"
#include "engine/reference/interpreter.h"

namespace fuselens {

void interpretCall(const Graph& graph, const Plan& plan, std::span<const CallArgument> arguments,
                   GeneratorState generator, std::span<const DevicePointer> outputs) {
    std::map<int, DevicePointer> addresses;
    for (int buffer = 0; buffer < std::ssize(plan.buffers); ++buffer)
        if (plan.buffers[buffer].role == Buffer::Role::Output)
            addresses.emplace(buffer, outputs[addresses.size()]);

    requireIndicesInRange({hostMachine(), graph, arguments, generator});
    // The other outputs are inputs, which the interpreter has written, or views of them.
    const std::vector<HostTensor> results = evaluate(graph, arguments, generator);
    for (size_t i = 0; i < results.size(); ++i) {
        const HostTensor& from = results[i];
        const TensorRef& to = plan.outputs[i];
        if (!addresses.contains(to.buffer))
            continue;
        const Tensor target =
            borrowedTensor(addresses[to.buffer] + to.offset * bytesOf(to.type), to.type, to.sizes, to.strides);
        copyInto(
            hostMachine(), target,
            borrowedTensor(reinterpret_cast<DevicePointer>(from.bytes.data()), from.type, from.sizes, from.strides));
    }
}

} // namespace fuselens
