// The commands `history` and `merge`.
#include "app/batch/formats.h"
#include "app/cli/case_output.h"
#include "app/cli/commands.h"
#include "app/cli/inputs.h"
#include "app/store/pruning.h"
#include "app/store/store.h"
#include "app/system/machine.h"
#include "app/terminal/report_text.h"
#include "engine/report/experiment_text.h"
#include "engine/report/json.h"
#include "engine/report/sentences.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

std::string stateOf(const RunRecord& run) {
    std::vector<std::string> remarks;
    if (run.shard.count > 1)
        remarks.push_back(fmt::format("shard {}/{}", run.shard.index, run.shard.count));
    if (!run.finished)
        remarks.emplace_back("unfinished");
    if (run.isSuperseded)
        remarks.emplace_back("run again");
    if (run.isRejected())
        remarks.emplace_back("not a baseline");
    return joined(remarks, ", ");
}

void listRuns(const std::vector<RunRecord>& runs, const Options& options, Console& console) {
    constexpr Holds figures = Holds::Figures;
    Table table = {{{"Run", figures},
                    {"Name"},
                    {"Started"},
                    {"Cases", figures},
                    {"Bad", figures},
                    {"Device"},
                    {"Script"},
                    {"What-if", Holds::Prose},
                    {""}}};
    for (const RunRecord& run : runs)
        table.rows.push_back({{std::to_string(run.id)},
                              {run.name, Ink::Strong},
                              {run.startedAt},
                              {std::to_string(run.cases)},
                              {run.badCases > 0 ? std::to_string(run.badCases) : "", Ink::Bad},
                              {run.devices},
                              {run.firstScript + (run.scripts > 1 ? fmt::format(" and {} more", run.scripts - 1) : "")},
                              {run.choices},
                              {stateOf(run), Ink::Warning}});
    table.dropEmptyColumns();
    Page page = console.resultPage();
    if (runs.empty())
        page.paragraph(0, fmt::format("There are no runs in {}", databasePath(options).string()));
    else
        page.table(0, table);
    console.result(options.json ? runsToJson(runs) : page.text());
}

void showReport(const Report& report, const std::string& script, const Options& options, Console& console) {
    if (options.json) {
        console.result(toJson(sharedReport(report, options, console, script)) + "\n");
        return;
    }
    Page page = console.resultPage();
    const std::vector<std::string> keys = fusionKeys(report);
    for (int i = 0; i < std::ssize(keys); ++i)
        printFusion(page, script + ": " + keys[i], report.fusions[i], argumentsOfFusion(report, i, false),
                    options.detail);
    printFooter(page, report.environment, hasOtherCompilers(report));
    console.result(page.text());
}

/// A run that the user named, and the reason why its cases do not give a verdict, if there is one.
struct NamedRun {
    RunRecord run;
    std::string doubt;
};

NamedRun findNamedRun(const Store& store, const std::string& name, const Options& options) {
    const RunRecord found = store.findRun(name);
    if (!found.isWhole())
        return {found, fmt::format("run {} is incomplete ({})", found.id, stateOf(found))};
    if (found.name != name)
        return {found};
    const std::vector<RunRecord> runs = store.runs();
    // Version 0.1.0 let a name look like a number.
    for (const RunRecord& run : runs)
        if (options.remove && run.id != found.id && name == std::to_string(run.id))
            throw Error(ErrorKind::BadInput, fmt::format("{0} is both the name of run #{1} and the number of run #{0}. "
                                                         "Write '#{1}' or '#{0}'",
                                                         name, found.id));
    const RunRecord& newest =
        *std::ranges::find_if(runs, [&](const RunRecord& run) { return run.name == name && !run.isSuperseded; });
    if (newest.id == found.id)
        return {found};
    return {found, fmt::format("the newest run of {}, number {}, is incomplete ({}). The other cases here are from "
                               "the older run {}",
                               name, newest.id, stateOf(newest), found.id)};
}

