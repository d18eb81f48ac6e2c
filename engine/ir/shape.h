// Sizes, strides and the arithmetic on them. Strides and offsets count elements.
#pragma once

#include "engine/ir/size.h"

#include <bit>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <vector>

namespace fuselens {

using Axes = std::vector<int>;

/// A list of sizes or strides, any of which may be open. It can be used as a vector of integers, but reading an open
/// entry as an integer fixes it; see engine/ir/size.h. Code that keeps sizes open uses `symbolic` and `set` instead.
class Shape {
public:
    using value_type = int64_t;
    using size_type = size_t;
    using iterator = std::vector<int64_t>::iterator;
    using const_iterator = std::vector<int64_t>::const_iterator;

    Shape() = default;
    explicit Shape(size_t rank, int64_t value = 0) : m_hints(rank, value) {}
    Shape(std::initializer_list<Size> sizes);
    Shape(const std::vector<Size>& sizes);
    Shape(std::vector<int64_t> numbers) : m_hints(std::move(numbers)) {}
    template <std::input_iterator Iterator>
    Shape(Iterator first, Iterator last) : m_hints(first, last) {}

    // These keep open entries open.

    size_t size() const { return m_hints.size(); }
    bool empty() const { return m_hints.empty(); }
    bool isOpen() const;
    Size symbolic(size_t axis) const { return {m_hints.at(axis), m_formulas.empty() ? nullptr : m_formulas[axis]}; }
    std::vector<Size> symbolic() const;
    Size symbolicBack() const { return symbolic(size() - 1); }
    const std::vector<int64_t>& hints() const { return m_hints; }
    /// Returns the entries from `first` up to, but not including, `last`.
    Shape part(size_t first, size_t last) const;
    void set(size_t axis, Size value);
    void push_back(Size value);
    void pop_back() { resize(size() - 1); }
    void resize(size_t rank, int64_t value = 0);
    void reserve(size_t rank) { m_hints.reserve(rank); }
    void clear() { resize(0); }
    /// Like a comparison of two sizes, it records its answer as a condition.
    bool operator==(const Shape& other) const {
        return m_formulas.empty() && other.m_formulas.empty() ? m_hints == other.m_hints : equalsOpen(other);
    }

    // These fix the entries that they may show.

    const int64_t& operator[](size_t axis) const { return m_formulas.empty() ? m_hints[axis] : at(axis); }
    int64_t& operator[](size_t axis) { return m_formulas.empty() ? m_hints[axis] : at(axis); }
    const int64_t& at(size_t axis) const;
    int64_t& at(size_t axis);
    const int64_t& front() const { return (*this)[0]; }
    int64_t& front() { return (*this)[0]; }
    const int64_t& back() const { return (*this)[size() - 1]; }
    int64_t& back() { return (*this)[size() - 1]; }
    const std::vector<int64_t>& numbers() const;
    std::vector<int64_t>& numbers();
    operator const std::vector<int64_t>&() const { return numbers(); }
    auto begin() const { return numbers().begin(); }
    auto begin() { return numbers().begin(); }
    auto end() const { return numbers().end(); }
    auto end() { return numbers().end(); }
    auto rbegin() const { return numbers().rbegin(); }
    auto rbegin() { return numbers().rbegin(); }
    auto rend() const { return numbers().rend(); }
    auto rend() { return numbers().rend(); }
    const int64_t* data() const { return numbers().data(); }
    int64_t* data() { return numbers().data(); }
    iterator insert(const_iterator place, int64_t value) { return numbers().insert(place, value); }
    iterator insert(const_iterator place, std::initializer_list<int64_t> values) {
        return numbers().insert(place, values);
    }
    template <typename First, typename Second>
    iterator insert(const_iterator place, First first, Second second) {
        return numbers().insert(place, first, second);
    }
    template <typename First, typename Second>
    void assign(First first, Second second) {
        numbers().assign(first, second);
    }
    iterator erase(const_iterator place) { return numbers().erase(place); }
    iterator erase(const_iterator first, const_iterator last) { return numbers().erase(first, last); }
    std::strong_ordering operator<=>(const Shape& other) const { return numbers() <=> other.numbers(); }

private:
    bool equalsOpen(const Shape& other) const;

    std::vector<int64_t> m_hints;
    std::vector<const Formula*> m_formulas; ///< It may be empty if no entry is open.
};

constexpr int64_t ceilDiv(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

template <typename A, typename B>
    requires SizeOperands<A, B>
Size ceilDiv(A a, B b) {
    return floorDiv(a + b - 1, b);
}

constexpr int64_t roundUp(int64_t value, int64_t step) {
    return ceilDiv(value, step) * step;
}

template <typename A, typename B>
    requires SizeOperands<A, B>
Size roundUp(A value, B step) {
    return ceilDiv(value, step) * step;
}

constexpr int64_t roundDown(int64_t value, int64_t step) {
    return value / step * step;
}

/// The smallest power of two that is not below `value`, nor below 1.
constexpr int64_t nextPowerOfTwo(int64_t value) {
    return value < 1 ? 1 : static_cast<int64_t>(std::bit_ceil<uint64_t>(value));
}

/// Whether two shapes are equal in every call. It records nothing, so a no must be safe for shapes that happen to
/// agree.
bool isSame(const Shape& a, const Shape& b);
Size symbolicCount(const Shape& sizes);
inline int64_t elementCount(const Shape& sizes) {
    return symbolicCount(sizes).fixed();
}
/// Whether a tensor of these sizes has no elements.
bool isEmpty(const Shape& sizes);
/// 0, 1, …, rank − 1.
Axes identityAxes(size_t rank);
/// Row-major strides.
Shape denseStrides(const Shape& sizes);
/// Strides with no gaps, for axes that lie in memory in `order`, outermost first.
Shape denseStrides(const Shape& sizes, const Axes& order);
/// The elements from a view's first to its last, both included; 0 when it is empty.
Size symbolicSpan(const Shape& sizes, const Shape& strides);
inline int64_t storageSpan(const Shape& sizes, const Shape& strides) {
    return symbolicSpan(sizes, strides).fixed();
}

} // namespace fuselens
