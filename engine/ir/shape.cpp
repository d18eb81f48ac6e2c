#include "engine/ir/shape.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace fuselens {

int64_t elementCount(const Shape& sizes) {
    return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies<>());
}

Axes identityAxes(size_t rank) {
    Axes axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    return axes;
}

Shape denseStrides(const Shape& sizes) {
    return denseStrides(sizes, identityAxes(sizes.size()));
}

Shape denseStrides(const Shape& sizes, const Axes& order) {
    Shape strides(sizes.size());
    int64_t stride = 1;
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
        strides[*axis] = stride;
        stride *= std::max<int64_t>(sizes[*axis], 1);
    }
    return strides;
}

int64_t storageSpan(const Shape& sizes, const Shape& strides) {
    if (elementCount(sizes) == 0)
        return 0;
    int64_t span = 1;
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        span += (sizes[axis] - 1) * strides[axis];
    return span;
}

} // namespace fuselens
