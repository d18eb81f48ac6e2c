#include "importers/binding/execution/prepared_call.h"

#include "engine/bind/bind.h"
#include "engine/compiler/open_batch.h"
#include "engine/ir/batch.h"
#include "engine/runner/new_batch.h"
#include "engine/runner/tuned_plan.h"
#include "importers/binding/conversions.h"
#include "importers/binding/execution/interpreted_call.h"

#include <algorithm>

namespace fuselens {

PreparedCall::PreparedCall(Engine& engine, const Definition& definition, const CallInputs& inputs)
    : m_engine(engine), m_graph(fuselens::bind(definition, inputs.descriptions())), m_signature(inputs.signature()) {
    for (size_t slot = 0; slot < m_graph.inputs.size(); ++slot)
        if (m_graph.inputs[slot].pinned)
            m_pinned.emplace_back(slot, inputs.arguments()[slot].scalar);

    if (engine.onGpu) {
        m_device = &engine.device(inputs.device());
        compile(definition, inputs);
        m_device->makeCurrent();
        m_executor = std::make_unique<Executor>(*m_device, m_plan, ExecutorOptions{.borrowsScratch = true});
        if (m_executor->checksIndices())
            engine.indexFaults.watch(*m_device);
    } else {
        m_plan = makePlan(m_graph, {});
    }
    prepareOutputs(inputs.device());
}

void PreparedCall::compile(const Definition& definition, const CallInputs& inputs) {
    const PlanOptions options{.target = m_device->target()};
    if (auto tuned = compileIfTuned({definition, inputs.descriptions(), options}, m_graph, m_engine.compiler)) {
        m_plan = std::move(*tuned);
        return;
    }
    auto open = compileForAnyBatch(definition, inputs.descriptions(), m_graph, options, m_engine.compiler);
    if (!open) {
        m_plan = compilePlan(m_graph, options, m_engine.compiler);
        return;
    }
    m_plan = std::move(open->plan);
    for (const int slot : open->inputs)
        m_batchWords.push_back(inputs.leadingSizeWord(slot));
    m_batch = m_signature[m_batchWords[0]];
}

Graph PreparedCall::graph() const {
    return m_plan.batch ? withBatch(m_plan.graph, m_plan.batch->size, m_batch) : m_graph;
}

Plan PreparedCall::plan() const {
    return m_plan.batch ? atBatch(m_plan, m_batch) : m_plan;
}

bool PreparedCall::switchTo(const CallInputs& inputs) {
    const std::vector<int64_t>& signature = inputs.signature();
    if (signature.size() != m_signature.size())
        return false;
    const int64_t batch = m_plan.batch ? signature[m_batchWords[0]] : 0;
    if (m_plan.batch && (batch < smallestOpenBatch || batch > m_plan.batch->largest))
        return false;
    for (const size_t word : m_batchWords)
        m_signature[word] = batch;
    const auto holds = [&](const auto& pin) { return inputs.arguments()[pin.first].scalar == pin.second; };
    if (signature != m_signature || !std::ranges::all_of(m_pinned, holds))
        return false;
    m_batch = batch;
    return true;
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
    const Object batch = toPython(m_plan.batch ? m_plan.batch->size : 0);
    const std::vector<Object> made =
        unpack(prepare.call({toPython(device), toPython(bufferBytes), outputs, batch}).get(), 2);
    m_allocators = toVector(made[0].get(), Object::borrowed);
    m_assemble = made[1];
    m_addresses.resize(m_allocators.size());
}

void PreparedCall::launch(const CallInputs& inputs, GeneratorState generator, IndexCheckLag& lag) {
    void* const stream = m_engine.torch.currentStream(inputs.device());
    const BorrowedMemory scratch(m_engine.torch, m_executor->scratchBytes(), stream);

    // The GIL is held from here until the launch, so no other thread can change the Device's stream.
    m_device->makeCurrent();
    m_device->setStream(stream);
    if (m_plan.batch)
        m_executor->setBatch(m_batch);
    if (scratch.address())
        m_executor->lendScratch(scratch.address());
    m_executor->run(inputs.arguments(), generator, m_addresses);

    // The first call has waited for the planner anyway, so it can afford to report its own indices.
    if (m_executor->checksIndices() && !m_device->isCapturing())
        lag.afterLaunch(*m_device, stream, !std::exchange(m_hasRun, true));
    m_engine.indexFaults.raise();
}

Object PreparedCall::run(const CallInputs& inputs, PyObject* objects, IndexCheckLag& lag) {
    Object buffers(PyList_New(std::ssize(m_allocators)));
    for (size_t i = 0; i < m_allocators.size(); ++i) {
        Object tensor = m_plan.batch ? m_allocators[i].call({toPython(m_batch)}) : m_allocators[i].call();
        m_addresses[i] = m_engine.torch.read(tensor.get(), m_layout).address;
        PyList_SetItem(buffers.get(), static_cast<Py_ssize_t>(i), tensor.release());
    }

    const RandomStart random =
        m_graph.generatorDraws() > 0 ? m_engine.torch.startRandom(inputs.device()) : RandomStart{};
    if (m_executor)
        launch(inputs, random.generator, lag);
    else
        interpretCall(m_graph, m_plan, inputs.arguments(), random.generator, m_addresses);
    return m_assemble.isNone() ? buffers : m_assemble.call({Object::borrowed(objects), buffers, toPython(m_batch)});
}

} // namespace fuselens
