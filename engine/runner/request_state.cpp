#include "engine/runner/request_state.h"

#include "engine/compiler/stages.h"
#include "engine/export/repro_script.h"
#include "engine/export/unbind.h"
#include "engine/platform/stopwatch.h"
#include "engine/report/experiment_text.h"
#include "engine/report/sentences.h"
#include "engine/report/wording.h"
#include "engine/runner/describe.h"
#include "engine/runner/planned_findings.h"
#include "engine/runner/tuned_plan.h"
#include "engine/runtime/listings.h"
#include "engine/runtime/nvrtc.h"
#include "engine/standalone/project.h"
#include "engine/tuning/compile_plan.h"
#include "engine/tuning/tuning_store.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace fuselens {
namespace {

void compileMachineCode(RequestState& state, const SegmentedGraph& graph, std::vector<CompiledSegment> segments) {
    state.enter("compile");
    CompileReport compiles;
    state.plan = compilePlan(graph, std::move(segments), state.compiler, &compiles);
    applyEdits(state.plan, state.request.source.whatIf.edits, state.options.target, state.compiler);
    if (state.request.listings && !addListings(state.plan.segments, state.options.target.arch))
        state.note(std::string(whyNoSass));
    FusionReport& fusion = state.known.fusion;
    describePlan(state.plan, fusion);
    fusion.compiles = std::move(compiles);
    if (fusion.distinctKernels > 0)
        state.known.environment["nvrtc"] = nvrtcVersionText();
}

/// Replaces the default segments with the Tuning's, unless it was found for other kernels than it gives here.
bool followTuning(RequestState& state, const Tuning& tuning, SegmentedGraph& graph,
                  std::vector<CompiledSegment>& segments) {
    const Case& source = state.request.source;
    std::optional<PlannedFusion> tuned =
        planAsTuned({source.definition, describeInputs(source), state.options}, tuning);
    if (!tuned)
        return false;
    state.graph = std::move(tuned->bound);
    graph = std::move(tuned->segmented);
    segments = std::move(tuned->segments);
    state.known.fusion.source.tuning = tuning;
    if (tuning.candidates == 0) {
        if (!tuning.keepsDefault())
            state.note(fmt::format("Kept from a what-if: {}.", describeChanges(source.definition, tuning.changes)));
        return true;
    }
    const std::string tried = formatCount(tuning.candidates, "candidate");
    state.note(tuning.keepsDefault()
                   ? fmt::format("Tuned: after trying {}, the default is kept.", tried)
                   : fmt::format("Tuned: {}. That was the fastest of {}, at {:.1f} µs against the default's {:.1f} µs.",
                                 describeChanges(source.definition, tuning.changes), tried, tuning.tunedUs,
                                 tuning.defaultUs));
    return true;
}

/// A recorded Tuning comes before a kept one. While tuning, only the search's own result is followed.
void followAnyTuning(RequestState& state, SegmentedGraph& graph, std::vector<CompiledSegment>& segments) {
    const Request& request = state.request;
    const std::optional<Tuning> recorded = std::exchange(state.known.fusion.source.tuning, std::nullopt);
    if (!request.source.whatIf.empty() || !(request.useTuning || request.tune))
        return;
    if (recorded && followTuning(state, *recorded, graph, segments))
        return;
    if (recorded && !recorded->keepsDefault())
        state.note("The Report's tuning is not followed: it was found for other sizes, another GPU or other kernels.");
    if (const auto kept = request.tune ? std::nullopt : findTuning(graph, segments))
        followTuning(state, *kept, graph, segments);
}

} // namespace

void RequestState::enterOnGpu(const std::string& phase) {
    if (request.action == Request::Action::Profile && !turn)
        turn.emplace([this] { enter(std::string(waitingForGpu)); });
    enter(phase);
}

void RequestState::publish() {
    if (peers) {
        for (auto& [key, value] : peers->environment())
            known.environment[key] = std::move(value);
    }
    send(known);
}

void RequestState::tryPeer(const std::string& name, Device* device, const std::function<void()>& work) {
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

void planFusion(RequestState& state) {
    const Request& request = state.request;
    state.enter("import");
    Stopwatch stopwatch;
    const std::vector<InputDescription> inputs = describeInputs(request.source);
    Graph bound = bindWhatIf(request.source.definition, inputs, request.source.whatIf);
    state.known.fusion.hostMs["import"] = stopwatch.lapMs();

    state.enter("segment");
    auto [graph, segmented, segments] =
        planWhatIf({request.source.definition, inputs, state.options}, request.source.whatIf, std::move(bound));
    state.graph = std::move(graph);
    state.options = segmented.options;
    followAnyTuning(state, segmented, segments);
    state.optionsOfPlan = segmented.options;
    state.plan = link(segmented, segments);
    describePlan(state.plan, state.known.fusion);
    if (!request.onlyPeers) {
        const PlanOptions plain{.target = state.options.target, .preciseMath = state.options.preciseMath};
        state.known.fusion.plannedFindings =
            planFindings({request.source.definition, inputs, plain}, state.known.fusion, state.plan, segments);
    }

    const bool needsMachineCode = request.action != Request::Action::Inspect && !request.onCpu;
    if (request.onlyPeers || (!request.compile && !needsMachineCode && request.source.whatIf.edits.empty()))
        return;
    // The segments and their source are worth seeing even if compiling them fails, times out or is cancelled.
    state.publish();
    try {
        compileMachineCode(state, segmented, std::move(segments));
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::Missing || !request.onCpu)
            throw;
        state.note(std::string("The kernels were not compiled: ") + error.what() + ".");
    }
}

void exportFiles(RequestState& state) {
    const Request& request = state.request;
    const std::string& format = request.exportFormat;
    const Target& target = state.options.target;
    state.enter("export");
    ExportedFiles& files = state.known.files;
    if (format == "cuda")
        files = standaloneProject(state.drawn, state.graph, state.plan, target);
    else if (format == "ptx" || format == "cubin")
        files = compiledKernels(request.source, state.plan, target.arch, format, state.compiler);
    else if (format == "stages")
        files = stageFiles(state.graph, state.optionsOfPlan);
    else if (format == "repro" && request.exportSegment)
        files = {{"repro.py", reproScript(caseOfSegment(request.source, state.plan, *request.exportSegment))}};
    else
        throw Error(ErrorKind::BadInput, "a runner cannot export the format " + format);
}

} // namespace fuselens
