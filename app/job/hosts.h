// The interpreters that can host a reader or a runner.
#pragma once

#include "app/system/installation.h"

#include <vector>

namespace fuselens {

struct Hosts {
    Installation installation = Installation::current();
    std::string python; ///< The user's choice; empty for the active environment's.
    std::string remote; ///< USER@HOST[:PREFIX], to reach the runner over ssh; empty for this machine.
    bool operator==(const Hosts& other) const { return python == other.python && remote == other.remote; }
};

using Command = std::vector<std::string>;

enum class HostOrder { EmbeddedFirst, UsersFirst, UsersOnly };

/// Lists the commands that run host.py with `arguments`, to try in turn until one starts. Throws Error(Missing) when
/// the chosen Python does not exist.
std::vector<Command> hostCommands(const Hosts& hosts, HostOrder order, const Command& arguments);

} // namespace fuselens
