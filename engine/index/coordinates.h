// Where an element of a view lies in the tensor that it views.
#pragma once

#include "engine/index/algebra.h"
#include "engine/ir/graph.h"

namespace fuselens {

/// There is one index for each axis.
using Coordinates = std::vector<Index>;

/// Returns the sum of each coordinate times its stride.
Index offsetOf(IndexAlgebra& algebra, const Coordinates& coordinates, const Shape& strides);
/// Sets the coordinates of `axes`, outermost first, to the digits of `position`.
void spread(IndexAlgebra& algebra, Index position, const Shape& shape, const Axes& axes, Coordinates& coordinates);
/// Returns the coordinates that the same row-major element has in shape `to`.
Coordinates reshaped(IndexAlgebra& algebra, const Coordinates& coordinates, const Shape& from, const Shape& to);
/// The view is a Broadcast, Reshape, Permute, Slice or Pad. In the padding, the result is out of the operand's range.
Coordinates operandCoordinates(IndexAlgebra& algebra, const Graph& graph, const Node& view, const Coordinates& at);
Dependence dependenceOf(const IndexAlgebra& algebra, const Coordinates& coordinates);

/// Returns the weight of the heaviest coordinate.
int64_t weightOf(const IndexAlgebra& algebra, const Coordinates& coordinates);

} // namespace fuselens
