// The commands `export`, `what-if`, `sweep` and `minimize`.
#include "app/batch/job_records.h"
#include "app/cli/commands.h"
#include "app/cli/inputs.h"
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
#include <iostream>
#include <unistd.h>

namespace fuselens {
namespace {

namespace fs = std::filesystem;

/// What the four commands share: the file's Report, a Workbench that shows its phases, and the way files are written.
class Session {
public:
    Session(const Options& options, Console& console)
        : m_options(options), m_console(console),
          m_bench(options.job, m_runner,
                  {.onPhase = [&console](const std::string& phase, int, int) { console.setStatus(phase + "…"); },
                   .onOutput = [&console](std::string_view bytes) { console.relay(bytes); }}) {
        m_bench.job.request.against = options.against.value_or(std::vector<std::string>{"eager"});
        m_bench.keepValues = options.keepValues;
        if (options.noGpu)
            m_bench.whyNoGpu = options.job.request.compile ? "--no-gpu was given" : "--no-compile was given";
    }

    /// Lists the file's scripts, or the one that --fusion picks: as SCRIPT or SCRIPT::NAME, or by a name or a number
    /// that is counted through a whole file of Reports.
    std::vector<ScriptFile> inputs() {
        const std::string& path = m_options.paths.front();
        std::vector<ScriptFile> all = findInputs({path});
        if (all.empty())
            throw Error(ErrorKind::BadInput, path + ": it holds no *.py files");
        m_fusion = m_options.fusion;
        if (m_fusion.empty())
            return all;
        std::vector<std::pair<const ScriptFile*, std::string>> matches;
        std::vector<std::string> titles;
        for (const ScriptFile& input : all) {
            if (m_fusion == input.name || m_fusion.starts_with(input.name + "::")) {
                m_fusion.erase(0, input.name.size() + 2);
                return {input};
            }
            if (!input.report)
                titles.push_back(input.name);
            for (const std::string& key : input.report ? fusionKeys(*input.report) : std::vector<std::string>()) {
                if (m_fusion == key || m_fusion == std::to_string(titles.size()))
                    matches.emplace_back(&input, key);
                titles.push_back(input.name + "::" + key);
            }
        }
        if (all.size() == 1)
            return all;
        if (matches.size() != 1)
            throw Error(ErrorKind::BadInput, fmt::format("{}: --fusion {} does not pick one fusion; choose among {}",
                                                         path, m_fusion, joined(titles, ", ")));
        m_fusion = matches.front().second;
        return {*matches.front().first};
    }

    /// Loads the script that --fusion picks, or else the first, without compiling it.
    Report loadOne(bool mayFail) {
        const std::vector<ScriptFile> all = inputs();
        if (all.size() > 1)
            m_console.remark(fmt::format("{} has {} scripts. This is the first, {}; --fusion SCRIPT picks another.",
                                         m_options.paths.front(), all.size(), all.front().name),
                             Ink::Warning);
        return load(all.front(), false, mayFail);
    }

    /// Inspects a script, and takes a Report as it is. A fusion that cannot be planned is no failure if `mayFail`.
    Report load(const ScriptFile& input, bool compile, bool mayFail) {
        m_input = input;
        Job job = m_options.job;
        job.request = {.arch = job.request.arch,
                       .compile = compile,
                       .useCache = job.request.useCache,
                       .preciseMath = job.request.preciseMath,
                       .useTuning = job.request.useTuning};
        job.needsValues = true;
        JobResult result = examineInput(input, job, m_runner, m_console);
        for (const JobFailure& failure : result.failures)
            if (!failure.fusion || !mayFail)
                throw Error(failure.kind, describe(failure, input.path));
        m_bench.job.script = input.report ? fs::path() : input.path;
        return std::move(result.report);
    }

    bool namesFusion() const { return !m_fusion.empty(); }

    int chooseFusion(const Report& report) {
        const int fusion = fusionNamed(report, m_fusion);
        if (!namesFusion() && report.fusions.size() > 1)
            m_console.remark(fmt::format("{} has {} fusions. This is the first, {}; --fusion picks another.",
                                         m_input.path.string(), report.fusions.size(), report.fusions[0].name),
                             Ink::Warning);
        return fusion;
    }

    /// A stored what-if is carried further, rather than its original.
    int chooseWhatIf(const Report& report) {
        const bool goesOn = !namesFusion() && report.fusions.size() == 2 && !report.fusions[1].source.whatIf.empty();
        return goesOn ? 1 : chooseFusion(report);
    }

