#include "app/cli/grammar/command_groups.h"
#include "app/cli/grammar/shared_options.h"
#include "app/store/store.h"
#include "app/system/machine.h"
#include "app/system/output_files.h"

#include <algorithm>

namespace fuselens {
namespace {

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

void declareProgram(CLI::App& program, Options& options) {
    program.name("fuselens");
    program.description(
        "Fuselens shows how PyTorch code or an nvFuser repro is cut into GPU kernels and why, checks them, and\n"
        "times them. The kernels are Fuselens's own, except under another compiler's name.\n");
    program.set_version_flag("--version", "fuselens " + std::string(fuselensVersion()));
    program.formatter(std::make_shared<PlainHelp>());
    program.get_formatter()->column_width(34);
    program.require_subcommand(0, 1);
    program.footer("Exit codes: 0 done; 1 a wrong result, a regression or a failed case; 2 bad usage or input;\n"
                   "3 a GPU or PyTorch is missing; 4 a time-out, a crash or an internal error.");
    program.add_option("FILE", options.paths,
                       "Repros, PyTorch code, dumps, Reports or a database to open in the window");
    program.add_option("--screenshot", options.screenshot, "Save the window once it has loaded, and exit")
        ->type_name("OUT.png");
    addCommon(program, options);
    addBatch(program, options);
    addScriptCommands(program, options);
    addRun(program, options);
    addExperimentCommands(program, options);
    addStoreCommands(program, options);
    addMachineCommands(program, options);
}

/// `run`'s own options may stand on either side of FILE. From the first other word, or `--`, all is the script's.
void setScriptArgumentsAside(const CLI::App& program, Options& options, std::vector<std::string>& arguments) {
    const auto optionOf = [](const CLI::App& app, const std::string& word) {
        return word.starts_with("--") ? app.get_option_no_throw(word.substr(0, word.find('='))) : nullptr;
    };
    const CLI::App& run = *program.get_subcommand("run");
    auto word = arguments.begin();
    const auto skipOptions = [&](const CLI::App& app) {
        while (word != arguments.end() && *word != "--help" && optionOf(app, *word) != nullptr) {
            const bool takesNext = optionOf(app, *word)->get_expected_min() > 0 && word->find('=') == std::string::npos;
            word += takesNext && word + 1 != arguments.end() ? 2 : 1;
        }
    };
    skipOptions(program);
    if (word == arguments.end() || *word != "run")
        return;
    ++word;
    skipOptions(run);
    if (word == arguments.end() || word->starts_with('-'))
        return;
    ++word;
    skipOptions(run);
    options.scriptArguments.assign(word != arguments.end() && *word == "--" ? word + 1 : word, arguments.end());
    arguments.erase(word, arguments.end());
}

bool isWindowOption(const std::string& name) {
    return name == "--show" || name == "--size" || name == "--theme";
}

void parseInto(CLI::App& program, Options& options, std::vector<std::string> arguments) {
    setScriptArgumentsAside(program, options, arguments);
    refuseEmptyArguments(arguments);
    std::reverse(arguments.begin(), arguments.end());
    program.parse(arguments);
    if (program.count("--batch") == 0)
        return;
    if (options.verb != Verb::Window)
        throw CLI::ValidationError("--batch", "it is a mode of its own, and takes no command");
    if (options.paths.empty())
        throw CLI::ValidationError("--batch", "it needs scripts or folders");
    options.verb = Verb::Batch;
}

} // namespace

std::variant<Options, int> parseCommandLine(std::vector<std::string> arguments) {
    Options options;
    CLI::App program;
    declareProgram(program, options);
    try {
        parseInto(program, options, std::move(arguments));
    } catch (const CLI::Success& request) {
        return program.exit(request);
    } catch (const CLI::ParseError& error) {
        for (const std::string& word : program.remaining())
            if (const std::string name = word.substr(0, word.find('=')); isWindowOption(name))
                throw Error(ErrorKind::BadInput,
                            name + " is an option of the window's own program: run fuselens-gui in place of fuselens");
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
