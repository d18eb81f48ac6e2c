#include "app/experiments/what_if.h"

#include "app/diff/time_comparison.h"
#include "app/experiments/choice_words.h"
#include "app/system/files.h"
#include "engine/platform/files.h"
#include "engine/report/experiment_text.h"
#include "engine/report/finding_rules.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

Report withOnly(Report report, int fusion) {
    report.fusions = {std::move(report.fusions.at(fusion))};
    report.model.reset();
    return report;
}

ReportDiff diffExperiment(const Report& report) {
    ReportDiff diff = diffReports(withOnly(report, 0), withOnly(report, 1));
    FusionDiff& fusion = diff.fusions.at(0);
    const FusionReport& changed = report.fusions[1];
    fusion.verdict = compareTimes(report.fusions[0], changed).sentence();
    std::vector<std::string> remarks = describeWhatIf(changed.source);
    // A cut, or a narrower vector, is often just what makes a fusion faster.
    std::ranges::move(std::exchange(fusion.worse, {}), std::back_inserter(remarks));
    std::ranges::move(std::exchange(fusion.better, {}), std::back_inserter(remarks));
    fusion.remarks.insert(fusion.remarks.begin(), remarks.begin(), remarks.end());
    if (changed.check)
        for (const OutputCheck& output : changed.check->outputs)
            if (!isRight(output.verdict))
                fusion.worse.push_back(
                    fmt::format("{} is {}: {}", output.label, nameOf(output.verdict), output.detail));
    return diff;
}

/// Compares the two fusions of a job, or throws its failure.
WhatIfRun conclude(const Workbench& bench, JobResult result) {
    if (result.cancelled)
        return {.cancelled = true};
    throwIfFailed(result);
    ReportDiff diff = diffExperiment(result.report);
    if (!bench.whyNoGpu.empty()) {
        result.report.notes.push_back(
            fmt::format("Both were compiled, but neither was checked or timed: {}.", bench.whyNoGpu));
        diff.fusions[0].remarks.push_back(result.report.notes.back());
    }
    return {std::move(result.report), std::move(diff)};
}

} // namespace

WhatIfRun runWhatIf(Workbench& bench, const Report& origin, int fusion, const WhatIf& whatIf) {
    std::vector<Case> cases(2, origin.fusions.at(fusion).source);
    if (whatIf.empty() && cases[0].whatIf.empty() && (!cases[0].tuning || cases[0].tuning->keepsDefault()))
        throw Error(ErrorKind::BadInput, "a what-if needs a choice, such as --cut, --merge, --layout or --set");
    // Where every choice is taken back, the default is compared with the fusion as it was.
    cases[0].whatIf = !whatIf.empty() ? WhatIf() : choicesInForce(origin.fusions[fusion]);
    cases[1].whatIf = whatIf;
    bench.job.request.useTuning = bench.job.request.useTuning && !whatIf.empty();
    // A refusal should not wait for the original to be checked and timed.
    JobResult result = bench.run(origin, {cases[1]}, Request::Action::Inspect);
    throwIfFailed(result);
    if (!result.cancelled)
        result = bench.tryOnGpu(origin, cases, Request::Action::Profile);
    return conclude(bench, std::move(result));
}

WhatIfRun runTuning(Workbench& bench, const Report& origin, int fusion) {
    if (!bench.whyNoGpu.empty())
        throw Error(ErrorKind::Missing, fmt::format("tuning times kernels on an NVIDIA GPU, but {}", bench.whyNoGpu));
    Case source = origin.fusions.at(fusion).source;
    source.whatIf = {};
    source.tuning.reset();
    bench.job.request.useTuning = false;
    JobResult result = bench.run(origin, {source}, Request::Action::Profile);
    if (result.cancelled || !result.failures.empty())
        return conclude(bench, std::move(result));
    bench.job.request.tune = true;
    JobResult tuned = bench.run(origin, {source}, Request::Action::Profile);
    tuned.report.fusions.insert(tuned.report.fusions.begin(), std::move(result.report.fusions.at(0)));
    return conclude(bench, std::move(tuned));
}

WhatIfRun runScriptEdit(Workbench& bench, const Report& origin, int fusion, const std::string& text) {
    const ScratchFolder folder;
    bench.job.script = folder.file("edited.py");
    writeFile(bench.job.script, text);
    const JobResult reading = bench.read();
    if (reading.cancelled)
        return {.cancelled = true};
    if (!reading.failures.empty())
        throw Error(reading.failures[0].kind, describe(reading.failures[0], "edited.py"), reading.failures[0].line);

    const Case& original = origin.fusions.at(fusion).source;
    // The edited fusion is the one with the same name, or else at the same place.
    const std::vector<std::string> keys = fusionKeys(reading.report);
    size_t position = std::ranges::find(keys, fusionKeys(origin)[fusion]) - keys.begin();
    position = position < keys.size() ? position : keys.size() == 1 ? 0 : fusion;
    if (position >= keys.size())
        throw Error(ErrorKind::BadInput, fmt::format("the edited script no longer makes {}", original.definition.name));
    Case edited = reading.report.fusions[position].source;
    edited.whatIf = renumbered(original.whatIf, original.definition, edited.definition);
    edited.whatIf.edits.clear();
    JobResult result = bench.tryOnGpu(origin, {original, edited}, Request::Action::Profile);
    result.report.scriptText = reading.report.scriptText;
    result.report.notes.emplace_back("The script is the edited one. The first fusion is from before the edit.");
    return conclude(bench, std::move(result));
}

} // namespace fuselens
