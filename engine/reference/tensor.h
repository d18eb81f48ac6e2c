// A tensor of the reference: a strided view of planes on a Machine. Views share memory, and never copy.
#pragma once

#include "engine/reference/machine.h"

namespace fuselens {

struct Tensor {
    DType type = DType::Float; ///< Its planes may hold another: a cast that changes no value is a view.
    Shape sizes;
    Shape strides;
    portable::Planes planes = {};
    Block memory; ///< It is null where someone else owns the memory.

    bool isExact() const { return planes.low == 0; }
    int64_t count() const { return elementCount(sizes); }
};

/// An exact tensor in memory that someone else owns.
Tensor borrowedTensor(DevicePointer address, DType type, Shape sizes, Shape strides);

/// The types of the planes that hold a tensor of `type`; no addresses.
portable::Planes planeTypes(DType type, bool exact);
Tensor newTensor(Machine& machine, DType type, Shape sizes, Shape strides, bool exact);
Tensor newTensor(Machine& machine, DType type, const Shape& sizes, bool exact);
Tensor scalarTensor(Machine& machine, DType type, const Scalar& value);

/// The bytes from an exact tensor's first element to the end of its last.
int64_t spanBytes(const Tensor& x);
/// Its sizes, with one element along each axis of stride 0, so that a walk over them meets no repeats.
Shape distinctSizes(const Tensor& x);

Tensor broadcastView(Tensor x, const Shape& sizes, const Axes& landings);
Tensor permutedView(Tensor x, const Axes& axes);
Tensor slicedView(Tensor x, const Shape& starts, const Shape& sizes);
/// The result is absent where no strides can express the new shape.
std::optional<Tensor> reshapedView(Tensor x, const Shape& sizes);

/// A pass over `axes` of `sizes`, for tensors with those strides; an empty list of strides stays in one place.
portable::Walk walkOver(const Shape& sizes, const Axes& axes, const std::vector<Shape>& strides);
portable::Walk walkOver(const Shape& sizes, const std::vector<Shape>& strides);

} // namespace fuselens
