// The commands `what-if`, `sweep` and `minimize`.
#include "app/batch/job_records.h"
#include "app/cli/commands.h"
#include "app/cli/inputs.h"
#include "app/cli/session.h"
#include "app/diff/time_comparison.h"
#include "app/experiments/choice_words.h"
#include "app/experiments/keep.h"
#include "app/experiments/sweep_plot.h"
#include "app/experiments/sweep_text.h"
#include "app/experiments/what_if.h"
#include "app/export/export.h"
#include "app/store/store.h"
#include "app/system/files.h"
#include "app/terminal/diff_text.h"
#include "app/terminal/report_text.h"
#include "engine/report/experiment_text.h"
#include "engine/report/json.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// Adds the command line's choices to any that the Case has.
WhatIf whatIfOf(const Options& options, const Case& source) {
    WhatIf whatIf{.allowsTf32 = options.allowsTf32};
    for (const std::string& text : options.cuts)
        whatIf.cuts.push_back(valueNamed(source.definition, text));
    for (const std::string& text : options.merges)
        whatIf.merges.push_back(valueNamed(source.definition, text));
    for (const std::string& text : options.layouts)
        whatIf.layouts.push_back(layoutFrom(source, text));
    for (const std::string& text : options.copies)
        whatIf.layouts.emplace_back(layoutFrom(source, text)).isCopy = true;
    for (const std::string& text : options.implementations)
        whatIf.implementations.push_back(implementationFrom(source.definition, text));
    for (const std::string& text : options.schedulers)
        whatIf.schedulers.push_back(schedulerFrom(text));
    for (const std::string& text : options.choices)
        whatIf.choices.push_back(choiceFrom(text));
    for (const std::string& file : options.kernelFiles) {
        std::string text = readFile(file);
        try {
            whatIf.edits.push_back(editFrom(std::move(text)));
        } catch (const Error& error) {
            throw Error(error.kind(), file + ": " + error.what());
        }
    }
    return combined(source.whatIf, whatIf);
}

void keepUnlessSlower(Workbench& bench, const Report& report, Console& console) {
    const FusionReport& changed = report.fusions[1];
    const TimeComparison times = compareTimes(report.fusions[0], changed);
    if (times.outcome == TimeComparison::Outcome::Slower && !times.after->isEstimate)
        return console.remark("It was not kept, since it is slower.", Ink::Warning);
    if (const std::string edit = editToKeep(changed); !edit.empty())
        return console.remark("To keep it, change your code:\n" + edit);
    keepChoices(bench, changed.source, changed.source.whatIf);
    console.setStatus("");
    console.remark("Kept: `run` and later commands now use it at these sizes, and --untuned ignores it.");
}

void printSweep(Page& page, const SweepResult& sweep) {
    page.line(0, {{fmt::format("{}: {}, over {}", sweep.script, sweep.fusion, sweep.varied), Ink::Strong}});
    for (const bool ofHost : {false, true}) {
        if (ofHost && std::ranges::count(sweep.series, Quantity::HostTime, &Series::quantity) == 0)
            continue;
        page.blank();
        page.line(2, {{ofHost ? "host time" : "plans and kernel time", Ink::Strong}});
        page.table(4, sweepTable(sweep, ofHost));
        for (const Quantity quantity : allQuantities)
            if ((quantity == Quantity::HostTime) == ofHost)
                printPlot(page, sweep, quantity);
    }
    page.blank();
    for (const Span& finding : sweepFindings(sweep))
        page.paragraph(2, finding.text, finding.ink);
    page.blank();
    printFooter(page, sweep.environment);
}

} // namespace

