#include "importers/binding/execution/prepared_call.h"

#include "engine/bind/bind.h"
#include "engine/compiler/open_plan.h"
#include "engine/platform/error.h"
#include "engine/runner/tuned_plan.h"
#include "importers/binding/execution/interpreted_call.h"

#include <algorithm>

namespace fuselens {

PreparedCall::PreparedCall(Engine& engine, const Definition& definition, const CallInputs& inputs,
                           std::span<const CallDescription> earlier, std::string whyCompiled)
    : m_engine(engine), m_planned(inputs.descriptions().begin(), inputs.descriptions().end()),
      m_whyCompiled(std::move(whyCompiled)), m_graph(fuselens::bind(definition, inputs.descriptions())) {
    if (engine.onGpu)
        m_device = &engine.device(inputs.device());
    makePlanFor(definition, inputs, earlier);
    const Graph& bound = m_open ? m_open->graph : m_graph;
    for (int slot = 0; slot < std::ssize(bound.inputs); ++slot) {
        const bool isOpen = m_open && m_open->inputs.described()[slot].openScalar;
        if (isOpen || bound.inputs[slot].pinned)
            m_pinned.push_back({slot, inputs.arguments()[slot].scalar, isOpen});
    }

    if (m_device) {
        m_device->makeCurrent();
        m_executor = std::make_unique<Executor>(*m_device, ownPlan(), ExecutorOptions{.borrowsScratch = true});
        if (m_executor->checksIndices())
            engine.indexFaults.watch(*m_device);
    }
    m_outputs.emplace(engine.torch, m_graph, ownPlan(), inputs.device());
    if (m_open)
        ensure(m_open->serves(inputs.descriptions(), m_sizes), "a Plan to serve the call that it was made for");
    takeSizes(inputs);
}

void PreparedCall::makePlanFor(const Definition& definition, const CallInputs& inputs,
                               std::span<const CallDescription> earlier) {
    const PlanOptions options{.target = m_device ? m_device->target() : Target()};
    KernelCompiler& compiler = m_engine.compiler;
    if (auto tuned =
            m_device ? compileIfTuned({definition, inputs.descriptions(), options}, m_graph, compiler) : std::nullopt)
        m_exactPlan = std::move(*tuned);
    else if (OpenInputs open(inputs.descriptions(), m_graph, earlier); open.isAnyOpen())
        m_open = planOpenFusion(definition, std::move(open), options, m_device ? &compiler : nullptr);
    else
        m_exactPlan = m_device ? compilePlan(m_graph, options, compiler) : makePlan(m_graph, options);
}

Graph PreparedCall::graph() const {
    return m_open ? withValues(m_open->graph, std::cref(m_sizes)) : m_graph;
}

Plan PreparedCall::plan() const {
    Plan plan = m_open ? withValues(m_open->plan, m_sizes) : m_exactPlan;
    plan.recompileReason = m_whyCompiled;
    return plan;
}

int PreparedCall::findChangedScalar(const CallInputs& inputs, bool ignoresOpen) const {
    for (const auto& [slot, value, isOpen] : m_pinned)
        if (!(isOpen && ignoresOpen) && inputs.arguments()[slot].scalar != value)
            return slot;
    return -1;
}

bool PreparedCall::isSetTo(const CallInputs& inputs) const {
    return inputs.signature() == m_signature && findChangedScalar(inputs, false) < 0;
}

bool PreparedCall::switchTo(const CallInputs& inputs) {
    const bool isSameDevice = inputs.device() == m_signature.back();
    if (!m_open || !isSameDevice || !m_open->serves(inputs.descriptions(), m_trialSizes) ||
        findChangedScalar(inputs, true) >= 0)
        return false;
    std::swap(m_sizes, m_trialSizes);
    takeSizes(inputs);
    return true;
}

std::string PreparedCall::refusalOf(const CallInputs& inputs) const {
    if (inputs.device() != m_signature.back())
        return "the inputs are on another GPU";
    std::string difference =
        m_open ? m_open->refusalOf(inputs.descriptions()) : differenceBetween(m_planned, inputs.descriptions(), {});
    if (difference.empty())
        return fmt::format("input{} has another value, and that scalar shapes the Graph",
                           findChangedScalar(inputs, true));
    return difference;
}

void PreparedCall::takeSizes(const CallInputs& inputs) {
    m_signature = inputs.signature();
    for (PinnedScalar& pinned : m_pinned)
        pinned.value = inputs.arguments()[pinned.slot].scalar;
    m_outputs->setSizes(m_sizes);
    if (m_open && m_executor)
        m_executor->setSizes(m_sizes);
}

void PreparedCall::launch(const CallInputs& inputs, GeneratorState generator, IndexCheckLag& lag) {
    void* const stream = m_engine.torch.currentStream(inputs.device());
    const BorrowedMemory scratch(m_engine.torch, m_executor->scratchBytes(), stream);

    // The GIL is held from here until the launch, so no other thread can change the Device's stream.
    m_device->makeCurrent();
    m_device->setStream(stream);
    if (scratch.address())
        m_executor->lendScratch(scratch.address());
    m_executor->run(inputs.arguments(), generator, m_outputs->addresses());

    // The first call has waited for the planner anyway, so it can afford to report its own indices.
    if (m_executor->checksIndices() && !m_device->isCapturing())
        lag.afterLaunch(*m_device, stream, !std::exchange(m_hasRun, true));
    m_engine.indexFaults.raise();
}

Object PreparedCall::run(const CallInputs& inputs, PyObject* objects, IndexCheckLag& lag) {
    Object buffers = m_outputs->allocate();
    const RandomStart random =
        m_graph.generatorDraws() > 0 ? m_engine.torch.startRandom(inputs.device()) : RandomStart{};
    if (m_executor)
        launch(inputs, random.generator, lag);
    else if (m_open)
        interpretCall(graph(), plan(), inputs.arguments(), random.generator, m_outputs->addresses());
    else
        interpretCall(m_graph, m_exactPlan, inputs.arguments(), random.generator, m_outputs->addresses());
    return m_outputs->assemble(objects, std::move(buffers));
}

} // namespace fuselens
