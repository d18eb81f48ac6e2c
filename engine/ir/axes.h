// Choosing and ordering a tensor's axes.
#pragma once

#include "engine/ir/shape.h"

namespace fuselens {

/// The axes of a tensor of that rank that are not among `axes`, ascending.
Axes otherAxes(const Axes& axes, size_t rank);
/// By falling stride, so outermost first. Axes of equal stride keep their order.
Axes memoryOrderOf(const Shape& strides);

/// Sizes or coordinates, less the entries of `axes`, which ascend.
template <typename Entry>
std::vector<Entry> withoutAxes(std::vector<Entry> entries, const Axes& axes) {
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis)
        entries.erase(entries.begin() + *axis);
    return entries;
}

} // namespace fuselens
