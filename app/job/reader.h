// The reader's client: runs a script in a confined process of its own and collects its Cases.
#pragma once

#include "app/job/conversation.h"
#include "app/job/hosts.h"

namespace fuselens {

struct Reading {
    std::vector<Case> cases; ///< After a failure, those that came before it.
    double milliseconds = 0; ///< From starting the reader to its last word.
    Outcome outcome;
};

/// Tries the embedded host, then the user's Python if that cannot start. Reads again with real PyTorch when the script
/// needs it, or when it computes its inputs and `valuesMatter`.
Reading readScript(const std::filesystem::path& script, const Command& options, bool valuesMatter, const Hosts& hosts,
                   const Supervision& supervision);

} // namespace fuselens
