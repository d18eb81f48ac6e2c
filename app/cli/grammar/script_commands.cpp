#include "app/cli/grammar/command_groups.h"
#include "app/cli/grammar/shared_options.h"
#include "engine/export/resize.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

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

void addAgainstScript(CLI::App& app, Options& options, const std::string& description) {
    app.add_option("--against-script", options.job.request.againstScript, description)->type_name("FILE[:FUNCTION]");
}

CLI::App& scriptCommand(CLI::App& program, Options& options, Verb verb, const std::string& name,
                        const std::string& description) {
    CLI::App& app = addCommand(program, options, verb, name, description);
    Detail& detail = options.detail;
    app.add_option("FILE", options.paths, "Repros, PyTorch code (FILE[:FUNCTION] or a .pt2), folders, or Reports")
        ->required();
    addCommon(app, options);
    app.add_option("--fusion", options.job.onlyFusion, "Only this one: a name, such as a test's, or a number from 0")
        ->type_name("NAME");
    addCompare(app, options);
    app.add_option("-j,--jobs", options.jobs, "Scripts to work on at once; the GPU times one at a time")
        ->type_name("N")
        ->check(within(1, 1e6));
    app.add_flag("--cuda", detail.cuda, "Print each kernel's source");
    app.add_flag("--ptx", detail.ptx, "Print its PTX");
    app.add_flag("--sass", detail.sass, "Print its SASS, where nvdisasm exists");
    app.add_flag("--ir", detail.ir, "Print the graph that was segmented");
    app.add_flag("-v,--verbose", detail.everything, "Show every list in full");
    app.add_flag("--table", options.table, "Print only the summary, as a Markdown table")->excludes("--json");
    return app;
}

} // namespace

void addScriptCommands(CLI::App& program, Options& options) {
    CLI::App& inspect = scriptCommand(program, options, Verb::Inspect, "inspect",
                                      "Show segments, cuts, kernels and launches; needs no GPU");
    addNoCompile(inspect, options);
    addAgainst(inspect, options, "With compile, also show Inductor's plan", {"compile", "none"});

    CLI::App& check = scriptCommand(program, options, Verb::Check, "check", "Run the fusion and judge its results");
    addDevice(check, options, "With cpu, the reference interpreter runs the segments (default: gpu)");
    addAgainst(check, options, "Compilers to judge too, separated by commas (default: eager, where PyTorch is)");
    addAgainstScript(check, options, "A PyTorch script of yours, whose outputs to compare");
    check
        .add_option_function<std::pair<int64_t, int64_t>>(
            "--resize",
            [&options](const std::pair<int64_t, int64_t>& sizes) { options.job.changeCase = resizing(sizes); },
            "Give every axis of size FROM the size TO, as in 16384=256")
        ->delimiter('=')
        ->type_name("FROM=TO");

    CLI::App& profile = scriptCommand(program, options, Verb::Profile, "profile", "Check, time and record");
    addAgainst(profile, options, "Compilers to time too, separated by commas (default: eager)");
    addAgainstScript(profile, options, "Also time a script of yours: its last call that launches kernels");
    addSamples(profile, options);
    addNoCheck(profile, options);
    profile.add_flag("--counters", options.job.request.counters,
                     "Also read each kernel's hardware counters, in passes of their own");
    profile.add_option("--save", options.save, "Name the run, for diff and --baseline")->type_name("NAME");

    scriptCommand(program, options, Verb::Tune, "tune",
                  "Time other schedules and cuts, and keep the fastest for this GPU");
}

void addRun(CLI::App& program, Options& options) {
    CLI::App& app =
        addCommand(program, options, Verb::Run, "run", "Run the whole script with real PyTorch, on Fuselens's kernels");
    app.add_option("FILE", options.paths, "The script; what follows it is the script's own")->required()->expected(1);
    addDevice(app, options, "With cpu, `cuda` means the CPU (default: gpu)");
    addPython(app, options);
    addTimeout(app, options, "The time limit for the script (default: none)");
}

void addMachineCommands(CLI::App& program, Options& options) {
    CLI::App& app =
        addCommand(program, options, Verb::Doctor, "doctor", "Show what is installed, and how to get what is missing");
    addJson(app, options);
    addPython(app, options);
    addTimeout(app, options, "The time limit for the whole survey (default: 120)");
    addHost(app, options, "Look at that machine, over ssh");

    CLI::App& serve = addCommand(program, options, Verb::Serve, "serve",
                                 "Be the runner of another machine's --host, on the standard streams");
    addPython(serve, options);
}

} // namespace fuselens
