// What the PyTorch peers are made from. They replay the Definition, not the Graph, so that they check the lowering.
#pragma once

#include "engine/report/definition.h"

#include <string>

namespace fuselens {

/// A JSON object with the Case's statements, defaults filled in, and every value's type and sizes. It is the argument
/// of `fuselens.peers.make_peer(description, compiled)`, whose result takes the Case's tensor inputs in order (host
/// scalars and CPU tensors left out), writes in place where the script does, and gives a list of the returned tensors.
std::string replayDescription(const Case& source);

} // namespace fuselens
