#include "app/cli/commands.h"
#include "app/cli/consent.h"

namespace fuselens {
namespace {

int dispatch(Options options, Console& console) {
    if (options.job.hosts.remote.empty() && !options.job.hosts.python.empty() && options.verb != Verb::Serve)
        findUserPython(options.job.hosts.python); // A bad --python is reported now, not once for every script.
    obtainConsent(options, console);
    switch (options.verb) {
    case Verb::Window: return openWindow(options);
    case Verb::Inspect:
    case Verb::Check:
    case Verb::Profile:
    case Verb::Tune: return examineScripts(options, console);
    case Verb::Run: return runScript(options);
    case Verb::Export: return exportFusions(options, console);
    case Verb::WhatIf: return tryWhatIf(options, console);
    case Verb::Sweep: return sweepFusion(options, console);
    case Verb::Minimize: return minimizeFusion(options, console);
    case Verb::Batch: return gateBatch(options, console);
    case Verb::Diff: return showDiff(options, console);
    case Verb::History: return showHistory(options, console);
    case Verb::Merge: return mergeDatabases(options, console);
    case Verb::Doctor: return showInstalledParts(options, console);
    case Verb::Serve: return serveRemotely(options, console);
    }
    throw Error(ErrorKind::Internal, "internal error: a command has no function");
}

} // namespace
} // namespace fuselens

int main(int argc, char** argv) {
    using namespace fuselens;
    // A parent that ignores SIGCHLD would rob us of our children's exit statuses. Past a limit on file size, a write
    // should fail and be reported like one to a full disk.
    std::signal(SIGCHLD, SIG_DFL);
    std::signal(SIGXFSZ, SIG_IGN);
    std::signal(SIGALRM, [](int) { expireTimeouts(); });
    Console console;
    try {
        const std::variant<Options, int> parsed = parseCommandLine({argv + 1, argv + argc});
        const auto* options = std::get_if<Options>(&parsed);
        if (options == nullptr)
            return std::get<int>(parsed);
        // `run` passes signals on to the script instead.
        if (options->verb != Verb::Run)
            cleanUpOnSignals();
        return dispatch(*options, console);
    } catch (const Error& error) {
        console.remark(std::string("fuselens: ") + error.what(), Ink::Bad);
        return static_cast<int>(error.kind());
    } catch (const std::exception& error) {
        console.remark(std::string("fuselens: internal error: ") + error.what(), Ink::Bad);
        return static_cast<int>(ErrorKind::Internal);
    }
}
