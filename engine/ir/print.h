// A Graph as text, for people.
#pragma once

#include "engine/ir/graph.h"

#include <string>

namespace fuselens {

std::string_view nameOf(Reduction reduction);
/// "add", "sum", "permute", …
std::string_view opNameOf(const Node& node);
std::string constantText(const Scalar& value);
/// "[64, 197]"
std::string shapeText(const Shape& shape);
/// "t7: Float[64] = sum(t6, axes=[1])"
std::string nodeText(const Graph& graph, NodeId id);
/// Every node and output, a line each.
std::string graphText(const Graph& graph);

} // namespace fuselens
