// Where an element of a view lies in the tensor that it views.
#pragma once

#include "engine/index/algebra.h"
#include "engine/ir/graph.h"

namespace fuselens {

/// One index per axis.
using Coordinates = std::vector<Index>;

/// Σ coordinate · stride
Index offsetOf(IndexAlgebra& algebra, const Coordinates& coordinates, const Shape& strides);
/// Sets the coordinates of `axes`, outermost first, to the digits of `position`.
void spread(IndexAlgebra& algebra, Index position, const Shape& shape, const Axes& axes, Coordinates& coordinates);
/// The coordinates in shape `to` of the same row-major element.
Coordinates reshaped(IndexAlgebra& algebra, const Coordinates& coordinates, const Shape& from, const Shape& to);
/// For Broadcast, Reshape, Permute, Slice and Pad. In the padding, the result is out of the operand's range.
Coordinates operandCoordinates(IndexAlgebra& algebra, const Graph& graph, const Node& view, const Coordinates& at);
Dependence dependenceOf(const IndexAlgebra& algebra, const Coordinates& coordinates);

/// That of the heaviest coordinate.
int64_t weightOf(const IndexAlgebra& algebra, const Coordinates& coordinates);

} // namespace fuselens
