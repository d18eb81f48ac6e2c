// The common row-wise fusions as Graphs of any size, for tests and benchmarks.
#pragma once

#include "engine/ir/graph.h"

#include <span>

namespace fuselens {

/// "softmax", "layer_norm" and "rms_norm", each also with "_backward"; "row_sum" and "column_sum".
std::span<const std::string_view> rowFusionNames();

/// Tensors are `type` in memory, and the arithmetic is in Float.
Graph rowFusion(std::string_view name, DType type, Size rows, Size columns);

/// Linear layers with ReLU between these widths. Every mask and activation is an output.
Graph linearChain(DType type, int64_t rows, const Shape& widths);

/// Softmax over any axes of a Float node.
NodeId softmaxOf(Graph& graph, NodeId x, const Axes& axes);
/// (x − mean) / deviation over any axes of a Float node.
NodeId standardised(Graph& graph, NodeId x, const Axes& axes);

} // namespace fuselens
