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
/// Returns the script's name for the value that the node computes or helps to. It is empty if there is none.
std::string_view scriptNameOf(const Graph& graph, NodeId id);
/// Names every node. A value and its copies have the script's name, as in "T7", and the steps that lead to it are
/// "T7.1" and "T7.2". A node with no such name goes by its number, as in "t7".
std::vector<std::string> nodeNames(const Graph& graph);
/// "T7: Float[64] = sum(T6, axes=[1])", with the names that `nodeNames` gives.
std::string nodeText(const Graph& graph, NodeId id, const std::vector<std::string>& names);
std::string nodeText(const Graph& graph, NodeId id);
/// Every node and output, a line each.
std::string graphText(const Graph& graph);

} // namespace fuselens
