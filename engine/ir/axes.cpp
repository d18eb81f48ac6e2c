#include "engine/ir/axes.h"

#include <algorithm>
#include <functional>

namespace fuselens {

Axes otherAxes(const Axes& axes, size_t rank) {
    Axes others = identityAxes(rank);
    std::erase_if(others, [&](int axis) { return std::ranges::count(axes, axis) > 0; });
    return others;
}

Axes memoryOrderOf(const Shape& strides) {
    Axes order = identityAxes(strides.size());
    std::ranges::stable_sort(order, std::greater<>(), [&](int axis) { return strides.symbolic(axis); });
    return order;
}

Size countAlong(const Shape& sizes, const Axes& axes) {
    Size count = 1;
    for (const int axis : axes)
        count *= sizes.symbolic(axis);
    return count;
}

} // namespace fuselens
