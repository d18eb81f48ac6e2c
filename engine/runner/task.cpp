#include "engine/runner/task.h"

#include "engine/bind/bind.h"
#include "engine/runner/describe.h"
#include "engine/runtime/compile_plan.h"
#include "engine/runtime/listings.h"
#include "engine/runtime/nvrtc.h"
#include "engine/runtime/stopwatch.h"

#include <algorithm>

namespace fuselens {
namespace {

void planOnly(Task& task) {
    task.enter("segment");
    task.plan = makePlan(task.graph, task.options);
    describePlan(task.plan, task.known.fusion);
}

void planAndCompile(Task& task) {
    const Planner announcing = [&](const Graph& graph, const PlanOptions& options) {
        task.enter("segment");
        Plan plan = makePlan(graph, options);
        task.enter("compile");
        return plan;
    };
    CompileReport compiles;
    task.plan = compilePlan(task.graph, task.options, task.compiler, &compiles, announcing);
    FusionReport& fusion = task.known.fusion;
    describePlan(task.plan, fusion);
    fusion.compiles = std::move(compiles);
    if (fusion.distinctKernels > 0)
        task.known.environment["nvrtc"] = nvrtcVersionText();
    if (task.request.listings && !addListings(fusion.segments, task.options.target.arch, task.compiler))
        task.note("There is no SASS: nvdisasm, from the CUDA toolkit, was not found or is too old.");
}

} // namespace

void Task::publish() {
    if (peers) {
        for (auto& [key, value] : peers->environment())
            known.environment[key] = std::move(value);
    }
    send(known);
}

void Task::tryPeer(const std::string& name, Device* device, const std::function<void()>& work) {
    if (std::find(against.begin(), against.end(), name) == against.end())
        return;
    const std::string title = name == "eager" ? "Eager PyTorch" : "torch.compile";
    enter(name == "eager" ? name : title);
    try {
        if (!peers)
            throw Error(ErrorKind::Missing, "this runner has no Python");
        work();
    } catch (const std::exception& failure) {
        std::erase(against, name);
        note(title + " was left out: " + failure.what());
        publish();
        if (device)
            device->synchronize();
    }
}

void planTask(Task& task) {
    const Request& request = task.request;
    task.enter("import");
    Stopwatch stopwatch;
    task.graph = fuselens::bind(request.source);
    task.known.fusion.hostMs["import"] = stopwatch.lapMs();

    const bool needsMachineCode = request.action != Request::Action::Inspect && !request.onCpu;
    if (!request.compile && !needsMachineCode)
        return planOnly(task);
    try {
        planAndCompile(task);
    } catch (const Error& error) {
        // The segments and their source are worth seeing without machine code, most of all when it would not compile.
        planOnly(task);
        if (error.kind() == ErrorKind::Missing && request.onCpu)
            return task.note(std::string("The kernels were not compiled: ") + error.what() + ".");
        task.publish();
        throw;
    }
}

} // namespace fuselens
