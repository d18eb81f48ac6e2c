#include "engine/ir/shape.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace fuselens {

Shape::Shape(std::initializer_list<Size> sizes) {
    reserve(sizes.size());
    for (const Size size : sizes)
        push_back(size);
}

Shape::Shape(const std::vector<Size>& sizes) {
    reserve(sizes.size());
    for (const Size size : sizes)
        push_back(size);
}

bool Shape::isOpen() const {
    return !m_formulas.empty() &&
           std::ranges::any_of(m_formulas, [](const Formula* formula) { return formula != nullptr; });
}

std::vector<Size> Shape::symbolic() const {
    std::vector<Size> sizes;
    sizes.reserve(size());
    for (size_t axis = 0; axis < size(); ++axis)
        sizes.push_back(symbolic(axis));
    return sizes;
}

Shape Shape::part(size_t first, size_t last) const {
    Shape result;
    for (size_t axis = first; axis < last; ++axis)
        result.push_back(symbolic(axis));
    return result;
}

void Shape::set(size_t axis, Size value) {
    m_hints.at(axis) = value.hint();
    if (value.isOpen() || !m_formulas.empty()) {
        m_formulas.resize(size());
        m_formulas[axis] = value.formula();
    }
}

void Shape::push_back(Size value) {
    m_hints.push_back(value.hint());
    if (value.isOpen() || !m_formulas.empty())
        set(size() - 1, value);
}

void Shape::resize(size_t rank, int64_t value) {
    m_hints.resize(rank, value);
    if (!m_formulas.empty())
        m_formulas.resize(rank);
}

const int64_t& Shape::at(size_t axis) const {
    symbolic(axis).fixed();
    return m_hints[axis];
}

int64_t& Shape::at(size_t axis) {
    set(axis, symbolic(axis).fixed());
    return m_hints[axis];
}

const std::vector<int64_t>& Shape::numbers() const {
    for (size_t axis = 0; axis < m_formulas.size(); ++axis)
        symbolic(axis).fixed();
    return m_hints;
}

std::vector<int64_t>& Shape::numbers() {
    if (!m_formulas.empty()) {
        std::as_const(*this).numbers();
        m_formulas.clear();
    }
    return m_hints;
}

bool Shape::equalsOpen(const Shape& other) const {
    if (size() != other.size())
        return false;
    // One axis that differs settles the answer, and one that always differs needs no condition.
    std::optional<size_t> differing;
    for (size_t axis = 0; axis < size(); ++axis) {
        const Size a = symbolic(axis);
        const Size b = other.symbolic(axis);
        if (isProvablyAtMost(a + 1, b) || isProvablyAtMost(b + 1, a))
            return false;
        if (a.hint() != b.hint())
            differing = axis;
    }
    return differing ? symbolic(*differing) == other.symbolic(*differing) : symbolic() == other.symbolic();
}

bool isSame(const Shape& a, const Shape& b) {
    if (a.hints() != b.hints())
        return false;
    for (size_t axis = 0; axis < a.size(); ++axis)
        if (!isSame(a.symbolic(axis), b.symbolic(axis)))
            return false;
    return true;
}

Size symbolicCount(const Shape& sizes) {
    if (!sizes.isOpen())
        return std::accumulate(sizes.hints().begin(), sizes.hints().end(), int64_t{1}, std::multiplies<>());
    Size count = 1;
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        count *= sizes.symbolic(axis);
    return count;
}

bool isEmpty(const Shape& sizes) {
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        if (sizes.symbolic(axis) <= 0)
            return true;
    return false;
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
    Size stride = 1;
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
        strides.set(*axis, stride);
        stride *= std::max<Size>(sizes.symbolic(*axis), 1);
    }
    return strides;
}

Size symbolicSpan(const Shape& sizes, const Shape& strides) {
    if (isEmpty(sizes))
        return 0;
    Size span = 1;
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        span += (sizes.symbolic(axis) - 1) * strides.symbolic(axis);
    return span;
}

} // namespace fuselens
