#include "engine/index/coordinates.h"

#include "engine/platform/error.h"

#include <algorithm>

namespace fuselens {

Index offsetOf(IndexAlgebra& algebra, const Coordinates& coordinates, const Shape& strides) {
    Index offset;
    for (size_t axis = 0; axis < coordinates.size(); ++axis)
        offset = algebra.add(offset, coordinates[axis], strides.symbolic(axis));
    return offset;
}

void spread(IndexAlgebra& algebra, Index position, const Shape& shape, const Axes& axes, Coordinates& coordinates) {
    const auto outermost = std::ranges::find_if(axes, [&](int axis) { return !isSame(shape.symbolic(axis), 1); });
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
        const Size size = shape.symbolic(*axis);
        // The outermost digit needs no remainder: wherever it is used, the position is in range.
        coordinates[*axis] = outermost != axes.end() && *axis == *outermost ? position : algebra.mod(position, size);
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
        Size taken = 1;
        Size given = 1;
        do {
            if (source < from.size() && (taken.hint() <= given.hint() || target == to.size())) {
                if (!isSame(from.symbolic(source), 1))
                    position = algebra.add(coordinates[source], position, from.symbolic(source));
                taken *= from.symbolic(source++);
            } else {
                axes.push_back(static_cast<int>(target));
                given *= to.symbolic(target++);
            }
        } while (!isSame(taken, given) && (source < from.size() || target < to.size()));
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
        case Kind::Broadcast: result[axis] = isSame(shape.symbolic(axis), 1) ? Index{} : at[view.axes[axis]]; break;
        case Kind::Permute: result[view.axes[axis]] = at[axis]; break;
        case Kind::Slice: result[axis] = algebra.shift(at[axis], view.offsets.symbolic(axis)); break;
        case Kind::Pad: result[axis] = algebra.shift(at[axis], -view.offsets.symbolic(axis)); break;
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
