#include "app/cli/grammar/command_groups.h"
#include "app/cli/grammar/shared_options.h"

#include <algorithm>
#include <charconv>

namespace fuselens {
namespace {

Shard parseShard(const std::string& text) {
    const auto number = [](std::string_view digits) {
        int value = -1;
        const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
        return end == digits.end() ? value : -1;
    };
    const size_t slash = std::min(text.find('/'), text.size());
    const Shard shard{number(text.substr(0, slash)), number(text.substr(std::min(slash + 1, text.size())))};
    if (shard.count < 1 || shard.index < 0 || shard.index > shard.count)
        throw CLI::ValidationError("--shard", text + " is not I/N, such as 2/8");
    // Schedulers number their tasks from 0 or from 1; either way, N of them cover the batch.
    return {shard.index == 0 ? shard.count : shard.index, shard.count};
}

std::vector<CLI::Option*> addCaseFiles(CLI::App& app, Options& options) {
    CaseFiles& files = options.caseFiles;
    return {app.add_option("--junit", files.junit, "Write the cases as JUnit XML")->type_name("FILE"),
            app.add_option("--csv", files.csv, "Write the cases as CSV")->type_name("FILE"),
            app.add_option("--markdown", files.markdown, "Write a summary for a pull request")->type_name("FILE")};
}

} // namespace

void addBatch(CLI::App& program, Options& options) {
    const std::string group = "Regression gate";
    CLI::Option* batch = program.add_flag("--batch")
                             ->description("Gate the scripts and folders given as FILE, with no window")
                             ->group(group);
    const auto addNumber = [&](const char* name, auto& value, const char* unit, const char* description, double min) {
        return program.add_option(name, value, description)->type_name(unit)->check(within(min, 1e6));
    };
    CLI::Option* requireGpu =
        program.add_flag("--require-gpu", options.requireGpu, "Exit with 3 where there is no GPU");
    std::vector<CLI::Option*> members = {
        program.add_option("--save", options.save, "Keep this run under a name, or in a FILE.json")->type_name("NAME"),
        program.add_option("--baseline", options.baseline, "Compare with a saved run or a FILE.json")
            ->type_name("NAME"),
        addNumber("--threshold", options.thresholdPercent, "PERCENT", "Allowed growth of a time (default: 5)", 0),
        addNumber("--host-threshold", options.hostThresholdPercent, "PERCENT",
                  "Allowed growth of a host phase (default: 200)", 0),
        addNumber("-j,--jobs", options.jobs, "N", "Scripts to read and compile at once (default: the cores)", 1),
        program
            .add_option_function<std::string>(
                "--shard", [&options](const std::string& text) { options.shard = parseShard(text); },
                "Take only the Ith of N parts")
            ->type_name("I/N"),
        requireGpu,
        program.add_flag("--no-gpu", options.noGpu, "Make only the exact checks")->excludes(requireGpu),
        addNoCompile(program, options)->excludes(requireGpu),
        addDevice(program, options, "With cpu, check by the interpreter and time nothing"),
        addAgainst(program, options, "Compilers to time too; nvfuser is also gated (default: none)"),
        addSamples(program, options),
        addNoCheck(program, options)};
    for (CLI::Option* file : addCaseFiles(program, options))
        members.push_back(file);
    for (CLI::Option* member : members)
        member->group(group)->needs(batch);
}

void addStoreCommands(CLI::App& program, Options& options) {
    CLI::App& diff = addCommand(program, options, Verb::Diff, "diff", "Compare two scripts, Reports or stored runs");
    diff.add_option("BEFORE AFTER", options.paths, "Each a file, or a run's name or number")->required()->expected(2);
    addCommon(diff, options);
    addNoCompile(diff, options);
    diff.add_flag("-v,--verbose", options.detail.everything, "Also show what is the same, and other compilers' code");
    diff.add_flag("--exit-code", options.exitCode,
                  "Exit with 1 if an exact check is worse, or a fusion or compiler is gone");

    CLI::App& history = addCommand(program, options, Verb::History, "history", "List, show and prune stored runs");
    CLI::Option* runs = history.add_option("RUN", options.paths, "Names or numbers of runs whose cases to show");
    addDatabase(history, options);
    addJson(history, options);
    addKeepValues(history, options);
    history.add_flag("--reports", options.reports, "Print the runs' Reports in full")->needs(runs);
    for (CLI::Option* file : addCaseFiles(history, options))
        file->needs(runs);
    history.add_flag("--exit-code", options.exitCode, "Exit with 1 if a run has a bad case or none, or is incomplete")
        ->needs(runs);
    history.add_flag("--delete", options.remove, "Delete these runs")->needs(runs);
    CLI::Option* prune =
        history.add_flag("--prune", options.prune, "Delete old runs, except those that a name stands for")
            ->excludes(runs);
    history.add_option("--keep", options.keep, "Keep the newest N runs")
        ->type_name("N")
        ->check(within(0, 1e9))
        ->needs(prune);
    history.add_option("--older-than", options.olderThanDays, "Keep the runs that are younger than this")
        ->type_name("DAYS")
        ->check(within(0, 1e5))
        ->needs(prune);

    CLI::App& merge =
        addCommand(program, options, Verb::Merge, "merge", "Copy databases' runs into one, and join shards");
    merge.add_option("DATABASE", options.paths, "The databases to copy from")->required();
    merge.add_option("-o,--db", options.database, "The database to copy into (default: the user's own)")
        ->type_name("FILE");
}

} // namespace fuselens
