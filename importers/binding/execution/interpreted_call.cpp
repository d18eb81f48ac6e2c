#include "importers/binding/execution/interpreted_call.h"

#include "engine/reference/index_ranges.h"
#include "engine/reference/interpreter.h"

#include <cstring>

namespace fuselens {
namespace {

void store(const HostTensor& from, const TensorRef& to, DevicePointer buffer) {
    const int64_t width = bytesOf(from.type);
    Shape position(from.sizes.size());
    int64_t source = 0;
    int64_t target = to.offset;
    for (int64_t left = elementCount(from.sizes); left > 0; --left) {
        std::memcpy(reinterpret_cast<std::byte*>(buffer) + target * width, from.bytes.data() + source * width, width);
        for (auto axis = std::ssize(position) - 1; axis >= 0; --axis) {
            const int64_t step = position[axis] + 1 < from.sizes[axis] ? 1 : -position[axis];
            position[axis] += step;
            source += step * from.strides[axis];
            target += step * to.strides[axis];
            if (step == 1)
                break;
        }
    }
}

} // namespace

void interpretCall(const Graph& graph, const Plan& plan, std::span<const CallArgument> arguments,
                   GeneratorState generator, std::span<const DevicePointer> outputs) {
    std::map<int, DevicePointer> addresses;
    for (int buffer = 0; buffer < std::ssize(plan.buffers); ++buffer)
        if (plan.buffers[buffer].role == Buffer::Role::Output)
            addresses.emplace(buffer, outputs[addresses.size()]);

    requireIndicesInRange({hostMachine(), graph, arguments, generator});
    // The other outputs are inputs, which the interpreter has written, or views of them.
    const std::vector<HostTensor> results = evaluate(graph, arguments, generator);
    for (size_t i = 0; i < results.size(); ++i)
        if (const auto found = addresses.find(plan.outputs[i].buffer); found != addresses.end())
            store(results[i], plan.outputs[i], found->second);
}

} // namespace fuselens
