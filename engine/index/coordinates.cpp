#include "engine/index/coordinates.h"

#include "engine/platform/error.h"

#include <algorithm>

namespace fuselens {

Index offsetOf(IndexAlgebra& algebra, const Coordinates& coordinates, const Shape& strides) {
    Index offset;
    for (size_t axis = 0; axis < coordinates.size(); ++axis)
        offset = algebra.add(offset, coordinates[axis], strides[axis]);
    return offset;
}

void spread(IndexAlgebra& algebra, Index position, const Shape& shape, const Axes& axes, Coordinates& coordinates) {
    int64_t remaining = 1;
    for (const int axis : axes)
        remaining *= shape[axis];
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
        const int64_t size = shape[*axis];
        remaining /= size;
        // The outermost digit needs no remainder: wherever it is used, the position is in range.
        coordinates[*axis] = remaining == 1 && size > 1 ? position : algebra.mod(position, size);
        position = algebra.floorDiv(position, size);
    }
}

Coordinates reshaped(IndexAlgebra& algebra, const Coordinates& coordinates, const Shape& from, const Shape& to) {
    // Runs of axes with equal products are regrouped apart, so that a guarded axis does not tangle with the others.
    Coordinates result(to.size());
    size_t target = 0;
    for (size_t source = 0; source < from.size();) {
        Index position;
        Axes axes;
        int64_t taken = 1;
        int64_t given = 1;
        do {
            if (taken <= given) {
                if (from[source] > 1)
                    position = algebra.add(coordinates[source], position, from[source]);
                taken *= from[source++];
            } else {
                axes.push_back(static_cast<int>(target));
                given *= to[target++];
            }
        } while (taken != given);
        spread(algebra, position, to, axes, result);
    }
    return result;
}

Coordinates operandCoordinates(IndexAlgebra& algebra, const Graph& graph, const Node& view, const Coordinates& at) {
    const Shape& shape = graph[view.operands[0]].shape;
    if (view.kind == Kind::Reshape)
        return reshaped(algebra, at, view.shape, shape);
    Coordinates result(shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        switch (view.kind) {
        case Kind::Broadcast: result[axis] = shape[axis] == 1 ? Index{} : at[view.axes[axis]]; break;
        case Kind::Permute: result[view.axes[axis]] = at[axis]; break;
        case Kind::Slice: result[axis] = algebra.shift(at[axis], view.offsets[axis]); break;
        case Kind::Pad: result[axis] = algebra.shift(at[axis], -view.offsets[axis]); break;
        default: ensure(false, "a view");
        }
    }
    return result;
}

Dependence dependenceOf(const IndexAlgebra& algebra, const Coordinates& coordinates) {
    Dependence dependence = 0;
    for (const Index coordinate : coordinates)
        dependence |= algebra[coordinate].dependence;
    return dependence;
}

int64_t weightOf(const IndexAlgebra& algebra, const Coordinates& coordinates) {
    int64_t weight = 0;
    for (const Index coordinate : coordinates)
        weight = std::max(weight, algebra[coordinate].weight);
    return weight;
}

} // namespace fuselens
