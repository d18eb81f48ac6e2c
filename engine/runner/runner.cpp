#include "engine/runner/runner.h"

#include "engine/export/input_layouts.h"
#include "engine/reference/index_ranges.h"
#include "engine/report/experiment_text.h"
#include "engine/report/wording.h"
#include "engine/runner/cpu_budget.h"
#include "engine/runner/open_fusion.h"
#include "engine/runner/request_state.h"
#include "engine/runtime/targets.h"

#include <fmt/core.h>

namespace fuselens {
namespace {

using Action = Request::Action;

void refuseBadOptions(const Request& request) {
    for (const std::string& name : request.against) {
        if (name != "eager" && name != "compile" && (name != "nvfuser" || !request.onlyPeers))
            throw Error(ErrorKind::BadInput, fmt::format("unknown peer '{}'; choose eager or compile", name));
    }
    if (request.action == Action::Profile && request.onCpu)
        throw Error(ErrorKind::BadInput, "kernels can be timed only on a GPU");
    if (request.tune && (request.action == Action::Inspect || request.onCpu))
        throw Error(ErrorKind::BadInput, "kernels can be tuned only on a GPU");
    if (request.tune && !request.source.whatIf.empty())
        throw Error(ErrorKind::BadInput, "a what-if cannot be tuned; tune the script that it came from");
    if (request.samples < 1)
        throw Error(ErrorKind::BadInput,
                    fmt::format("the number of samples must be at least 1, not {}", request.samples));
}

void requireGpu(const Request& request) {
    const char* work = request.tune                        ? "tuning"
                       : request.action == Action::Profile ? "profiling"
                                                           : "running the kernels";
    if (const auto reason = whyNoGpu())
        throw Error(
            ErrorKind::Missing,
            fmt::format("{} needs an NVIDIA GPU, but {}. Without one, `fuselens inspect` shows the segments and "
                        "kernels, `fuselens check --device cpu` checks the results, and `--host USER@HOST` "
                        "uses the GPU of another machine",
                        work, *reason));
}

Target targetFor(const Request& request, const Device* device) {
    if (request.arch.empty())
        return device ? device->target() : whyNoGpu() ? Target() : targetOfGpu();
    const Target named = targetNamed(request.arch);
    if (device && device->target().arch != named.arch)
        throw Error(ErrorKind::BadInput, fmt::format("kernels for {} cannot run on this GPU, which is an {}",
                                                     request.arch, archName(device->target().arch)));
    return device ? device->target() : named;
}

void describeOpenPlan(RequestState& state) {
    const Case& source = state.request.source;
    // A what-if's choices hold for its own sizes only.
    if (!source.whatIf.empty() || state.request.otherInputs.size() != source.inputs.size())
        return;
    const CallDescription other = describeInputs({.inputs = state.request.otherInputs});
    const OpenFusion open =
        planOpenFusion(source.definition, {describeInputs(source), state.graph, {&other, 1}}, state.options, nullptr);
    state.known.fusion.conditions = open.plan.conditions;
    state.known.fusion.recompileReason = open.refusalOf(other);
}

} // namespace

void Runner::answer(const Request& request, const std::function<void(const Message&)>& send) {
    refuseBadOptions(request);
    if (!request.useCache || !m_cacheIsOn)
        m_compiler = KernelCompiler(request.useCache ? KernelCompiler::defaultCacheFolder() : "");
    m_cacheIsOn = request.useCache;

    RequestState state{request, send, m_compiler, m_peers, request.against};
    state.known.fusion = {.name = request.source.definition.name + (request.source.whatIf.empty() ? "" : " (what-if)"),
                          .source = request.source,
                          .notes = describeWhatIf(request.source)};
    if (request.tune)
        state.known.fusion.source.tuning.reset();
    const bool runs = request.action != Action::Inspect;
    const bool usesDevice = runs && !request.onCpu;
    if (usesDevice && !m_device)
        requireGpu(request);
    if (m_peers && request.needsPyTorch()) {
        state.enter("load PyTorch");
        m_peers->prepare();
    }
    if (usesDevice && !m_device) {
        state.enter("open GPU");
        m_device = &m_gpu.emplace(m_compiler);
    }
    Device* const device = usesDevice ? m_device : nullptr;
    state.options = {.target = targetFor(request, device), .preciseMath = request.preciseMath};
    state.known.environment["arch"] = archName(state.options.target.arch);
    if (usesDevice && m_gpu)
        state.known.environment.insert({{"device", m_gpu->name()}, {"driver", m_gpu->driverVersion()}});

    state.drawn = withChosenInputLayouts(request.source);
    if (request.action == Action::Profile && request.source.definition.statements.empty() &&
        !request.source.pytorchCalls.empty()) {
        timePeers(state, *device);
        return state.publish();
    }
    planFusion(state);
    if (!request.otherInputs.empty())
        describeOpenPlan(state);
    if (request.keep)
        keepWhatIf(state);
    if (runs || request.exportFormat == "cuda")
        for (const std::string& note : drawIndicesInRange(state.graph, state.drawn))
            state.note(note);
    state.publish();
    if (!request.exportFormat.empty()) {
        exportFiles(state);
        state.publish();
    }
    if (!runs || request.onlyPeers)
        return examineOtherCompilers(state, device);
    if (request.action == Action::Profile && !request.tune)
        timeCalls(state, *device);
    if (!device)
        announceCostOnCpu(state);
    checkIndices(state, device);
    if (request.tune)
        tuneFusion(state, *device, m_standInTimer);
    else if (request.check || request.action == Action::Check)
        checkResults(state, device);
    state.publish();
    if (request.action == Action::Profile) {
        timeKernels(state, *device);
        state.publish();
    }
    examineOtherCompilers(state, device);
    if (!request.againstScript.empty()) {
        compareWithScript(state, device);
        state.publish();
    }
}

bool Runner::isUsable() {
    try {
        if (m_device)
            m_device->synchronize();
        return true;
    } catch (const Error&) {
        return false;
    }
}

} // namespace fuselens
