#include "engine/runner/request_state.h"

#include "engine/bind/bind.h"
#include "engine/platform/stopwatch.h"
#include "engine/profiler/call_timer.h"
#include "engine/profiler/counters.h"
#include "engine/profiler/kernel_timer.h"
#include "engine/reference/input_data.h"
#include "engine/runner/describe.h"
#include "engine/runner/open_fusion.h"
#include "engine/tuning/compile_plan.h"

namespace fuselens {
namespace {

using Phases = std::map<std::string, double>;

Phases inMicroseconds(Phases milliseconds) {
    for (auto& [phase, time] : milliseconds)
        time *= 1e3;
    return milliseconds;
}

/// Adds to `us` the phases that follow compiling, up to the return of the first call.
std::unique_ptr<Executor> callFirst(Device& device, const Plan& plan, const InputData& inputs, Phases& us) {
    device.synchronize();
    Stopwatch stopwatch;
    auto executor = std::make_unique<Executor>(device, plan);
    us["load"] = stopwatch.lapUs();
    executor->setArguments(inputs.arguments());
    us["allocate"] = stopwatch.lapUs();
    executor->launch();
    us["launch"] = stopwatch.lapUs();
    device.synchronize();
    return executor;
}

/// Times a new size as `run` serves it once the size has changed: with kernels that take it as an argument.
Phases timeOpenSizes(Device& device, const OpenFusion& open, const InputData& inputs, const CallDescription& other) {
    Executor executor(device, open.plan, {.borrowsScratch = true});
    const DeviceMemory scratch(device, executor.scratchBytes());
    std::vector<DeviceMemory> outputs;
    std::vector<DevicePointer> addresses;
    for (const int buffer : executor.outputBuffers())
        addresses.push_back(outputs.emplace_back(device, open.plan.buffers[buffer].bytes.hint()).address());
    executor.lendScratch(scratch.address());
    executor.run(inputs.arguments(), {}, addresses);
    device.synchronize();
    Phases us;
    Stopwatch stopwatch;
    SizeValues sizes;
    open.serves(other, sizes);
    executor.setSizes(sizes);
    // Smaller tensors may, by chance, leave more gaps in the scratch memory.
    const DeviceMemory more(device, executor.scratchBytes() > scratch.bytes() ? executor.scratchBytes() : 0);
    executor.lendScratch(more.bytes() > 0 ? more.address() : scratch.address());
    executor.setArguments(inputs.arguments(), {}, addresses);
    us["arguments"] = stopwatch.lapUs();
    executor.launch();
    us["launch"] = stopwatch.lapUs();
    device.synchronize();
    return us;
}

std::optional<Phases> timeNewShape(RequestState& state, Device& device, const InputData& inputs) {
    const Case& source = state.request.source;
    const auto smaller = withSmallerBatch(source);
    // A what-if's choices and a Tuning's cuts hold for their own sizes only.
    const std::optional<Tuning>& tuning = state.known.fusion.source.tuning;
    const bool tunesOnlySchedules = !tuning || tuning->changes == WhatIf{.schedulers = tuning->changes.schedulers,
                                                                         .choices = tuning->changes.choices};
    if (!smaller || !source.whatIf.empty() || !tunesOnlySchedules)
        return std::nullopt;
    const OpenFusion open = planOpenFusion(source.definition, {describeInputs(source), state.graph, {&*smaller, 1}},
                                           state.options, &state.compiler);
    const std::string refusal = open.refusalOf(*smaller);
    if (state.request.otherInputs.empty()) {
        state.known.fusion.conditions = open.plan.conditions;
        state.known.fusion.recompileReason = refusal;
    }
    if (refusal.empty())
        return timeOpenSizes(device, open, inputs, *smaller);
    Stopwatch stopwatch;
    const Graph graph = fuselens::bind(source.definition, *smaller);
    const double importUs = stopwatch.lapUs();
    const Plan plan = compilePlan(graph, state.options, state.compiler);
    Phases us = inMicroseconds(plan.hostMs);
    us["import"] = importUs;
    callFirst(device, plan, inputs, us);
    return us;
}

void timeOwnKernels(RequestState& state, Device& device) {
    FusionReport& fusion = state.known.fusion;
    if (state.plan.steps.empty())
        return state.note("Fuselens launches nothing for this fusion, so it has no kernel time.");
    const InputData inputs(device, state.drawn);
    Executor executor(device, state.plan);
    executor.setArguments(inputs.arguments());
    {
        PlainCopy copy(device, fusion.compulsoryBytes);
        KernelTimer timer(device, state.request.samples);
        state.known.environment["cupti"] = ActivityTrace::version();
        fusion.timings["fuselens"] = timer.time(executor, state.plan);
        fusion.timings["copy"] = timer.time([&] { copy.launch(); });
    }
    describeFloor(state.plan, fusion);
    if (!state.request.counters)
        return;
    state.publish();
    state.enter("counters");
    addCounters(fusion.timings["fuselens"], device, [&] {
        for (int step = 0; step < state.plan.steps.size(); ++step)
            executor.runStep(step);
    });
}

void timeEager(RequestState& state, Device& device) {
    FusionReport& fusion = state.known.fusion;
    const InputData inputs(device, state.drawn);
    const std::unique_ptr<Peer> peer = state.peers->create("eager", state.drawn, inputs.storages(), true);
    const auto execute = [&] { peer->execute(); };
    execute();
    fusion.callUs["eager_steady_state"] = timeWarmCalls(device, {{"call", execute}});
    if (Timing timing = KernelTimer(device, state.request.samples).time(execute); !timing.activities.empty())
        fusion.timings["eager"] = std::move(timing);
}

} // namespace

void timeCalls(RequestState& state, Device& device) {
    auto& callUs = state.known.fusion.callUs;
    state.enterOnGpu("inputs");
    const InputData inputs(device, state.drawn);

    state.enter("first call");
    Phases firstUs = inMicroseconds(state.known.fusion.hostMs);
    auto executor = callFirst(device, state.plan, inputs, firstUs);
    callUs["first_call"] = std::move(firstUs);
    callUs["steady_state"] = timeWarmCalls(device, {{"arguments", [&] { executor->setArguments(inputs.arguments()); }},
                                                    {"launch", [&] { executor->launch(); }}});
    executor.reset();

    state.enter("new shape");
    if (auto us = timeNewShape(state, device, inputs))
        callUs["new_shape"] = std::move(*us);
}

void timeKernels(RequestState& state, Device& device) {
    state.enter("time");
    timeOwnKernels(state, device);
    state.tryPeer("eager", &device, [&] {
        state.publish();
        timeEager(state, device);
    });
}

void timePeers(RequestState& state, Device& device) {
    for (const std::string name : {"eager", "compile"}) {
        state.tryPeer(name, &device, [&] {
            state.enterOnGpu("time");
            const InputData inputs(device, state.drawn);
            const std::unique_ptr<Peer> peer = state.peers->create(name, state.drawn, inputs.storages(), true);
            peer->execute();
            Timing timing = KernelTimer(device, state.request.samples).time([&] { peer->execute(); });
            if (!timing.activities.empty())
                state.known.fusion.timings[name == "compile" ? "torch_compile" : name] = std::move(timing);
        });
    }
}

} // namespace fuselens
