#include "engine/runner/assignment.h"

#include "engine/bind/bind.h"
#include "engine/runner/describe.h"
#include "engine/runtime/compile_plan.h"
#include "engine/runtime/listings.h"
#include "engine/runtime/nvrtc.h"
#include "engine/runtime/stopwatch.h"

#include <algorithm>

namespace fuselens {
namespace {

void planOnly(Assignment& assignment) {
    assignment.enter("segment");
    assignment.plan = makePlan(assignment.graph, assignment.options);
    describePlan(assignment.plan, assignment.known.fusion);
}

void planAndCompile(Assignment& assignment) {
    const Planner announcing = [&](const Graph& graph, const PlanOptions& options) {
        assignment.enter("segment");
        Plan plan = makePlan(graph, options);
        assignment.enter("compile");
        return plan;
    };
    CompileReport compiles;
    assignment.plan = compilePlan(assignment.graph, assignment.options, assignment.compiler, &compiles, announcing);
    FusionReport& fusion = assignment.known.fusion;
    describePlan(assignment.plan, fusion);
    fusion.compiles = std::move(compiles);
    if (fusion.distinctKernels > 0)
        assignment.known.environment["nvrtc"] = nvrtcVersionText();
    if (assignment.request.listings &&
        !addListings(fusion.segments, assignment.options.target.arch, assignment.compiler))
        assignment.note("There is no SASS: nvdisasm, from the CUDA toolkit, was not found or is too old.");
}

} // namespace

void Assignment::publish() {
    if (peers) {
        for (auto& [key, value] : peers->environment())
            known.environment[key] = std::move(value);
    }
    send(known);
}

void Assignment::tryPeer(const std::string& name, Device* device, const std::function<void()>& work) {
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

void planFusion(Assignment& assignment) {
    const Request& request = assignment.request;
    assignment.enter("import");
    Stopwatch stopwatch;
    assignment.graph = fuselens::bind(request.source);
    assignment.known.fusion.hostMs["import"] = stopwatch.lapMs();

    const bool needsMachineCode = request.action != Request::Action::Inspect && !request.onCpu;
    if (!request.compile && !needsMachineCode)
        return planOnly(assignment);
    try {
        planAndCompile(assignment);
    } catch (const Error& error) {
        // The segments and their source are worth seeing without machine code, most of all when it would not compile.
        planOnly(assignment);
        if (error.kind() == ErrorKind::Missing && request.onCpu)
            return assignment.note(std::string("The kernels were not compiled: ") + error.what() + ".");
        assignment.publish();
        throw;
    }
}

} // namespace fuselens
