#include "engine/reference/tensor.h"

#include "engine/ir/rounding.h"
#include "engine/platform/error.h"

#include <algorithm>

namespace fuselens {

Tensor borrowedTensor(DevicePointer address, DType type, Shape sizes, Shape strides) {
    return {.type = type,
            .sizes = std::move(sizes),
            .strides = std::move(strides),
            .planes = {.value = address, .valueType = type, .endType = type, .zerosAreSigned = true}};
}

portable::Planes planeTypes(DType type, bool exact) {
    if (exact || !isFloating(type))
        return {.valueType = type, .endType = type};
    return {.valueType = isNarrow(type) ? DType::Float : DType::Double, .endType = computeTypeOf(type)};
}

Tensor newTensor(Machine& machine, DType type, Shape sizes, Shape strides, bool exact) {
    const int64_t span = storageSpan(sizes, strides);
    portable::Planes planes = planeTypes(type, exact);
    const int64_t valueBytes = span * bytesOf(planes.valueType), endBytes = span * bytesOf(planes.endType);
    const Block memory = machine.allocate(valueBytes + (exact ? 0 : 2 * endBytes));
    planes.value = *memory;
    if (!exact && span > 0) {
        planes.low = planes.value + valueBytes;
        planes.high = planes.low + endBytes;
    }
    return {type, std::move(sizes), std::move(strides), planes, memory};
}

Tensor newTensor(Machine& machine, DType type, const Shape& sizes, bool exact) {
    return newTensor(machine, type, sizes, denseStrides(sizes), exact);
}

Tensor scalarTensor(Machine& machine, DType type, const Scalar& value) {
    Tensor scalar = newTensor(machine, type, {}, true);
    alignas(8) std::byte bytes[8];
    storeElement(type, bytes, 0, value);
    machine.upload(scalar.planes.value, bytes, bytesOf(type));
    scalar.planes.zerosAreSigned = true;
    return scalar;
}

int64_t spanBytes(const Tensor& x) {
    return storageSpan(x.sizes, x.strides) * bytesOf(x.planes.valueType);
}

Shape distinctSizes(const Tensor& x) {
    Shape sizes = x.sizes;
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        if (x.strides[axis] == 0)
            sizes[axis] = std::min<int64_t>(sizes[axis], 1);
    return sizes;
}

Tensor broadcastView(Tensor x, const Shape& sizes, const Axes& landings) {
    Shape strides(sizes.size(), 0);
    for (size_t axis = 0; axis < landings.size(); ++axis)
        strides[landings[axis]] = x.sizes[axis] == 1 ? 0 : x.strides[axis];
    x.sizes = sizes;
    x.strides = std::move(strides);
    return x;
}

Tensor permutedView(Tensor x, const Axes& axes) {
    const Shape sizes = x.sizes, strides = x.strides;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
        x.sizes[axis] = sizes[axes[axis]];
        x.strides[axis] = strides[axes[axis]];
    }
    return x;
}

Tensor slicedView(Tensor x, const Shape& starts, const Shape& sizes) {
    int64_t offset = 0;
    for (size_t axis = 0; axis < starts.size(); ++axis)
        offset += starts[axis] * x.strides[axis];
    x.planes.value += offset * bytesOf(x.planes.valueType);
    if (!x.isExact()) {
        x.planes.low += offset * bytesOf(x.planes.endType);
        x.planes.high += offset * bytesOf(x.planes.endType);
    }
    x.sizes = sizes;
    return x;
}

std::optional<Tensor> reshapedView(Tensor x, const Shape& sizes) {
    Shape strides(sizes.size(), 0);
    if (x.count() > 0) {
        // Each new axis must lie within one of the old tensor's evenly spaced runs.
        const portable::Walk runs = walkOver(x.sizes, {x.strides});
        int run = runs.rank - 1;
        int64_t covered = 1;
        for (auto axis = std::ssize(sizes) - 1; axis >= 0; --axis) {
            if (covered == runs.sizes[run] && run > 0) {
                --run;
                covered = 1;
            }
            strides[axis] = covered * runs.strides[run][0];
            covered *= sizes[axis];
            if (runs.sizes[run] % covered != 0)
                return std::nullopt;
        }
    }
    x.sizes = sizes;
    x.strides = std::move(strides);
    return x;
}

portable::Walk walkOver(const Shape& sizes, const Axes& axes, const std::vector<Shape>& strides) {
    portable::Walk walk = {};
    for (const int axis : axes) {
        if (sizes[axis] == 1)
            continue;
        const auto strideOf = [&](size_t tensor) { return strides[tensor].empty() ? 0 : strides[tensor][axis]; };
        bool continuesLast = walk.rank > 0;
        for (size_t tensor = 0; tensor < strides.size() && continuesLast; ++tensor)
            continuesLast = walk.strides[walk.rank - 1][tensor] == strideOf(tensor) * sizes[axis];
        if (!continuesLast) {
            if (walk.rank == portable::walkAxes)
                throw Error(ErrorKind::BadInput, "the reference takes tensors of at most 16 unevenly spaced axes");
            walk.sizes[walk.rank++] = 1;
        }
        walk.sizes[walk.rank - 1] *= sizes[axis];
        for (size_t tensor = 0; tensor < strides.size(); ++tensor)
            walk.strides[walk.rank - 1][tensor] = strideOf(tensor);
    }
    if (walk.rank == 0)
        walk.sizes[walk.rank++] = 1;
    return walk;
}

portable::Walk walkOver(const Shape& sizes, const std::vector<Shape>& strides) {
    return walkOver(sizes, identityAxes(sizes.size()), strides);
}

} // namespace fuselens
