// Proves along which axes a tensor repeats one value, so that it can be stored once and returned with stride 0. That a
// script calls an axis expanded is no proof: scripts pass dense tensors for inputs that they declare as expanded.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens {

/// For each node, its shape with a 1 on every axis along which its value does not change.
std::vector<Shape> findVaryingShapes(const Graph& graph);

} // namespace fuselens
