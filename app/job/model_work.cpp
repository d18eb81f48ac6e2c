#include "app/job/model_work.h"

#include "engine/report/statistics.h"

#include <algorithm>

namespace fuselens {

Outcome timePyTorchWork(Report& report, const Request& profile, const RequestServer& serve) {
    if (profile.against.empty() || !report.model)
        return {.end = Outcome::End::Done};
    std::vector<std::pair<std::string, PyTorchWork*>> parts;
    for (LeftOp& left : report.model->leftToPytorch)
        for (PyTorchWork& variant : left.variants)
            parts.emplace_back(left.op, &variant);
    parts.emplace_back("the whole step", &report.model->step);

    for (const auto& [name, work] : parts) {
        if (work->source.pytorchCalls.empty())
            continue;
        const bool isStep = work == &report.model->step;
        Request request = {.action = Request::Action::Profile,
                           .source = work->source,
                           .against = isStep ? profile.against : std::vector<std::string>{"eager"},
                           .samples = profile.samples};
        request.source.whatIf = {}; // It only repeats the TF32 setting of the calls themselves.
        FusionReport timed;
        Outcome outcome = serve(request, [&](Partial&& partial) {
            timed = std::move(partial.fusion);
            report.environment.merge(partial.environment);
        });
        for (const std::string& key : timingKeysOf(timed))
            work->timeUs[key] = *medianUs(timed, key);
        const bool hasFailed = outcome.end == Outcome::End::Failed || outcome.end == Outcome::End::Lost;
        // With no fusion before it, the first part is what finds that the GPU is missing.
        const bool lacksGpu = hasFailed && !report.environment.contains("device");
        if (outcome.end != Outcome::End::Done && (!hasFailed || lacksGpu))
            return outcome;
        if (hasFailed)
            timed.notes.push_back(outcome.failure.message);
        for (const std::string& note : timed.notes)
            if (const std::string text = "In timing " + name + ": " + note; std::ranges::count(report.notes, text) == 0)
                report.notes.push_back(text);
    }
    return {.end = Outcome::End::Done};
}

std::optional<ModelReport> withoutTimes(std::optional<ModelReport> model) {
    if (!model)
        return model;
    model->step.timeUs.clear();
    for (LeftOp& left : model->leftToPytorch)
        for (PyTorchWork& variant : left.variants)
            variant.timeUs.clear();
    model->recordedUs.reset();
    for (StepCall& call : model->calls)
        call.startUs = call.kernelUs = call.idleUs = std::nullopt;
    return model;
}

} // namespace fuselens