/// Returns false if the runs hold a bad case or none. A doubt is shown as a failed case, so that every format has it.
bool showRuns(const Store& store, const std::vector<NamedRun>& runs, const Options& options, Console& console) {
    std::vector<CaseRecord> records;
    std::vector<std::string> notes;
    std::set<int64_t> shown;
    bool hasEmptyRun = false;
    for (const auto& [run, doubt] : runs) {
        std::vector<StoredCase> cases = store.cases(run.id);
        hasEmptyRun = hasEmptyRun || cases.empty();
        for (StoredCase& stored : cases) {
            if (options.reports && stored.record.position && shown.insert(stored.report).second)
                showReport(store.report(stored.report), stored.record.script, options, console);
            records.push_back(std::move(stored.record));
        }
        notes.insert(notes.end(), run.notes.begin(), run.notes.end());
        if (!doubt.empty())
            records.push_back({.script = "(the whole run)", .status = CaseStatus::Failed, .findings = {doubt}});
        if (!doubt.empty() && options.reports)
            console.remark("note: " + doubt, Ink::Warning);
    }
    if (options.reports)
        writeCaseFiles(records, notes, options.caseFiles);
    else
        outputCases(records, notes, false, options, console);
    return !hasEmptyRun && std::ranges::none_of(records, isBad, &CaseRecord::status);
}

void removeRuns(Store& store, const std::vector<int64_t>& runs, Console& console) {
    store.remove(runs);
    console.remark("Deleted " + formatCount(std::ssize(runs), "run"));
}

} // namespace

int showHistory(const Options& options, Console& console) {
    if (options.prune && !options.keep && !options.olderThanDays)
        throw Error(ErrorKind::BadInput, "--prune needs --keep N, --older-than DAYS, or both");
    if (std::error_code ignored;
        options.database.empty() && options.paths.empty() && !std::filesystem::exists(defaultDatabasePath(), ignored)) {
        listRuns({}, options, console);
        return 0;
    }
    Store store(databasePath(options));
    std::vector<NamedRun> named;
    std::vector<int64_t> numbers;
    for (const std::string& name : options.paths) {
        if (NamedRun found = findNamedRun(store, name, options); std::ranges::count(numbers, found.run.id) == 0) {
            numbers.push_back(found.run.id);
            named.push_back(std::move(found));
        }
    }
    constexpr double secondsPerDay = 86'400;
    if (options.prune)
        removeRuns(store,
                   runsToPrune(store.runs(), options.keep.value_or(0),
                               options.olderThanDays ? std::optional(timestamp(*options.olderThanDays * secondsPerDay))
                                                     : std::nullopt),
                   console);
    if (options.remove)
        removeRuns(store, numbers, console);
    if (named.empty() || options.remove)
        listRuns(store.runs(), options, console);
    else if (!showRuns(store, named, options, console) && options.exitCode)
        return findingExitCode;
    return 0;
}

int mergeDatabases(const Options& options, Console& console) {
    const std::filesystem::path target = databasePath(options);
    // Every source is checked before the target is touched.
    for (const std::string& path : options.paths) {
        if (std::error_code ignored; std::filesystem::equivalent(path, target, ignored))
            throw Error(ErrorKind::BadInput, fmt::format("{} cannot be merged into itself", path));
        const Store source(path);
    }
    Store store(target, Store::Mode::CreateIfMissing);
    int copied = 0;
    std::set<std::string> names;
    for (const std::string& path : options.paths) {
        const Store source(path);
        copied += store.merge(source);
        for (const RunRecord& run : source.runs())
            names.insert(run.name);
    }
    console.remark(fmt::format("Copied {} into {}", formatCount(copied, "run"), target.string()));
    const std::vector<RunRecord> runs = store.runs();
    listRuns(runs, options, console);

    // Only a name's newest run counts: an older batch that lost a shard has been superseded.
    int exitCode = 0;
    for (const RunRecord& run : runs) {
        if (run.isSuperseded || names.erase(run.name) == 0 || run.name.empty() || run.shard.count == 1)
            continue;
        console.remark(
            fmt::format("The run \"{}\" is not whole: it needs {} finished shards of the same scripts and baseline",
                        run.name, run.shard.count),
            Ink::Bad);
        exitCode = findingExitCode;
    }
    return exitCode;
}

} // namespace fuselens
