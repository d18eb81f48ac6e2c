// How each node would lie in memory. A computed tensor follows the order of its operands, as in PyTorch, so that a
// channels-last input does not turn every kernel into a transpose.
#pragma once

#include "engine/ir/views.h"
#include "engine/passes/implementations.h"

namespace fuselens {

struct Layout {
    Axes order;           ///< The outermost axis comes first.
    bool decided = false; ///< It is false for constants, random numbers and broadcasts, where any order would do.
    Shape strides;        ///< If the node is stored, it has these.
    int alignment = 16;
    /// These describe the same values as a strided view of `base`, which is the node itself unless it only views
    /// another.
    NodeId base = noNode;
    Shape viewStrides;
    Size viewOffset;
    Implementation implementation = Implementation::Fused; ///< The layout was chosen for this one.
    bool isChosen = false;                                 ///< A what-if asked for that implementation.
};

using Layouts = std::vector<Layout>;

/// The layout of a node of its own, with these strides.
Layout storedLayout(NodeId id, const Shape& sizes, const Shape& strides, int alignment = 16);

/// The layout of a node with this implementation. `layouts` holds those of all earlier nodes.
Layout layoutOf(const Graph& graph, const Layouts& layouts, NodeId id, Implementation implementation);

/// Appends the layouts of the graph's newest nodes, each with its best implementation.
void inferLayouts(const Graph& graph, Layouts& layouts);

/// Appends a node that stores `x` with these strides.
NodeId addCopy(Graph& graph, Layouts& layouts, NodeId x, const Shape& strides, int alignment = 16);

/// The strides of a node that views an operand of these sizes and strides. They are absent if it is no view, or a
/// reshape that needs a copy.
std::optional<Shape> viewStrides(const Node& node, const Shape& sizes, const Shape& strides);

/// The sizes with a 1 on every axis of stride 0, which leaves the elements that have addresses of their own.
Shape distinctShape(Shape sizes, const Shape& strides);

/// The strides with a 0 on every axis of size 1, so that those axes can be expanded.
Shape expandedStrides(const Shape& sizes, Shape strides);

/// Whether two sets of strides address the same elements, in every call.
bool sameStrides(const Shape& sizes, const Shape& a, const Shape& b);

/// The strides that view the same memory with other sizes, where a reshape needs no copy.
std::optional<Shape> reshapedStrides(const Shape& sizes, const Shape& strides, const Shape& newSizes);

/// The batch, rows and columns of a tensor that is seen as a stack of matrices.
Shape matrixSizes(const Shape& sizes);

/// The batch, row and column strides with which cuBLASLt can read a tensor, if there are any.
std::optional<Shape> matrixStrides(const Shape& sizes, const Shape& strides);

} // namespace fuselens
