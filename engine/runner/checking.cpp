#include "engine/runner/request_state.h"

#include "engine/ir/rounding.h"
#include "engine/profiler/kernel_timer.h"
#include "engine/reference/check.h"
#include "engine/reference/index_ranges.h"
#include "engine/reference/input_data.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

bool writesInPlace(const Graph& graph) {
    return std::any_of(graph.outputs.begin(), graph.outputs.end(),
                       [](const GraphOutput& output) { return output.overwrites >= 0; });
}

bool usesRandomNumbers(const Graph& graph) {
    for (NodeId id = 0; id < graph.size(); ++id) {
        if (graph[id].kind == Kind::Random)
            return true;
    }
    return false;
}

InputData makeInputs(const Case& source, Device* device) {
    return device ? InputData(*device, source) : InputData(source);
}

CheckReport judgePlan(const RequestState& state, Device* device, const InputData& inputs, const CheckOptions& options) {
    return device ? checkOnDevice(state.graph, state.plan, *device, inputs.arguments(), options)
                  : checkOnCpu(state.graph, state.plan, inputs.arguments(), options);
}

/// Random inputs of both signs often lie outside the domain of a logarithm or a root. Values between 0 and 1 do not.
Case withPositiveInputs(Case source) {
    using Fill = StorageRecipe::Fill;
    for (StorageRecipe& storage : source.storages) {
        const bool hasNegatives =
            storage.fill == Fill::Normal || (storage.fill == Fill::Uniform && realOf(storage.first) < 0);
        if (hasNegatives && isFloating(storage.type)) {
            storage.fill = Fill::Uniform;
            storage.first = 0x1p-4;
            storage.second = 1.0;
        }
    }
    return source;
}

/// Any kernel that gives NaN agrees with a reference that is NaN, so such a fusion must also pass on other inputs.
void checkAgainIfMostlyNan(RequestState& state, Device* device) {
    CheckReport& report = *state.known.fusion.check;
    if (report.verdict >= Verdict::Wrong || !isMostlyNan(report))
        return;
    const Case positive = withPositiveInputs(state.drawn);
    if (positive == state.drawn)
        return;
    CheckReport second = judgePlan(state, device, makeInputs(positive, device), {});
    const bool isWrong = second.verdict >= Verdict::Wrong;
    const char* outcome = isWrong               ? "The verdict is from that check."
                          : isMostlyNan(second) ? "It was right, but the results were again mostly NaN."
                                                : "It was right there too.";
    report.notes.push_back(fmt::format("So it was checked again, with random inputs between 0 and 1. {}", outcome));
    if (isWrong) {
        second.notes.insert(second.notes.begin(), report.notes.begin(), report.notes.end());
        report = std::move(second);
    }
}

/// The inputs and eager's results are freed when this returns.
void checkOnScriptsInputs(RequestState& state, Device* device) {
    const Case& source = state.drawn;
    state.enter("inputs");
    const InputData inputs = makeInputs(source, device);

    CheckOptions options;
    std::optional<InputData> ownInputs;
    std::unique_ptr<Peer> eager;
    state.tryPeer("eager", device, [&] {
        if (usesRandomNumbers(state.graph))
            return state.note("Eager PyTorch generates other random numbers, so its results were not compared.");
        if (writesInPlace(state.graph))
            ownInputs.emplace(makeInputs(source, device));
        auto peer =
            state.peers->create("eager", source, (ownInputs ? *ownInputs : inputs).storages(), device != nullptr);
        peer->execute();
        for (PeerTensor& tensor : peer->outputs())
            options.eager.push_back({tensor.address, tensor.type, std::move(tensor.sizes), std::move(tensor.strides)});
        eager = std::move(peer);
    });

    state.enter("check");
    state.known.fusion.check = judgePlan(state, device, inputs, options);
}

/// The reference follows the Definition, so only the user's own calls can show that a model was imported wrongly.
void judgeAgainstOwnCalls(CheckReport& check) {
    // A lower limit would catch subtler mistakes, but eager rounds to bfloat16 after each op, and its errors add up.
    constexpr double maxEagerError = 0.1;
    for (OutputCheck& output : check.outputs) {
        if (output.eagerError.value_or(0) > maxEagerError && output.error < maxEagerError / 2 &&
            isRight(output.verdict)) {
            output.verdict = check.verdict = Verdict::Wrong;
            output.detail = "It agrees with the reference, but not with the PyTorch calls that it was imported from.";
        }
    }
}

} // namespace

void checkIndices(RequestState& state, Device* device) {
    if (indexingNodes(state.graph).empty())
        return;
    state.enterOnGpu("inputs");
    const InputData inputs = makeInputs(state.drawn, device);
    const std::unique_ptr<Machine> onDevice = device ? deviceMachine(*device) : nullptr;
    requireIndicesInRange(
        {onDevice ? *onDevice : hostMachine(), state.graph, inputs.arguments(), CheckOptions().generator});
}

void checkResults(RequestState& state, Device* device) {
    checkOnScriptsInputs(state, device);
    checkAgainIfMostlyNan(state, device);
    if (!state.drawn.pytorchCalls.empty())
        judgeAgainstOwnCalls(*state.known.fusion.check);
}

void compareWithScript(RequestState& state, Device* device) {
    const Request& request = state.request;
    state.enterOnGpu("against script");
    if (!state.peers)
        throw Error(ErrorKind::Missing, "this runner has no Python to run a script in");
    const InputData inputs = makeInputs(state.drawn, device);
    const ScriptPeer script = state.peers->createFromScript(request.againstScript, state.drawn, inputs.storages(),
                                                            usesRandomNumbers(state.graph), device != nullptr);
    for (const std::string& note : script.notes)
        state.note(note);
    if (request.action != Request::Action::Profile)
        return;
    if (Timing timing = KernelTimer(*device, request.samples).time(script.execute); !timing.activities.empty())
        state.known.fusion.timings["script"] = std::move(timing);
    else
        state.note("That call launches nothing, so it has no kernel time.");
}

} // namespace fuselens
