// What the PyTorch peers are made from. They replay the Definition, not the Graph, so that they check the lowering.
#pragma once

#include "engine/report/definition.h"

#include <string>

namespace fuselens {

/// The argument of `fuselens.peers.make_peer`: a JSON object with "values", the type and sizes of each, and a
/// "definition" whose defaults are filled in and whose scalars are numbers wherever the host knows them. A CPU tensor's
/// declaration has its `value`. "templates" holds the PyTorch form of each op of engine/ir/op_table.h that is used.
std::string replayDescription(const Case& source);

} // namespace fuselens
