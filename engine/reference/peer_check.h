// Judges another compiler's results. It may keep more digits than the script asks for, use faster math, and order equal
// elements as it likes, so it gets more room than Fuselens does. docs/compilers.md has the method.
#pragma once

#include "engine/reference/check.h"
#include "engine/reference/evaluation.h"

namespace fuselens {

/// `reference` holds the inputs as they were made. The peer ran once on a copy of them, which `peerArguments` now
/// holds, and gave `returned`. Returns a check with no outputs if nothing could be judged; its notes then say why.
CheckReport checkPeer(const Evaluation& reference, std::span<const CallArgument> peerArguments,
                      std::span<const PeerOutput> returned);

} // namespace fuselens