int tryWhatIf(const Options& options, Console& console) {
    Session session(options, console);
    std::optional<Store> store = session.openStore();
    const Report report = session.loadOne(/*mayFail=*/false);
    const int fusion = session.chooseWhatIf(report);
    const WhatIfRun run = runWhatIf(session.bench(), report, fusion, whatIfOf(options, report.fusions[fusion].source));
    console.setStatus("");
    Page page = console.resultPage();
    // The lines that differ are all that an edited kernel has to show.
    const DiffDetail usual = options.kernelFiles.empty() ? DiffDetail::Outcome : DiffDetail::Changes;
    printDiff(page, options.paths.front(), run.diff, options.detail.everything ? DiffDetail::Everything : usual);
    printFooter(page, run.report.environment);
    console.result(options.json ? toJson(sharedReport(run.report, options, console), JsonStyle::Indented) + "\n"
                                : page.text());

    if (!store)
        store.emplace(databasePath(options), Store::Mode::CreateIfMissing);
    const std::string script = std::filesystem::path(run.report.scriptPath).filename();
    const int64_t number = store->beginRun({options.save});
    store->save(number, script, run.report, recordsOf(run.report, script));
    store->finishRun(number);
    console.remark(fmt::format("Recorded as run {} in {}", number, databasePath(options).string()), Ink::Faint);
    const std::optional<CheckReport>& check = run.report.fusions[1].check;
    if (check && !isRight(check->verdict))
        return findingExitCode;
    if (options.keepsWhatIf)
        keepUnlessSlower(session.bench(), run.report, console);
    return 0;
}

int sweepFusion(const Options& options, Console& console) {
    const Variation variation = variationFrom(options.variation);
    Session session(options, console);
    if (!options.output.empty())
        session.requireRoom(exportInto(OutputKind::Sweep, options.output, sweepFiles({})));
    std::optional<Store> store = options.database.empty() ? std::nullopt : session.openStore();
    Report report = session.loadOne(/*mayFail=*/true);
    const int fusion = session.chooseWhatIf(report);
    report.fusions[fusion].source.whatIf = whatIfOf(options, report.fusions[fusion].source);
    std::optional<int64_t> run;
    const auto record = [&](const std::string& label, const JobResult& result) {
        if (!store || result.report.fusions.empty())
            return;
        run = run ? run : store->beginRun({});
        const std::string script =
            fmt::format("{} [{}]", std::filesystem::path(report.scriptPath).filename().string(), label);
        store->save(*run, script, result.report, recordsOf(result, script));
    };
    const SweepResult sweep = runSweep(session.bench(), report, fusion, variation, record);
    if (run)
        store->finishRun(*run);
    console.setStatus("");
    Page page = console.resultPage();
    printSweep(page, sweep);
    console.result(options.json ? toJson(sweep) : page.text());
    if (!options.output.empty()) {
        writeExport(exportInto(OutputKind::Sweep, options.output, sweepFiles(sweep)));
        console.remark("Wrote sweep.svg, sweep.csv and sweep.json in " + options.output, Ink::Faint);
    }
    int exitCode = 0;
    for (const SweepPoint& point : sweep.points)
        exitCode = std::max(exitCode, point.failure ? static_cast<int>(point.failure->kind)
                                      : point.verdict && !isRight(*point.verdict) ? findingExitCode
                                                                                  : 0);
    return exitCode;
}

int minimizeFusion(const Options& options, Console& console) {
    Session session(options, console);
    if (!options.output.empty())
        session.requireRoom({OutputKind::Repro, {{options.output, ""}}});
    const Report report = session.loadOne(/*mayFail=*/true);
    const int fusion = session.chooseFusion(report);
    const Minimized result = minimize(session.bench(), report, fusion, options.condition, [&](const Minimized& soFar) {
        // Each step is kept, so that an interruption loses little.
        if (!options.output.empty())
            writeOutput(options.output, OutputKind::Repro, soFar.script);
    });
    console.setStatus("");
    if (options.json)
        console.result(toJson(result));
    else if (options.output.empty())
        console.result(result.script);
    console.remark(describe(result) + (options.output.empty() ? "" : "\nWrote " + options.output));
    return 0;
}

} // namespace fuselens
