#include "engine/runner/assignment.h"

#include "engine/compiler/stages.h"
#include "engine/export/repro_script.h"
#include "engine/export/unbind.h"
#include "engine/platform/stopwatch.h"
#include "engine/runner/describe.h"
#include "engine/runner/what_if.h"
#include "engine/runtime/listings.h"
#include "engine/runtime/nvrtc.h"
#include "engine/standalone/project.h"
#include "engine/tuning/compile_plan.h"

#include <algorithm>

namespace fuselens {
namespace {

void compileMachineCode(Assignment& assignment, const SegmentedGraph& graph, std::vector<CompiledSegment> segments) {
    assignment.enter("compile");
    CompileReport compiles;
    assignment.plan = compilePlan(graph, std::move(segments), assignment.compiler, &compiles);
    applyEdits(assignment.plan, assignment.request.source.whatIf.edits, assignment.options.target, assignment.compiler);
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
    assignment.graph = bindWithCuts(request.source);
    assignment.known.fusion.hostMs["import"] = stopwatch.lapMs();

    assignment.enter("segment");
    SegmentedGraph segmented = segmentGraph(assignment.graph, assignment.options);
    std::vector<CompiledSegment> segments = compileWithChoices(segmented, request.source.whatIf.choices);
    assignment.plan = link(segmented, segments);
    describePlan(assignment.plan, assignment.known.fusion);

    const bool needsMachineCode = request.action != Request::Action::Inspect && !request.onCpu;
    if (!request.compile && !needsMachineCode && request.source.whatIf.edits.empty())
        return;
    // The segments and their source are worth seeing even if compiling them fails, times out or is cancelled.
    assignment.publish();
    try {
        compileMachineCode(assignment, segmented, std::move(segments));
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::Missing || !request.onCpu)
            throw;
        assignment.note(std::string("The kernels were not compiled: ") + error.what() + ".");
    }
}

void exportFiles(Assignment& assignment) {
    const Request& request = assignment.request;
    const std::string& format = request.exportFormat;
    const Target& target = assignment.options.target;
    assignment.enter("export");
    ExportedFiles& files = assignment.known.files;
    if (format == "cuda")
        files = standaloneProject(assignment.drawn, assignment.graph, assignment.plan, target);
    else if (format == "ptx" || format == "cubin")
        files = compiledKernels(request.source, assignment.plan, target.arch, format, assignment.compiler);
    else if (format == "stages")
        files = stageFiles(assignment.graph, assignment.options);
    else if (format == "repro" && request.exportSegment)
        files = {{"repro.py", reproScript(caseOfSegment(request.source, assignment.plan, *request.exportSegment))}};
    else
        throw Error(ErrorKind::BadInput, "a runner cannot export the format " + format);
}

} // namespace fuselens
