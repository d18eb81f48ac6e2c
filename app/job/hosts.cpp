#include "app/job/hosts.h"

namespace fuselens {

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

} // namespace fuselens
