#include "app/cli/consent.h"

#include "app/system/files.h"
#include "engine/confinement/confinement.h"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <unistd.h>

namespace fuselens {
namespace {

bool readsScripts(Verb verb) {
    using enum Verb;
    // The window asks for itself, and `run` is the way to run a script that one trusts.
    return verb != Window && verb != Run && verb != History && verb != Merge && verb != Doctor && verb != Serve;
}

bool isStrangersScript(const std::filesystem::path& path, const Installation& installation) {
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored))
        return !isSample(path / "any.py", installation);
    return std::filesystem::is_regular_file(path, ignored) && kindOfFile(path) == FileKind::Script &&
           !isSample(path, installation);
}

} // namespace

void obtainConsent(Options& options, Console& console) {
    const std::optional<std::string> noConfinement = whyNoConfinement();
    const std::optional<std::string> noReadLimits = whyNoReadLimits();
    const auto isStrangers = [&](const std::string& path) {
        return isStrangersScript(path, options.job.hosts.installation);
    };
    if ((!noConfinement && !noReadLimits) || !readsScripts(options.verb) || options.job.access.isTrusted ||
        std::ranges::none_of(options.paths, isStrangers))
        return;
    if (!noConfinement)
        return console.remark(fmt::format("fuselens: warning: scripts cannot write files or use the network here, but "
                                          "a hostile one could read your files, since {}",
                                          *noReadLimits),
                              Ink::Warning);
    if (::isatty(STDIN_FILENO) != 0 && console.showsStatus()) {
        console.relay(fmt::format("Opening a script runs it, and this system cannot confine it: {}.\n"
                                  "It could read, change or send any file of yours. Run it anyway? [y/N] ",
                                  *noConfinement));
        std::string answer;
        std::getline(std::cin, answer);
        options.job.access.isTrusted = answer == "y" || answer == "Y" || answer == "yes";
    }
    if (!options.job.access.isTrusted)
        throw Error(ErrorKind::Missing, describeUnconfined(*noConfinement) + ". Pass --trust if you trust it");
}

} // namespace fuselens
