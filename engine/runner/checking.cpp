#include "engine/runner/assignment.h"

#include "engine/profiler/kernel_timer.h"
#include "engine/reference/check.h"
#include "engine/reference/index_ranges.h"
#include "engine/reference/input_data.h"

#include <algorithm>

namespace fuselens {
namespace {

bool writesInPlace(const Graph& graph) {
    return std::any_of(graph.outputs.begin(), graph.outputs.end(),
                       [](const GraphOutput& output) { return output.overwrites >= 0; });
}

bool drawsRandomNumbers(const Graph& graph) {
    for (NodeId id = 0; id < graph.size(); ++id) {
        if (graph[id].kind == Kind::Random)
            return true;
    }
    return false;
}

InputData makeInputs(const Case& source, Device* device) {
    return device ? InputData(*device, source) : InputData(source);
}

} // namespace

void checkIndices(Assignment& assignment, Device* device) {
    if (indexingNodes(assignment.graph).empty())
        return;
    assignment.enter("inputs");
    if (!device)
        requireHostMemory(assignment.graph, assignment.plan, inputBytes(assignment.drawn));
    const InputData inputs = makeInputs(assignment.drawn, device);
    const std::unique_ptr<Machine> onDevice = device ? deviceMachine(*device) : nullptr;
    requireIndicesInRange(
        {onDevice ? *onDevice : hostMachine(), assignment.graph, inputs.arguments(), CheckOptions().generator});
}

void checkResults(Assignment& assignment, Device* device) {
    const Case& source = assignment.drawn;
    assignment.enter("inputs");
    if (!device)
        requireHostMemory(assignment.graph, assignment.plan, inputBytes(source));
    const InputData inputs = makeInputs(source, device);

    CheckOptions options;
    std::optional<InputData> ownInputs;
    std::unique_ptr<Peer> eager;
    assignment.tryPeer("eager", device, [&] {
        if (drawsRandomNumbers(assignment.graph))
            return assignment.note("Eager PyTorch draws other random numbers, so its results were not compared.");
        if (writesInPlace(assignment.graph))
            ownInputs.emplace(makeInputs(source, device));
        auto peer =
            assignment.peers->create("eager", source, (ownInputs ? *ownInputs : inputs).storages(), device != nullptr);
        peer->execute();
        for (PeerTensor& tensor : peer->outputs())
            options.eager.push_back({tensor.address, tensor.type, std::move(tensor.sizes), std::move(tensor.strides)});
        eager = std::move(peer);
    });

    assignment.enter("check");
    assignment.known.fusion.check =
        device ? checkOnDevice(assignment.graph, assignment.plan, *device, inputs.arguments(), options)
               : checkOnCpu(assignment.graph, assignment.plan, inputs.arguments(), options);
}

void compareWithScript(Assignment& assignment, Device* device) {
    const Request& request = assignment.request;
    assignment.enter("against script");
    if (!assignment.peers)
        throw Error(ErrorKind::Missing, "this runner has no Python to run a script in");
    const InputData inputs = makeInputs(assignment.drawn, device);
    const ScriptPeer script =
        assignment.peers->createFromScript(request.againstScript, request.source, inputs.storages(),
                                           drawsRandomNumbers(assignment.graph), device != nullptr);
    for (const std::string& note : script.notes)
        assignment.note(note);
    if (request.action != Request::Action::Profile)
        return;
    if (Timing timing = KernelTimer(*device, request.samples).time(script.execute); !timing.activities.empty())
        assignment.known.fusion.timings["script"] = std::move(timing);
    else
        assignment.note("That call launches nothing, so it has no kernel time.");
}

} // namespace fuselens
