#include "app/cli/grammar/shared_options.h"

#include <set>
#include <sstream>

namespace fuselens {
namespace {

void addScriptAccess(CLI::App& app, Options& options) {
    ScriptAccess& access = options.job.access;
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

} // namespace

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

CLI::App& addCommand(CLI::App& program, Options& options, Verb verb, const std::string& name,
                     const std::string& description) {
    return *program.add_subcommand(name, description)->footer("")->callback([&options, verb] { options.verb = verb; });
}

void addJson(CLI::App& app, Options& options) {
    app.add_flag("--json", options.json, "Print JSON, alone on standard output");
}

void addPython(CLI::App& app, Options& options) {
    app.add_option("--python", options.job.hosts.python, "The Python that has PyTorch (default: the active one)")
        ->type_name("EXE");
}

void addTimeout(CLI::App& app, Options& options, const std::string& description) {
    app.add_option("--timeout", options.job.timeoutSeconds, description)
        ->type_name("SECONDS")
        ->check(within(0.001, 1e9))
        ->each([&options](const std::string&) { options.hasTimeout = true; });
}

void addHost(CLI::App& app, Options& options, const std::string& description) {
    app.add_option("--host", options.job.hosts.remote, description)->type_name("USER@HOST[:PREFIX]");
}

void addDatabase(CLI::App& app, Options& options) {
    app.add_option("--db", options.database, "The results database (default: ~/.local/share/fuselens/runs.db)")
        ->type_name("FILE");
}

void addKeepValues(CLI::App& app, Options& options) {
    app.add_flag("--keep-values", options.keepValues, "Keep real tensor values in Reports and exports");
}

void addCompare(CLI::App& app, Options& options) {
    app.add_option("--compare", options.job.dumps, "Set a dump, an output_code.py, a trace or nsys rows beside it")
        ->type_name("FILE")
        ->allow_extra_args(false)
        ->check(CLI::ExistingFile.description(""));
}

void addCommon(CLI::App& app, Options& options) {
    Job& job = options.job;
    addJson(app, options);
    addDatabase(app, options);
    addPython(app, options);
    addTimeout(app, options, "The time limit for each script (default: 120)");
    addHost(app, options, "Compile and run there, over ssh");
    app.add_flag_callback("--no-cache", [&job] { job.request.useCache = false; }, "Compile every kernel anew");
    app.add_flag_callback("--untuned", [&job] { job.request.useTuning = false; }, "Ignore what `tune` has found");
    app.add_option("--arch", job.request.arch, "The GPU to plan for (default: this machine's, or sm_90)")
        ->type_name("sm_NN");
    app.add_flag("--precise-math", job.request.preciseMath, "Use no fast approximations in kernels");
    app.add_option("--shape", job.shapes, "Sizes that a script leaves open, as in T0=8x1024; may be repeated")
        ->type_name("SPEC")
        ->allow_extra_args(false);
    addScriptAccess(app, options);
    addKeepValues(app, options);
}

CLI::Option* addNoCompile(CLI::App& app, Options& options) {
    return app.add_flag_callback(
        "--no-compile", [&options] { options.job.request.compile = false; }, "Stop before NVRTC");
}

CLI::Option* addDevice(CLI::App& app, Options& options, const std::string& description) {
    const auto choose = [&options](const std::string& device) { options.job.request.onCpu = device == "cpu"; };
    return app.add_option_function<std::string>("--device", choose, description)
        ->type_name("")
        ->check(CLI::IsMember({"gpu", "cpu"}));
}

CLI::Option* addAgainst(CLI::App& app, Options& options, const std::string& description,
                        const std::vector<std::string>& names) {
    const auto choose = [&options](const std::vector<std::string>& peers) {
        options.against.emplace();
        for (const std::string& peer : std::set(peers.begin(), peers.end()))
            if (peer != "none")
                options.against->insert(options.against->begin(), peer);
    };
    return app.add_option_function<std::vector<std::string>>("--against", choose, description)
        ->type_name("")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(CLI::IsMember(names));
}

CLI::Option* addSamples(CLI::App& app, Options& options) {
    return app.add_option("--samples", options.job.request.samples, "Timed executions (default: 15)")
        ->type_name("N")
        ->check(within(1, 100'000));
}

CLI::Option* addNoCheck(CLI::App& app, Options& options) {
    return app.add_flag_callback(
        "--no-check", [&options] { options.job.request.check = false; },
        "Time the kernels without judging their results");
}

} // namespace fuselens
