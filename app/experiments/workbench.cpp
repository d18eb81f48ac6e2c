#include "app/experiments/workbench.h"

#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {

JobResult Workbench::run(const Report& origin, const std::vector<Case>& cases, Request::Action action) {
    Report earlier{.scriptPath = origin.scriptPath, .scriptText = origin.scriptText};
    for (const Case& source : cases)
        earlier.fusions.push_back({.name = source.definition.name, .source = source});
    Job step = job;
    step.request.action = action;
    if (action == Request::Action::Inspect)
        step.request.against.clear();
    return rerunJob(earlier, step, m_runner, stepObserver(), m_stop);
}

JobResult Workbench::tryOnGpu(const Report& origin, const std::vector<Case>& cases, Request::Action action) {
    if (whyNoGpu.empty()) {
        JobResult result = run(origin, cases, action);
        const auto missing = std::ranges::find(result.failures, ErrorKind::Missing, &JobFailure::kind);
        // Once a GPU has been named, what is missing is something else, such as its memory.
        m_hasSeenGpu = m_hasSeenGpu || result.report.environment.contains("device");
        if (missing == result.failures.end() || m_hasSeenGpu)
            return result;
        whyNoGpu = missing->message.substr(0, missing->message.find(". Without one"));
    }
    return run(origin, cases, Request::Action::Inspect);
}

JobResult Workbench::read(const std::vector<std::string>& variables) {
    Job step = job;
    step.request = {.arch = job.request.arch, .compile = false, .useTuning = job.request.useTuning};
    step.needsValues = true;
    step.variables = variables;
    return runJob(step, m_runner, stepObserver(), m_stop);
}

Partial Workbench::ask(const Request& request) {
    requireSelfContained(request.source.whatIf, job.access);
    Partial last;
    const Outcome outcome =
        m_runner.serve(request, job.hosts, supervision(), [&](Partial&& partial) { last = std::move(partial); });
    if (outcome.end != Outcome::End::Done)
        throw Error(outcome.failure.kind, outcome.failure.message, outcome.failure.line);
    return last;
}

Supervision Workbench::supervision() const {
    return {.timeoutSeconds = job.timeoutSeconds,
            .stop = m_stop,
            .onPhase = [onPhase = stepObserver().onPhase](const std::string& phase) { onPhase(phase, 0, 1); },
            .onOutput = m_observer.onOutput};
}

void Workbench::enter(const std::string& step) {
    m_step = step;
    if (m_observer.onPhase)
        m_observer.onPhase(step, 0, 1);
}

JobObserver Workbench::stepObserver() const {
    return {.onPhase =
                [this](const std::string& phase, int fusion, int fusions) {
                    if (m_observer.onPhase)
                        m_observer.onPhase(m_step.empty() ? phase : m_step + ": " + phase, fusion, fusions);
                },
            .onOutput = m_observer.onOutput};
}

void throwIfFailed(const JobResult& result) {
    if (!result.failures.empty())
        throw Error(result.failures.front().kind, describe(result.failures.front(), result.report.scriptPath));
}

} // namespace fuselens
