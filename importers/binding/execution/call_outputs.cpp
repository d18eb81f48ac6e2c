#include "importers/binding/execution/call_outputs.h"

#include "importers/binding/conversions.h"

#include <algorithm>

namespace fuselens {
namespace {

/// Whether a buffer can be allocated as this output itself.
bool spansBuffer(const GraphOutput& output, const TensorRef& tensor, const Buffer& buffer) {
    return output.declaredType == tensor.type && isSame(tensor.offset, 0) &&
           isProvablyAtMost(buffer.bytes, symbolicSpan(tensor.sizes, tensor.strides) * bytesOf(tensor.type));
}

/// Any other buffer is allocated as 8-byte words, so that it can be viewed as any stored type.
TensorRef asWords(const Buffer& buffer) {
    return {.type = DType::Int, .sizes = {buffer.bytes}, .strides = {1}};
}

Object tupleOf(const Shape& sizes, const SizeValues& values) {
    Object tuple(PyTuple_New(std::ssize(sizes)));
    for (Py_ssize_t axis = 0; axis < std::ssize(sizes); ++axis)
        PyTuple_SetItem(tuple.get(), axis, toPython(values(sizes.symbolic(axis))).release());
    return tuple;
}

} // namespace

CallOutputs::CallOutputs(const TorchBridge& torch, const Graph& graph, const Plan& plan, int device) : m_torch(torch) {
    std::vector<int> positions(plan.buffers.size(), -1);
    for (size_t i = 0; i < plan.buffers.size(); ++i) {
        if (plan.buffers[i].role == Buffer::Role::Output) {
            positions[i] = static_cast<int>(m_allocations.size());
            m_allocations.push_back({asWords(plan.buffers[i])});
        }
    }

    std::vector<Object> outputs;
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
        const GraphOutput& output = graph.outputs[i];
        const TensorRef& tensor = plan.outputs[i];
        if (!output.returned)
            continue;
        m_returned.push_back(&tensor);
        const Buffer& buffer = plan.buffers[tensor.buffer];
        const int position = positions[tensor.buffer];
        const bool ownsBuffer =
            position >= 0 && m_allocations[position].tensor.buffer < 0 && spansBuffer(output, tensor, buffer);
        if (ownsBuffer)
            m_allocations[position].tensor = tensor;
        outputs.push_back(
            makeTuple({toPython(output.declaredType), toPython(tensor.type), toPython(position), toPython(ownsBuffer),
                       toPython(buffer.role == Buffer::Role::Input ? buffer.slot : -1), toPython(output.overwrites)}));
    }

    const Object types = makeList(m_allocations, [](const Allocation& each) { return toPython(each.tensor.type); });
    const Object described = makeList(outputs, [](const Object& output) { return output; });
    const std::vector<Object> made =
        unpack(torch.hooks().attribute("prepare_outputs").call({toPython(device), types, described}).get(), 2);
    const std::vector<Object> allocators = toVector(made[0].get(), Object::borrowed);
    for (size_t i = 0; i < allocators.size(); ++i)
        m_allocations[i].allocator = allocators[i];
    m_assemble = made[1];
    m_addresses.resize(m_allocations.size());
}

void CallOutputs::setSizes(const SizeValues& values) {
    for (Allocation& allocation : m_allocations) {
        const TensorRef& tensor = allocation.tensor;
        if (tensor.buffer >= 0) {
            allocation.sizes = tupleOf(tensor.sizes, values);
        } else {
            const int64_t words = ceilDiv(values(tensor.sizes.symbolic(0)), bytesOf(tensor.type));
            allocation.sizes = makeTuple({toPython(std::max<int64_t>(words, 1))});
        }
        allocation.strides = tupleOf(tensor.strides, values);
    }
    if (!m_assemble.isNone())
        m_layouts = makeList(m_returned, [&](const TensorRef* tensor) {
            return makeTuple(
                {tupleOf(tensor->sizes, values), tupleOf(tensor->strides, values), toPython(values(tensor->offset))});
        });
}

Object CallOutputs::allocate() {
    Object buffers(PyList_New(std::ssize(m_allocations)));
    for (size_t i = 0; i < m_allocations.size(); ++i) {
        const Allocation& allocation = m_allocations[i];
        Object tensor = allocation.allocator.call({allocation.sizes, allocation.strides});
        m_addresses[i] = m_torch.read(tensor.get(), m_allocated).address;
        PyList_SetItem(buffers.get(), static_cast<Py_ssize_t>(i), tensor.release());
    }
    return buffers;
}

Object CallOutputs::assemble(PyObject* inputs, Object buffers) const {
    return m_assemble.isNone() ? std::move(buffers) : m_assemble.call({Object::borrowed(inputs), buffers, m_layouts});
}

} // namespace fuselens
