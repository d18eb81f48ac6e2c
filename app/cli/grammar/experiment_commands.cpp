#include "app/cli/grammar/command_groups.h"
#include "app/cli/grammar/shared_options.h"
#include "app/export/export.h"

namespace fuselens {
namespace {

CLI::App& experimentCommand(CLI::App& program, Options& options, Verb verb, const std::string& name,
                            const std::string& description) {
    CLI::App& app = addCommand(program, options, verb, name, description);
    app.add_option("FILE", options.paths, "A script, a Report or a stored run")->required()->expected(1);
    addCommon(app, options);
    app.add_option("--fusion", options.fusion, "One of several: NAME, SCRIPT::NAME, or a number from 0")
        ->type_name("NAME");
    return app;
}

CLI::Option* addOutput(CLI::App& app, Options& options, const std::string& kind, const std::string& description) {
    app.add_flag("-f,--force", options.force, "Replace an earlier output without asking");
    return app.add_option("-o,--output", options.output, description)->type_name(kind);
}

void addTiming(CLI::App& app, Options& options) {
    addAgainst(app, options, "Compilers to time too, separated by commas (default: eager)");
    addSamples(app, options);
}

void addExport(CLI::App& program, Options& options) {
    CLI::App& app = experimentCommand(program, options, Verb::Export, "export",
                                      "Write kernels with a launcher, a report, a graph or a repro");
    std::vector<std::string> formats;
    for (const ExportFormat& format : exportFormats())
        formats.emplace_back(format.name);
    addOutput(app, options, "DIR", "The folder; or the file, for a format that has only one")->required();
    app.add_option("--format", options.format, "(default: cuda)")->type_name("")->check(CLI::IsMember(formats));
    app.add_option("--segment", options.segment, "With --format repro, that segment alone")->type_name("N");
    app.add_flag("--profile", options.profileFirst, "Check and time a script first, for a report or a trace");
    addCompare(app, options);
    addTiming(app, options);
}

void addChoices(CLI::App& app, Options& options) {
    const auto addList = [&](const char* name, std::vector<std::string>& words, const char* kind,
                             const char* description) {
        app.add_option(name, words, description)->type_name(kind)->allow_extra_args(false);
    };
    addList("--cut", options.cuts, "VALUE", "Cut after a variable, such as T7, or after a line");
    addList("--merge", options.merges, "VALUE", "Remove the cut that carries that value");
    addList("--layout", options.layouts, "VALUE=LAYOUT", "Pass, store or return it so, as in T0=channels-last");
    addList("--copy", options.copies, "VALUE=LAYOUT", "First copy it into that layout, as in T0=0,2,1");
    addList("--scheduler", options.schedulers, "[SEGMENT=]NAME", "Use another scheduler, as in outer-reduction");
    addList("--implementation", options.implementations, "VALUE=NAME", "Compute a product or a scan another way");
    app.add_flag("--tf32", options.allowsTf32, "Let float32 products round their operands to TF32");
    addList("--set", options.choices, "[SEGMENT.]FIELD=N", "Override a field that `inspect -v` shows");
}

void addWhatIf(CLI::App& program, Options& options) {
    CLI::App& app = experimentCommand(program, options, Verb::WhatIf, "what-if",
                                      "Change cuts, layouts or schedules, and compare with the original");
    addChoices(app, options);
    app.add_option("--kernel", options.kernelFiles, "Use an edited copy of a kernel that `export` wrote")
        ->type_name("FILE.cu")
        ->allow_extra_args(false);
    addTiming(app, options);
    app.add_flag("--keep", options.keepsWhatIf, "Unless it is slower, use it in `run` too, or show the edit to make");
    app.add_flag("--no-gpu", options.noGpu, "Only compile, and estimate the times");
    app.add_flag("-v,--verbose", options.detail.everything, "Also show the ops, schedules and code side by side");
    app.add_option("--save", options.save, "Name the run")->type_name("NAME");
}

void addSweep(CLI::App& program, Options& options) {
    CLI::App& app = experimentCommand(program, options, Verb::Sweep, "sweep",
                                      "Vary a size, a dtype, a variable or a schedule's field");
    app.add_option("--vary", options.variation,
                   "As in LAYERS=10..3000, 'T0[1]=768,1024', dtype=Half,Float or 0.threads=128,256")
        ->type_name("NAME=VALUES")
        ->required();
    addOutput(app, options, "DIR", "Also write the plot as SVG, and the table as CSV and JSON");
    addChoices(app, options);
    addTiming(app, options);
    addNoCheck(app, options);
    addNoCompile(app, options)->each([&options](const std::string&) { options.noGpu = true; });
    app.add_flag("--no-gpu", options.noGpu, "Time only the host, and estimate the kernels");
}

void addMinimize(CLI::App& program, Options& options) {
    CLI::App& app =
        experimentCommand(program, options, Verb::Minimize, "minimize", "Shrink a repro while a condition holds");
    addOutput(app, options, "FILE", "Where to keep the smallest so far (default: print it at the end)");
    addDevice(app, options, "With cpu, --wrong and --crash use the interpreter (default: gpu)");
    addSamples(app, options);
    Condition& condition = options.condition;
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
    means(group.add_option("--slower-than", condition.peer, "The kernels are slower than that compiler's"), Slower)
        ->type_name("")
        ->check(CLI::IsMember({"eager", "compile", "nvfuser"}));
    means(group.add_option("--differs-from", condition.peer, "That compiler is wrong, or fails in the same words"),
          Differs)
        ->type_name("")
        ->check(CLI::IsMember({"compile", "nvfuser"}));
    CLI::Option* command = means(
        group.add_option("--command", condition.command, "A shell command ends as it does at first; {} is the script"),
        Command);
    app.add_option("--expect", condition.expected, "Text that the command must also print")
        ->type_name("TEXT")
        ->needs(command->type_name("COMMAND"));
}

} // namespace

void addExperimentCommands(CLI::App& program, Options& options) {
    addExport(program, options);
    addWhatIf(program, options);
    addSweep(program, options);
    addMinimize(program, options);
}

} // namespace fuselens
