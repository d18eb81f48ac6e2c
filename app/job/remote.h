// Reaches Fuselens on another machine through the user's own ssh.
#pragma once

#include "app/job/conversation.h"
#include "app/job/hosts.h"

namespace fuselens {

/// Returns the machine in USER@HOST or USER@HOST:PREFIX.
std::string machineOf(const std::string& remote);

/// Prints the version of the Fuselens on `hosts.remote`, and then runs its `verb` on the standard streams.
/// Throws Error(Missing) where there is no ssh.
Command remoteCommand(const Hosts& hosts, const std::string& verb);

/// Waits for that version. Returns nothing if it matches ours, and otherwise the reason why the machine is unusable.
std::optional<Outcome> awaitGreeting(Child& ssh, const std::string& remote, const Supervision& supervision);

/// Says that the connection was lost, if that is how a conversation ended.
void blameConnection(Outcome& outcome, Child& ssh, const std::string& remote);

} // namespace fuselens
