#include "importers/binding/execution/prepared_call.h"

#include "engine/bind/bind.h"
#include "engine/runtime/compile_plan.h"
#include "importers/binding/conversions.h"
#include "importers/binding/execution/interpreted_call.h"

#include <algorithm>

namespace fuselens {

PreparedCall::PreparedCall(Engine& engine, const Definition& definition, const CallInputs& inputs)
    : m_engine(engine), m_graph(fuselens::bind(definition, inputs.descriptions())) {
    for (size_t slot = 0; slot < m_graph.inputs.size(); ++slot)
        if (m_graph.inputs[slot].pinned)
            m_pinned.emplace_back(slot, inputs.arguments()[slot].scalar);

    if (engine.onGpu) {
        m_device = &engine.device(inputs.device());
        m_plan = compilePlan(m_graph, {.target = m_device->target()}, engine.compiler);
        m_hasScratch = std::ranges::any_of(m_plan.buffers, [](const Buffer& buffer) {
            return buffer.role == Buffer::Role::Scratch || buffer.role == Buffer::Role::Counters;
        });
        // The Executor zeroes its counters on this stream.
        useCurrentStream(inputs.device());
        m_executor = std::make_unique<Executor>(*m_device, m_plan);
    } else {
        m_plan = makePlan(m_graph, {});
    }
    prepareOutputs(inputs.device());
}

bool PreparedCall::serves(const CallInputs& inputs) const {
    return std::ranges::all_of(m_pinned,
                               [&](const auto& pin) { return inputs.arguments()[pin.first].scalar == pin.second; });
}

void PreparedCall::prepareOutputs(int device) {
    std::vector<int64_t> bufferBytes;
    std::vector<int> positions(m_plan.buffers.size(), -1);
    for (size_t i = 0; i < m_plan.buffers.size(); ++i) {
        if (m_plan.buffers[i].role == Buffer::Role::Output) {
            positions[i] = static_cast<int>(bufferBytes.size());
            bufferBytes.push_back(m_plan.buffers[i].bytes);
        }
    }

    std::vector<size_t> returned;
    for (size_t i = 0; i < m_graph.outputs.size(); ++i)
        if (m_graph.outputs[i].returned)
            returned.push_back(i);
    const Object outputs = makeList(returned, [&](size_t i) {
        const GraphOutput& output = m_graph.outputs[i];
        const TensorRef& tensor = m_plan.outputs[i];
        const bool stored = tensor.buffer >= 0;
        const bool viewsInput = stored && m_plan.buffers[tensor.buffer].role == Buffer::Role::Input;
        return makeTuple({toPython(output.declaredType), toPython(tensor.type), toPython(tensor.sizes),
                          toPython(tensor.strides), toPython(tensor.offset),
                          toPython(stored ? positions[tensor.buffer] : -1),
                          toPython(viewsInput ? m_plan.buffers[tensor.buffer].slot : -1), toPython(output.overwrites)});
    });

    const Object prepare = m_engine.torch.hooks().attribute("prepare_outputs");
    const std::vector<Object> made = unpack(prepare.call({toPython(device), toPython(bufferBytes), outputs}).get(), 2);
    m_allocators = toVector(made[0].get(), Object::borrowed);
    m_assemble = made[1];
    m_addresses.resize(m_allocators.size());
}

void PreparedCall::useCurrentStream(int device) {
    void* stream = m_engine.torch.currentStream(device);
    // Calls share their scratch memory, so one on another stream must wait for the last.
    if (m_hasScratch && m_lastStream && *m_lastStream != stream)
        m_engine.torch.hooks()
            .attribute("wait_for_stream")
            .call({toPython(device), toPython(reinterpret_cast<uintptr_t>(*m_lastStream))});
    m_lastStream = stream;
    m_device->makeCurrent();
    m_device->setStream(stream);
}

Object PreparedCall::run(const CallInputs& inputs, PyObject* objects) {
    Object buffers(PyList_New(std::ssize(m_allocators)));
    for (size_t i = 0; i < m_allocators.size(); ++i) {
        Object tensor = m_allocators[i].call();
        m_addresses[i] = m_engine.torch.read(tensor.get(), m_layout).address;
        PyList_SetItem(buffers.get(), static_cast<Py_ssize_t>(i), tensor.release());
    }

    const int draws = m_graph.generatorDraws();
    const GeneratorState generator = draws > 0 ? m_engine.torch.draw(inputs.device(), draws) : GeneratorState{};
    if (m_executor) {
        useCurrentStream(inputs.device());
        m_executor->run(inputs.arguments(), generator, m_addresses);
    } else {
        interpretCall(m_graph, m_plan, inputs.arguments(), generator, m_addresses);
    }
    return m_assemble.isNone() ? buffers : m_assemble.call({Object::borrowed(objects), buffers});
}

} // namespace fuselens
