// Tells the nodes that compute nothing from the others. The compiler and the reference must agree on them.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens {

/// Whether the node only shows elements of its first operand.
inline bool isView(const Node& node) {
    return node.kind == Kind::Broadcast || node.kind == Kind::Reshape || node.kind == Kind::Permute ||
           node.kind == Kind::Slice || node.is(Op::Set);
}

} // namespace fuselens
