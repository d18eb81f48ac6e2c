// The runner's main loop: Requests in, messages out, as engine/report/messages.h describes.
#pragma once

#include "engine/runner/peer.h"

namespace fuselens {

/// Answers Requests on a socket until it closes. After a GPU fault, which leaves the process with no usable context, it
/// sends the Failure and returns early. `peers` may be null. The result is the process's exit code.
int serve(int descriptor, Peers* peers);

} // namespace fuselens
