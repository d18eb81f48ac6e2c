#include "app/job/hosts.h"

#include "engine/ir/error.h"

namespace fuselens {
namespace {

/// One word for a POSIX shell.
std::string shellQuoted(std::string_view word) {
    std::string quoted = "'";
    for (const char character : word)
        quoted += character == '\'' ? "'\\''" : std::string(1, character);
    return quoted + "'";
}

} // namespace

std::vector<Command> hostCommands(const Hosts& hosts, HostOrder order, const Command& arguments) {
    std::vector<Command> commands;
    // With a remote runner, the chosen Python is a path on that machine.
    if (const auto python = findUserPython(hosts.remote.empty() ? hosts.python : ""))
        commands.push_back({*python});
    if (order != HostOrder::UsersOnly)
        commands.insert(order == HostOrder::EmbeddedFirst ? commands.begin() : commands.end(),
                        {hosts.installation.embeddedHost});
    for (Command& command : commands) {
        command.push_back(hosts.installation.hostScript);
        command.insert(command.end(), arguments.begin(), arguments.end());
    }
    return commands;
}

Command remoteRunnerCommand(const Hosts& hosts) {
    const std::optional<std::filesystem::path> ssh = findProgram("ssh");
    if (!ssh)
        throw Error(ErrorKind::Missing, "a remote host needs ssh: install the package openssh-client");
    const std::string serve = "fuselens serve" + (hosts.python.empty() ? "" : " --python " + shellQuoted(hosts.python));
    // A child outside the terminal's process group cannot ask for a password.
    return {*ssh, "-T", "-o", "BatchMode=yes", "--", hosts.remote, serve};
}

} // namespace fuselens