    /// Throws Error(BadInput) for files in the way. Only earlier outputs may be replaced, and only with --force or a
    /// yes.
    void requireRoom(const Export& made) {
        const std::vector<fs::path> existing = filesInTheWay(made);
        if (existing.empty() || m_options.force)
            return;
        m_console.setStatus("");
        if (::isatty(STDIN_FILENO) != 0 && m_console.showsStatus()) {
            m_console.relay(describeInTheWay(existing) + ". Overwrite? [y/N] ");
            if (std::string answer; std::getline(std::cin, answer) && (answer == "y" || answer == "yes"))
                return;
        }
        throw Error(ErrorKind::BadInput,
                    describeInTheWay(existing) + "; nothing was written. Pass --force to overwrite");
    }

    /// Opens the database early, so that one which will be refused is refused before the work.
    std::optional<Store> openStore() const {
        std::error_code ignored;
        if (m_options.database.empty() && !fs::exists(databasePath(m_options), ignored))
            return std::nullopt;
        return Store(databasePath(m_options), Store::Mode::CreateIfMissing);
    }

    Workbench& bench() { return m_bench; }

private:
    const Options& m_options;
    Console& m_console;
    std::string m_fusion; ///< What --fusion names within the chosen script.
    ScriptFile m_input;
    RunnerClient m_runner;
    Workbench m_bench;
};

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

ScriptReport loadForExport(Session& session, const ScriptFile& input, const Options& options) {
    const bool isRepro = options.format == "repro" && !options.segment;
    Report report = session.load(input, !isRepro, isRepro);
    std::optional<int> fusion;
    if (session.namesFusion() || options.segment)
        fusion = session.chooseFusion(report);
    if (options.profileFirst) {
        std::vector<Case> cases;
        for (int i = 0; i < std::ssize(report.fusions); ++i)
            if (fusion.value_or(i) == i)
                cases.push_back(report.fusions[i].source);
        JobResult result = session.bench().run(report, cases, Request::Action::Profile);
        throwIfFailed(result);
        report = std::move(result.report);
        fusion.reset();
    }
    return {.name = input.name, .report = std::make_shared<Report>(std::move(report)), .onlyFusion = fusion};
}

Export exportOf(Session& session, const Options& options, Console& console) {
    const std::vector<ScriptFile> inputs = session.inputs();
    ExportOrder order{.format = options.format, .segment = options.segment, .destination = options.output};
    if (inputs.size() == 1) {
        const ScriptReport script = loadForExport(session, inputs.front(), options);
        order.fusion = script.onlyFusion;
        return makeExport(session.bench(), *script.report, order);
    }
    std::vector<ScriptReport> scripts;
    for (const ScriptFile& input : inputs) {
        try {
            scripts.push_back(loadForExport(session, input, options));
        } catch (const Error& error) {
            // A document lists a bad script among the others, as `inspect` does.
            if (!isDocument(options.format) || error.kind() == ErrorKind::Missing)
                throw;
            console.remark(error.what(), Ink::Warning);
            scripts.push_back({input.name, std::make_shared<Report>(), {{ScriptReport::wholeScript, error.what()}}});
        }
    }
    return makeExport(session.bench(), scripts, titleOfInputs(options.paths), order);
}

} // namespace

int exportFusions(const Options& options, Console& console) {
    Session session(options, console);
    const Export made = exportOf(session, options, console);
    session.requireRoom(made);
    writeExport(made);
    console.setStatus("");
    for (const std::string& note : made.notes)
        console.remark("note: " + note, Ink::Warning);
    std::vector<std::string> paths;
    paths.reserve(made.files.size());
    for (const auto& [path, contents] : made.files)
        paths.push_back(path);
    Page page = console.resultPage();
    page.line(0, {{describeWritten(made)}});
    console.result(options.json ? toJson(paths) + "\n" : page.text());
    return 0;
}

int tryWhatIf(const Options& options, Console& console) {
    Session session(options, console);
    std::optional<Store> store = session.openStore();
    const Report report = session.loadOne(/*mayFail=*/false);
    const int fusion = session.chooseWhatIf(report);
    const WhatIfRun run = runWhatIf(session.bench(), report, fusion, whatIfOf(options, report.fusions[fusion].source));
    console.setStatus("");
    Page page = console.resultPage();
    printDiff(page, options.paths.front(), run.diff, options.detail.everything);
    printFooter(page, run.report.environment);
    console.result(options.json ? toJson(sharedReport(run.report, options, console), JsonStyle::Indented) + "\n"
                                : page.text());

    if (!store)
        store.emplace(databasePath(options), Store::Mode::CreateIfMissing);
    const std::string script = fs::path(run.report.scriptPath).filename();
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
        const std::string script = fmt::format("{} [{}]", fs::path(report.scriptPath).filename().string(), label);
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
