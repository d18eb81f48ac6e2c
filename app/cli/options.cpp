#include "app/cli/options.h"

#include "app/export/export.h"
#include "app/store/store.h"
#include "app/system/machine.h"
#include "app/system/output_files.h"
#include "engine/export/resize.h"

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace fuselens {
namespace {

/// Accepts numbers from `min` to `max`. The library's own range lets NaN through.
CLI::Validator within(double min, double max) {
    return {[=](const std::string& text) {
                const double value = std::strtod(text.c_str(), nullptr);
                std::ostringstream complaint;
                if (!(value >= min && value <= max))
                    complaint << text << " is not a number from " << min << " to " << max;
                return complaint.str();
            },
            ""};
}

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

/// The change that `--resize FROM=TO` makes to each Case.
std::function<Case(const Case&)> resizing(std::pair<int64_t, int64_t> sizes) {
    return [from = sizes.first, to = sizes.second](const Case& source) {
        const auto hasAxis = [&](const InputRecipe& input) { return std::ranges::count(input.sizes, from) > 0; };
        const bool changes = std::ranges::any_of(source.inputs, hasAxis);
        Case result = changes ? resized(source, from, to) : source;
        result.notes.push_back(changes
                                   ? fmt::format("With --resize, each axis of size {} was given size {}.", from, to)
                                   : fmt::format("--resize changed nothing: no input has an axis of size {}.", from));
        return result;
    };
}

/// Runs before any work. An export is checked once its files are known, and a database when it is opened.
void refuseBadOutputs(const Options& options) {
    if (isRunNumber(options.save))
        throw Error(ErrorKind::BadInput, "--save " + options.save +
                                             ": a run's name may not look like a run's number. " +
                                             "Give it a prefix, as in build-7");
    for (const std::string& name : {options.save, options.database})
        if (!name.empty())
            requireOutputName(name);
    if (!options.output.empty())
        requireOutputName(options.output, /*isScript=*/true);
    for (const auto& [path, kind] : {std::pair(options.caseFiles.junit, OutputKind::CasesJunit),
                                     {options.caseFiles.csv, OutputKind::CasesCsv},
                                     {options.caseFiles.markdown, OutputKind::CasesMarkdown}})
        if (!path.empty())
            requireWritable(path, kind);
}

/// Shows only the kind of value after an option's name. Which options need or exclude which is left to the errors.
class PlainHelp : public CLI::Formatter {
public:
    std::string make_option_opts(const CLI::Option* option) const override {
        if (option->get_positional() || option->get_expected_min() == 0)
            return "";
        const std::string type = option->get_type_name();
        return " " + (type.starts_with(':') ? type.substr(1) : type);
    }
};

/// Declares the options, and binds each to its place in one Options.
class Grammar {
public:
    explicit Grammar(Options& options) : m_options(options) {
        m_app.set_version_flag("--version", "fuselens " + std::string(fuselensVersion()));
        m_app.formatter(std::make_shared<PlainHelp>());
        m_app.get_formatter()->column_width(34);
        m_app.require_subcommand(0, 1);
        m_app.footer("Exit codes: 0 done; 1 a wrong result, a regression or a failed case; 2 bad usage or input;\n"
                     "3 a GPU or PyTorch is missing; 4 a time-out, a crash or an internal error.");
        m_app.add_option("FILE", options.paths, "Scripts, Reports or a database to open in the window");
        m_app.add_option("--screenshot", options.screenshot, "Save the window once it has loaded, and exit")
            ->type_name("OUT.png");
        addCommon(m_app);
        addBatch();
        addScriptCommands();
        addRun();
        addExport();
        addWhatIf();
        addSweep();
        addMinimize();
        addStoreCommands();
        addDoctor();
        addPython(*command(Verb::Serve, "serve", "Be the runner of another machine's --host, on the standard streams"));
    }

    void parse(std::vector<std::string> arguments) {
        setScriptArgumentsAside(arguments);
        refuseEmptyArguments(arguments);
        std::reverse(arguments.begin(), arguments.end());
        m_app.parse(arguments);
        if (m_batch->count() > 0 && m_options.verb != Verb::Window)
            throw CLI::ValidationError("--batch", "it is a mode of its own, and takes no command");
        if (m_batch->count() > 0)
            m_options.verb = Verb::Batch;
        if (m_options.verb == Verb::Batch && m_options.paths.empty())
            throw CLI::ValidationError("--batch", "it needs scripts or folders");
    }

    int explain(const CLI::Success& request) const { return m_app.exit(request); }

private:
    CLI::App* command(Verb verb, const std::string& name, const std::string& description) {
        return m_app.add_subcommand(name, description)->footer("")->callback([this, verb] { m_options.verb = verb; });
    }

    void addJson(CLI::App& app) { app.add_flag("--json", m_options.json, "Print JSON, alone on standard output"); }

    void addPython(CLI::App& app) {
        app.add_option("--python", m_options.job.hosts.python, "The Python that has PyTorch (default: the active one)")
            ->type_name("EXE");
    }

    void addTimeout(CLI::App& app, const std::string& description) {
        app.add_option("--timeout", m_options.job.timeoutSeconds, description)
            ->type_name("SECONDS")
            ->check(within(0.001, 1e9))
            ->each([this](const std::string&) { m_options.hasTimeout = true; });
    }

    void addHost(CLI::App& app, const std::string& description) {
        app.add_option("--host", m_options.job.hosts.remote, description)->type_name("USER@HOST[:PREFIX]");
    }

    void addDatabase(CLI::App& app) {
        app.add_option("--db", m_options.database, "The results database (default: ~/.local/share/fuselens/runs.db)")
            ->type_name("FILE");
    }

    void addCommon(CLI::App& app) {
        Job& job = m_options.job;
        addJson(app);
        addDatabase(app);
        addPython(app);
        addTimeout(app, "The time limit for each script (default: 120)");
        addHost(app, "Compile and run there, over ssh");
        app.add_flag_callback("--no-cache", [&job] { job.request.useCache = false; }, "Compile every kernel anew");
        app.add_flag_callback("--untuned", [&job] { job.request.useTuning = false; }, "Ignore what `tune` has found");
        app.add_option("--arch", job.request.arch, "The GPU to plan for (default: this machine's, or sm_90)")
            ->type_name("sm_NN");
        app.add_flag("--precise-math", job.request.preciseMath, "Use no fast approximations in kernels");
        app.add_option("--shape", job.shapes, "Sizes that a script leaves open, as in T0=8x1024; may be repeated")
            ->type_name("SPEC")
            ->allow_extra_args(false);
        addScriptAccess(app);
        addKeepValues(app);
    }

    void addScriptAccess(CLI::App& app) {
        ScriptAccess& access = m_options.job.access;
        app.add_option("--allow-read", access.paths, "Let scripts also read this file or folder; may be repeated")
            ->type_name("PATH")
            ->check(CLI::Validator(CLI::ExistingPath).description(""))
            ->allow_extra_args(false);
        app.add_option("--allow-env", access.variables, "Let scripts see these environment variables")
            ->type_name("NAME,...")
            ->delimiter(',')
            ->allow_extra_args(false);
        app.add_flag("--trust", access.isTrusted, "Run scripts even where the system cannot confine them");
    }

    void addKeepValues(CLI::App& app) {
        app.add_flag("--keep-values", m_options.keepValues, "Keep real tensor values in Reports and exports");
    }

    CLI::Option* addNoCompile(CLI::App& app) {
        return app.add_flag_callback(
            "--no-compile", [this] { m_options.job.request.compile = false; }, "Stop before NVRTC");
    }

    CLI::Option* addDevice(CLI::App& app, const std::string& description) {
        const auto choose = [this](const std::string& device) { m_options.job.request.onCpu = device == "cpu"; };
        return app.add_option_function<std::string>("--device", choose, description)
            ->type_name("")
            ->check(CLI::IsMember({"gpu", "cpu"}));
    }

    CLI::Option* addAgainst(CLI::App& app, const std::string& description,
                            const std::vector<std::string>& names = {"eager", "compile", "nvfuser", "none"}) {
        const auto choose = [this](const std::vector<std::string>& peers) {
            m_options.against.emplace();
            for (const std::string& peer : std::set(peers.begin(), peers.end()))
                if (peer != "none")
                    m_options.against->insert(m_options.against->begin(), peer);
        };
        return app.add_option_function<std::vector<std::string>>("--against", choose, description)
            ->type_name("")
            ->delimiter(',')
            ->allow_extra_args(false)
            ->check(CLI::IsMember(names));
    }

    CLI::Option* addSamples(CLI::App& app) {
        return app.add_option("--samples", m_options.job.request.samples, "Timed executions (default: 15)")
            ->type_name("N")
            ->check(within(1, 100'000));
    }

    CLI::Option* addNoCheck(CLI::App& app) {
        return app.add_flag_callback(
            "--no-check", [this] { m_options.job.request.check = false; },
            "Time the kernels without judging their results");
    }

    void addAgainstScript(CLI::App& app, const std::string& description) {
        app.add_option("--against-script", m_options.job.request.againstScript, description)
            ->type_name("FILE[:FUNCTION]");
    }

    std::vector<CLI::Option*> addCaseFiles(CLI::App& app) {
        CaseFiles& files = m_options.caseFiles;
        return {app.add_option("--junit", files.junit, "Write the cases as JUnit XML")->type_name("FILE"),
                app.add_option("--csv", files.csv, "Write the cases as CSV")->type_name("FILE"),
                app.add_option("--markdown", files.markdown, "Write a summary for a pull request")->type_name("FILE")};
    }

    void addBatch() {
        const std::string group = "Regression gate";
        m_batch = m_app.add_flag("--batch")
                      ->description("Gate the scripts and folders given as FILE, with no window")
                      ->group(group);
        const auto addNumber = [&](const char* name, auto& value, const char* unit, const char* description,
                                   double min) {
            return m_app.add_option(name, value, description)->type_name(unit)->check(within(min, 1e6));
        };
        CLI::Option* requireGpu =
            m_app.add_flag("--require-gpu", m_options.requireGpu, "Exit with 3 where there is no GPU");
        std::vector<CLI::Option*> members = {
            m_app.add_option("--save", m_options.save, "Keep this run under a name, or in a FILE.json")
                ->type_name("NAME"),
            m_app.add_option("--baseline", m_options.baseline, "Compare with a saved run or a FILE.json")
                ->type_name("NAME"),
            addNumber("--threshold", m_options.thresholdPercent, "PERCENT", "Allowed growth of a time (default: 5)", 0),
            addNumber("--host-threshold", m_options.hostThresholdPercent, "PERCENT",
                      "Allowed growth of a host phase (default: 200)", 0),
            addNumber("-j,--jobs", m_options.jobs, "N", "Scripts to read and compile at once (default: the cores)", 1),
            m_app
                .add_option_function<std::string>(
                    "--shard", [this](const std::string& text) { m_options.shard = parseShard(text); },
                    "Take only the Ith of N parts")
                ->type_name("I/N"),
            requireGpu,
            m_app.add_flag("--no-gpu", m_options.noGpu, "Make only the exact checks")->excludes(requireGpu),
            addNoCompile(m_app)->excludes(requireGpu),
            addDevice(m_app, "With cpu, check by the interpreter and time nothing"),
            addAgainst(m_app, "Peers to time as well (default: none)"),
            addSamples(m_app),
            addNoCheck(m_app)};
        for (CLI::Option* file : addCaseFiles(m_app))
            members.push_back(file);
        for (CLI::Option* member : members)
            member->group(group)->needs(m_batch);
    }

    CLI::App& scriptCommand(Verb verb, const std::string& name, const std::string& description) {
        CLI::App& app = *command(verb, name, description);
        Detail& detail = m_options.detail;
        app.add_option("FILE", m_options.paths, "Repros, PyTorch code (FILE[:FUNCTION] or a .pt2), folders, or Reports")
            ->required();
        addCommon(app);
        app.add_option("--fusion", m_options.job.onlyFusion,
                       "Only this one: a name, such as a test's, or a number from 0")
            ->type_name("NAME");
        app.add_option("--compare", m_options.job.dumps,
                       "Set a dump, an output_code.py, a trace or nsys rows beside it")
            ->type_name("FILE")
            ->allow_extra_args(false)
            ->check(CLI::ExistingFile.description(""));
        app.add_option("-j,--jobs", m_options.jobs, "Scripts to work on at once; the GPU times one at a time")
            ->type_name("N")
            ->check(within(1, 1e6));
        app.add_flag("--cuda", detail.cuda, "Print each kernel's source");
        app.add_flag("--ptx", detail.ptx, "Print its PTX");
        app.add_flag("--sass", detail.sass, "Print its SASS, where nvdisasm exists");
        app.add_flag("--ir", detail.ir, "Print the graph that was segmented");
        app.add_flag("-v,--verbose", detail.everything, "Show every list in full");
        app.add_flag("--table", m_options.table, "Print only the summary, as a Markdown table")->excludes("--json");
        return app;
    }

    void addScriptCommands() {
        CLI::App& inspect =
            scriptCommand(Verb::Inspect, "inspect", "Show segments, cuts, kernels and launches; needs no GPU");
        addNoCompile(inspect);
        addAgainst(inspect, "With compile, also show Inductor's plan", {"compile", "none"});

        CLI::App& check = scriptCommand(Verb::Check, "check", "Run the fusion and judge its results");
        addDevice(check, "With cpu, the reference interpreter runs the segments (default: gpu)");
        addAgainst(check, "Peers to judge too, separated by commas (default: eager, where PyTorch is)");
        addAgainstScript(check, "A PyTorch script of yours, whose outputs to compare");
        check
            .add_option_function<std::pair<int64_t, int64_t>>(
                "--resize",
                [this](const std::pair<int64_t, int64_t>& sizes) { m_options.job.changeCase = resizing(sizes); },
                "Give every axis of size FROM the size TO, as in 16384=256")
            ->delimiter('=')
            ->type_name("FROM=TO");

        CLI::App& profile = scriptCommand(Verb::Profile, "profile", "Check, time and record");
        addAgainst(profile, "Peers to time, separated by commas (default: eager)");
        addAgainstScript(profile, "Also time a script of yours: its last call that launches kernels");
        addSamples(profile);
        addNoCheck(profile);
        profile.add_flag("--counters", m_options.job.request.counters,
                         "Also read each kernel's hardware counters, in passes of their own");
        profile.add_option("--save", m_options.save, "Name the run, for diff and --baseline")->type_name("NAME");

        scriptCommand(Verb::Tune, "tune", "Time other schedules and cuts, and keep the fastest for this GPU");
    }

    CLI::App& experimentCommand(Verb verb, const std::string& name, const std::string& description) {
        CLI::App& app = *command(verb, name, description);
        app.add_option("FILE", m_options.paths, "A script or a Report")->required()->expected(1);
        addCommon(app);
        app.add_option("--fusion", m_options.fusion, "One of several: NAME, SCRIPT::NAME, or a number from 0")
            ->type_name("NAME");
        return app;
    }

    CLI::Option* addOutput(CLI::App& app, const std::string& kind, const std::string& description) {
        app.add_flag("-f,--force", m_options.force, "Replace an earlier output without asking");
        return app.add_option("-o,--output", m_options.output, description)->type_name(kind);
    }

    void addTiming(CLI::App& app) {
        addAgainst(app, "Peers to time, separated by commas (default: eager)");
        addSamples(app);
    }

    void addExport() {
        CLI::App& app =
            experimentCommand(Verb::Export, "export", "Write kernels with a launcher, a report, a graph or a repro");
        std::vector<std::string> formats;
        for (const ExportFormat& format : exportFormats())
            formats.emplace_back(format.name);
        addOutput(app, "DIR", "The folder; or the file, for a format that has only one")->required();
        app.add_option("--format", m_options.format, "(default: cuda)")->type_name("")->check(CLI::IsMember(formats));
        app.add_option("--segment", m_options.segment, "With --format repro, that segment alone")->type_name("N");
        app.add_flag("--profile", m_options.profileFirst, "Check and time a script first, for a report or a trace");
        addTiming(app);
    }

    void addChoices(CLI::App& app) {
        const auto addList = [&](const char* name, std::vector<std::string>& words, const char* kind,
                                 const char* description) {
            app.add_option(name, words, description)->type_name(kind)->allow_extra_args(false);
        };
        addList("--cut", m_options.cuts, "VALUE", "Cut after a variable, such as T7, or after a line");
        addList("--merge", m_options.merges, "VALUE", "Remove the cut that carries that value");
        addList("--layout", m_options.layouts, "VALUE=LAYOUT", "Pass, store or return it so, as in T0=channels-last");
        addList("--copy", m_options.copies, "VALUE=LAYOUT", "First copy it into that layout, as in T0=0,2,1");
        addList("--scheduler", m_options.schedulers, "[SEGMENT=]NAME", "Use another scheduler, as in outer-reduction");
        addList("--implementation", m_options.implementations, "VALUE=NAME", "Compute a product or a scan another way");
        app.add_flag("--tf32", m_options.allowsTf32, "Let float32 products round their operands to TF32");
        addList("--set", m_options.choices, "[SEGMENT.]FIELD=N", "Override a field that `inspect -v` shows");
    }

    void addWhatIf() {
        CLI::App& app = experimentCommand(Verb::WhatIf, "what-if",
                                          "Change cuts, layouts or schedules, and compare with the original");
        addChoices(app);
        app.add_option("--kernel", m_options.kernelFiles, "Use an edited copy of a kernel that `export` wrote")
            ->type_name("FILE.cu")
            ->allow_extra_args(false);
        addTiming(app);
        app.add_flag("--keep", m_options.keepsWhatIf,
                     "Unless it is slower, use it in `run` too, or show the edit to make");
        app.add_flag("--no-gpu", m_options.noGpu, "Only compile, and estimate the times");
        app.add_flag("-v,--verbose", m_options.detail.everything, "Also show what is the same");
        app.add_option("--save", m_options.save, "Name the run")->type_name("NAME");
    }

    void addSweep() {
        CLI::App& app =
            experimentCommand(Verb::Sweep, "sweep", "Vary a size, a dtype, a variable or a schedule's field");
        app.add_option("--vary", m_options.variation,
                       "As in LAYERS=10..3000, 'T0[1]=768,1024', dtype=Half,Float or 0.threads=128,256")
            ->type_name("NAME=VALUES")
            ->required();
        addOutput(app, "DIR", "Also write the plot as SVG, and the table as CSV and JSON");
        addChoices(app);
        addTiming(app);
        addNoCheck(app);
        addNoCompile(app)->each([this](const std::string&) { m_options.noGpu = true; });
        app.add_flag("--no-gpu", m_options.noGpu, "Time only the host, and estimate the kernels");
    }

    void addMinimize() {
        CLI::App& app = experimentCommand(Verb::Minimize, "minimize", "Shrink a repro while a condition holds");
        addOutput(app, "FILE", "Where to keep the smallest so far (default: print it at the end)");
        addDevice(app, "With cpu, --wrong and --crash use the interpreter (default: gpu)");
        addSamples(app);
        Condition& condition = m_options.condition;
        CLI::App& group = *app.add_option_group("Conditions")->require_option(1);
        const auto means = [&condition](CLI::Option* option, Condition::Kind kind) {
            return option->each([&condition, kind](const std::string&) { condition.kind = kind; });
        };
        using enum Condition::Kind;
        means(group.add_flag("--wrong")->description("The result is wrong or unstable"), Wrong);
        means(group.add_flag("--crash")->description("Fuselens crashes or times out, in the same words"), Crash);
        means(group.add_option("--launches-over", condition.launches, "There are more than N launches"), Launches)
            ->type_name("N")
            ->check(within(0, 1e9));
        means(group.add_option("--slower-than", condition.peer, "The kernels are slower than that peer's"), Slower)
            ->type_name("")
            ->check(CLI::IsMember({"eager", "compile", "nvfuser"}));
        means(group.add_option("--differs-from", condition.peer, "That peer is wrong, or fails in the same words"),
              Differs)
            ->type_name("")
            ->check(CLI::IsMember({"compile", "nvfuser"}));
        CLI::Option* command = means(group.add_option("--command", condition.command,
                                                      "A shell command ends as it does at first; {} is the script"),
                                     Command);
        app.add_option("--expect", condition.expected, "Text that the command must also print")
            ->type_name("TEXT")
            ->needs(command->type_name("COMMAND"));
    }

    void addRun() {
        m_run = command(Verb::Run, "run", "Run the whole script with real PyTorch, on Fuselens's kernels");
        m_run->add_option("FILE", m_options.paths, "The script; what follows it is the script's own")
            ->required()
            ->expected(1);
        addDevice(*m_run, "With cpu, `cuda` means the CPU (default: gpu)");
        addPython(*m_run);
        addTimeout(*m_run, "The time limit for the script (default: none)");
    }

    void addStoreCommands() {
        CLI::App& diff = *command(Verb::Diff, "diff", "Compare two scripts, Reports or stored runs");
        diff.add_option("BEFORE AFTER", m_options.paths, "Each a file, or a run's name or number")
            ->required()
            ->expected(2);
        addCommon(diff);
        addNoCompile(diff);
        diff.add_flag("-v,--verbose", m_options.detail.everything, "Also show what is the same");
        diff.add_flag("--exit-code", m_options.exitCode, "Exit with 1 if an exact check is worse or a fusion is gone");

        CLI::App& history = *command(Verb::History, "history", "List, show and prune stored runs");
        CLI::Option* runs = history.add_option("RUN", m_options.paths, "Names or numbers of runs whose cases to show");
        addDatabase(history);
        addJson(history);
        addKeepValues(history);
        history.add_flag("--reports", m_options.reports, "Print the runs' Reports in full")->needs(runs);
        for (CLI::Option* file : addCaseFiles(history))
            file->needs(runs);
        history
            .add_flag("--exit-code", m_options.exitCode,
                      "Exit with 1 if a run has a bad case or none, or is incomplete")
            ->needs(runs);
        history.add_flag("--delete", m_options.remove, "Delete these runs")->needs(runs);
        CLI::Option* prune =
            history.add_flag("--prune", m_options.prune, "Delete old runs, except those that a name stands for")
                ->excludes(runs);
        history.add_option("--keep", m_options.keep, "Keep the newest N runs")
            ->type_name("N")
            ->check(within(0, 1e9))
            ->needs(prune);
        history.add_option("--older-than", m_options.olderThanDays, "Keep the runs that are younger than this")
            ->type_name("DAYS")
            ->check(within(0, 1e5))
            ->needs(prune);

        CLI::App& merge = *command(Verb::Merge, "merge", "Copy databases' runs into one, and join shards");
        merge.add_option("DATABASE", m_options.paths, "The databases to copy from")->required();
        merge.add_option("-o,--db", m_options.database, "The database to copy into (default: the user's own)")
            ->type_name("FILE");
    }

    void addDoctor() {
        CLI::App& app = *command(Verb::Doctor, "doctor", "Show what is installed, and how to get what is missing");
        addJson(app);
        addPython(app);
        addTimeout(app, "The time limit for the whole survey (default: 120)");
        addHost(app, "Look at that machine, over ssh");
    }

    /// `run`'s own options may stand on either side of FILE. From the first other word, or `--`, all is the script's.
    void setScriptArgumentsAside(std::vector<std::string>& arguments) {
        const auto optionOf = [](const CLI::App& app, const std::string& word) {
            return word.starts_with("--") ? app.get_option_no_throw(word.substr(0, word.find('='))) : nullptr;
        };
        auto word = arguments.begin();
        const auto skipOptions = [&](const CLI::App& app) {
            while (word != arguments.end() && *word != "--help" && optionOf(app, *word) != nullptr) {
                const bool takesNext =
                    optionOf(app, *word)->get_expected_min() > 0 && word->find('=') == std::string::npos;
                word += takesNext && word + 1 != arguments.end() ? 2 : 1;
            }
        };
        skipOptions(m_app);
        if (word == arguments.end() || *word != "run")
            return;
        ++word;
        skipOptions(*m_run);
        if (word == arguments.end() || word->starts_with('-'))
            return;
        ++word;
        skipOptions(*m_run);
        m_options.scriptArguments.assign(word != arguments.end() && *word == "--" ? word + 1 : word, arguments.end());
        arguments.erase(word, arguments.end());
    }

    Options& m_options;
    CLI::App m_app{
        "Fuselens shows how PyTorch code or an nvFuser repro is cut into GPU kernels and why, checks them, and\n"
        "times them beside PyTorch. The segments and kernels are Fuselens's own, not nvFuser's.\n",
        "fuselens"};
    CLI::Option* m_batch = nullptr;
    CLI::App* m_run = nullptr;
};

} // namespace

std::variant<Options, int> parseCommandLine(std::vector<std::string> arguments) {
    Options options;
    Grammar grammar(options);
    try {
        grammar.parse(std::move(arguments));
    } catch (const CLI::Success& request) {
        return grammar.explain(request);
    } catch (const CLI::ParseError& error) {
        throw Error(ErrorKind::BadInput, std::string(error.what()) + " (see --help)");
    }
    options.job.request.listings = options.detail.ptx || options.detail.sass;
    if (options.job.request.listings && !options.job.request.compile)
        throw Error(ErrorKind::BadInput, "--ptx and --sass need the compiler that --no-compile leaves out");
    if (options.requireGpu && options.job.request.onCpu)
        throw Error(ErrorKind::BadInput, "--require-gpu excludes --device cpu");
    refuseBadOutputs(options);
    return options;
}

} // namespace fuselens
