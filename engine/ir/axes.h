// Choosing and ordering a tensor's axes.
#pragma once

#include "engine/ir/shape.h"

namespace fuselens {

/// The axes of a tensor of that rank that are not among `axes`, ascending.
Axes otherAxes(const Axes& axes, size_t rank);
/// Sorts the axes by falling stride, so that the outermost comes first. Axes of equal stride keep their order.
Axes memoryOrderOf(const Shape& strides);

/// The product of the sizes of `axes`.
Size countAlong(const Shape& sizes, const Axes& axes);

/// Removes the entries of `axes`, which ascend, from a list of sizes or coordinates.
template <typename Entry>
std::vector<Entry> withoutAxes(std::vector<Entry> entries, const Axes& axes) {
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis)
        entries.erase(entries.begin() + *axis);
    return entries;
}

inline Shape withoutAxes(const Shape& sizes, const Axes& axes) {
    return withoutAxes(sizes.symbolic(), axes);
}

} // namespace fuselens
