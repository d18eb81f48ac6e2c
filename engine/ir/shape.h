// Sizes, strides and the arithmetic on them. Strides and offsets count elements.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace fuselens {

using Shape = std::vector<int64_t>;
using Axes = std::vector<int>;

constexpr int64_t ceilDiv(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

constexpr int64_t roundUp(int64_t value, int64_t step) {
    return ceilDiv(value, step) * step;
}

constexpr int64_t roundDown(int64_t value, int64_t step) {
    return value / step * step;
}

/// The smallest power of two that is not below `value`, nor below 1.
constexpr int64_t nextPowerOfTwo(int64_t value) {
    return value < 1 ? 1 : static_cast<int64_t>(std::bit_ceil<uint64_t>(value));
}

int64_t elementCount(const Shape& sizes);
/// 0, 1, …, rank − 1.
Axes identityAxes(size_t rank);
/// Row-major strides.
Shape denseStrides(const Shape& sizes);
/// Strides with no gaps, for axes that lie in memory in `order`, outermost first.
Shape denseStrides(const Shape& sizes, const Axes& order);
/// The elements from a view's first to its last, both included; 0 when it is empty.
int64_t storageSpan(const Shape& sizes, const Shape& strides);

} // namespace fuselens
