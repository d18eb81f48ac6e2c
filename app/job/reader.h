// The reader's client: runs a script in a confined process of its own and collects its Cases.
#pragma once

#include "app/job/conversation.h"
#include "app/job/hosts.h"
#include "app/job/script_access.h"

namespace fuselens {

struct Reading {
    std::optional<std::string> text; ///< See ScriptFound.
    bool hasDumps = false;           ///< See ScriptFound.
    std::vector<Case> cases;         ///< After a failure, these are the ones that came before it.
    double milliseconds = 0;         ///< The time from starting the reader to its last message.
    Outcome outcome;
};

/// Tries the embedded host, then the user's Python if that cannot start. Reads again with real PyTorch when the script
/// needs it, or when it computes its inputs and `valuesMatter`. Throws Error(Missing) if the script can be neither
/// confined nor trusted.
Reading readScript(const std::filesystem::path& script, const Command& options, const ScriptAccess& access,
                   bool valuesMatter, const Hosts& hosts, const Supervision& supervision);

} // namespace fuselens
