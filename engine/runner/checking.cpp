#include "engine/runner/task.h"

#include "engine/reference/check.h"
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

void checkTask(Task& task, Device* device) {
    const Case& source = task.request.source;
    task.enter("inputs");
    if (!device)
        requireHostMemory(task.graph, task.plan, inputBytes(source));
    const InputData inputs = makeInputs(source, device);

    CheckOptions options;
    std::optional<InputData> ownInputs;
    std::unique_ptr<Peer> eager;
    task.tryPeer("eager", device, [&] {
        if (drawsRandomNumbers(task.graph))
            return task.note("Eager PyTorch draws other random numbers, so its results were not compared.");
        if (writesInPlace(task.graph))
            ownInputs.emplace(makeInputs(source, device));
        auto peer =
            task.peers->create("eager", source, (ownInputs ? *ownInputs : inputs).storages(), device != nullptr);
        peer->execute();
        for (PeerTensor& tensor : peer->outputs())
            options.eager.push_back({tensor.address, tensor.type, std::move(tensor.sizes), std::move(tensor.strides)});
        eager = std::move(peer);
    });

    task.enter("check");
    task.known.fusion.check = device ? checkOnDevice(task.graph, task.plan, *device, inputs.arguments(), options)
                                     : checkOnCpu(task.graph, task.plan, inputs.arguments(), options);
}

} // namespace fuselens
