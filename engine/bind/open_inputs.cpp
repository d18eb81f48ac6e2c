#include "engine/bind/open_inputs.h"

#include "engine/ir/axes.h"
#include "engine/report/limits.h"

#include <algorithm>
#include <ranges>

namespace fuselens {
namespace {

using Part = InputNumber::Part;

bool canBeOpen(std::optional<int64_t> value) {
    return value && *value >= smallestOpenSize && *value <= maxElements;
}

bool hasChanged(InputNumber number, std::span<const InputDescription> inputs,
                std::span<const CallDescription> earlier) {
    return std::ranges::any_of(
        earlier, [&](const CallDescription& call) { return number.valueIn(call) != number.valueIn(inputs); });
}

/// Whether two inputs agree in all but their sizes, strides and scalar values.
bool isOfSameKind(const InputDescription& a, const InputDescription& b) {
    if (a.scalar || b.scalar)
        return a.scalar && b.scalar && a.scalar->index() == b.scalar->index();
    return a.type == b.type && a.sizes.size() == b.sizes.size() && a.alignment == b.alignment && a.storage == b.storage;
}

/// Finds a number of `input` that is not the planned one, and returns it with the planned size. The two are of one
/// kind.
std::optional<std::pair<InputNumber, Size>> findDifferentNumber(int slot, const InputDescription& planned,
                                                                const InputDescription& input,
                                                                const SizeValues& values) {
    if (planned.openScalar && values(*planned.openScalar) != std::get<int64_t>(*input.scalar))
        return {{{slot, Part::Scalar}, *planned.openScalar}};
    for (int axis = 0; axis < std::ssize(planned.sizes); ++axis)
        if (const Size size = planned.sizes.symbolic(axis); values(size) != input.sizes[axis])
            return {{{slot, Part::Size, axis}, size}};
    for (int axis = 0; axis < std::ssize(planned.sizes); ++axis)
        if (const Size stride = planned.strides.symbolic(axis); values(stride) != input.strides[axis])
            return {{{slot, Part::Stride, axis}, stride}};
    return std::nullopt;
}

} // namespace

std::optional<int64_t> InputNumber::valueIn(std::span<const InputDescription> inputs) const {
    if (slot >= std::ssize(inputs))
        return std::nullopt;
    const InputDescription& input = inputs[slot];
    if (part == Part::Scalar) {
        const int64_t* value = input.scalar ? std::get_if<int64_t>(&*input.scalar) : nullptr;
        return value != nullptr ? std::optional(*value) : std::nullopt;
    }
    if (input.scalar || axis >= std::ssize(input.sizes))
        return std::nullopt;
    return (part == Part::Size ? input.sizes : input.strides)[axis];
}

std::string InputNumber::name() const {
    return part == Part::Scalar ? fmt::format("input{}", slot)
                                : fmt::format("input{}.{}({})", slot, part == Part::Size ? "size" : "stride", axis);
}

OpenInputs::OpenInputs(std::span<const InputDescription> inputs, const Graph& bound,
                       std::span<const CallDescription> earlier)
    : m_exact(inputs.begin(), inputs.end()) {
    for (int slot = 0; slot < std::ssize(inputs); ++slot) {
        const Axes axes = identityAxes(inputs[slot].sizes.size());
        const auto changed = [&](int axis) { return hasChanged({slot, Part::Size, axis}, inputs, earlier); };
        // An open batch costs a kernel next to nothing, so it is opened along with any other axis.
        const bool anyChanged = std::ranges::any_of(axes, changed);
        for (const int axis : axes)
            if (axis == 0 ? anyChanged : changed(axis))
                open({slot, Part::Size, axis}, earlier);
    }
    // Scalars and strides come last, so that an equation expresses them in terms of the sizes.
    for (int slot = 0; slot < std::ssize(inputs); ++slot) {
        if (bound.inputs[slot].pinned && hasChanged({slot, Part::Scalar}, inputs, earlier))
            open({slot, Part::Scalar}, earlier);
        openStrides(slot, earlier);
    }
    m_symbols->setReason("they have been equal in every call so far");
    for (const auto& [first, second] : m_ties)
        m_symbols->requireZero(polynomialOf(m_symbols->current(second) - m_symbols->current(first)));
    m_symbols->restart();
}

void OpenInputs::open(InputNumber number, std::span<const CallDescription> earlier) {
    const std::optional<int64_t> value = number.valueIn(m_exact);
    if (!canBeOpen(value))
        return;
    const auto isAlwaysEqual = [&](InputNumber other) {
        const auto agrees = [&](const CallDescription& call) { return other.valueIn(call) == number.valueIn(call); };
        return agrees(m_exact) && std::ranges::all_of(earlier, agrees);
    };
    if (const auto twin = std::ranges::find_if(m_sources, isAlwaysEqual); twin != m_sources.end())
        m_ties.emplace_back(twin - m_sources.begin(), m_sources.size());
    m_symbols->add(number.name(), *value);
    m_sources.push_back(number);
}

void OpenInputs::openStrides(int slot, std::span<const CallDescription> earlier) {
    const InputDescription& input = m_exact[slot];
    const Axes order = memoryOrderOf(input.strides);
    for (const int axis : std::views::reverse(order)) {
        const auto isJustInside = [&](int other) {
            return input.sizes[other] > 1 && input.strides[other] > 0 &&
                   input.sizes[other] * input.strides[other] == input.strides[axis];
        };
        if (const auto inner = std::ranges::find_if(order, isJustInside); inner != order.end())
            m_denseStrides.push_back({slot, axis, *inner});
        else if (hasChanged({slot, Part::Stride, axis}, m_exact, earlier))
            open({slot, Part::Stride, axis}, earlier);
    }
}

const CallDescription& OpenInputs::describe() {
    m_described = m_exact;
    for (int symbol = 0; symbol < std::ssize(m_sources); ++symbol) {
        const auto [slot, part, axis] = m_sources[symbol];
        InputDescription& input = m_described[slot];
        if (part == Part::Scalar)
            input.openScalar = m_symbols->current(symbol);
        else
            (part == Part::Size ? input.sizes : input.strides).set(axis, m_symbols->current(symbol));
    }
    for (const auto [slot, axis, inner] : m_denseStrides) {
        InputDescription& input = m_described[slot];
        input.strides.set(axis, input.sizes.symbolic(inner) * input.strides.symbolic(inner));
    }
    return m_described;
}

bool OpenInputs::readSymbols(std::span<const InputDescription> inputs, SizeValues& values) const {
    m_read.clear();
    for (const InputNumber& source : m_sources) {
        const std::optional<int64_t> value = source.valueIn(inputs);
        if (!canBeOpen(value))
            return false;
        m_read.push_back(*value);
    }
    m_symbols->evaluate(m_read, values);
    return true;
}

bool OpenInputs::read(std::span<const InputDescription> inputs, SizeValues& values) const {
    if (!std::ranges::equal(m_described, inputs, isOfSameKind) || !readSymbols(inputs, values))
        return false;
    for (int slot = 0; slot < std::ssize(inputs); ++slot)
        if (findDifferentNumber(slot, m_described[slot], inputs[slot], values))
            return false;
    return true;
}

std::string OpenInputs::differenceFrom(std::span<const InputDescription> inputs) const {
    SizeValues values;
    if (!std::ranges::equal(m_described, inputs, isOfSameKind) || readSymbols(inputs, values))
        return differenceBetween(m_described, inputs, values);
    const InputNumber& closed =
        *std::ranges::find_if(m_sources, [&](const InputNumber& source) { return !canBeOpen(source.valueIn(inputs)); });
    return fmt::format("{} is {}, and an open size is at least {}", closed.name(), closed.valueIn(inputs).value(),
                       smallestOpenSize);
}

std::string differenceBetween(std::span<const InputDescription> planned, std::span<const InputDescription> inputs,
                              const SizeValues& values) {
    if (planned.size() != inputs.size())
        return fmt::format("there are {} inputs, and the plan is for {}", inputs.size(), planned.size());
    for (int slot = 0; slot < std::ssize(inputs); ++slot) {
        const InputDescription& before = planned[slot];
        const InputDescription& now = inputs[slot];
        if (isOfSameKind(before, now))
            continue;
        if (!before.scalar && !now.scalar && before.alignment != now.alignment)
            return fmt::format("input{} is aligned to {} bytes, and the plan is for {}", slot, now.alignment,
                               before.alignment);
        return fmt::format(fmt::runtime(before.storage != now.storage
                                            ? "input{} shares memory with other inputs than it did"
                                            : "input{} has another type"),
                           slot);
    }
    for (int slot = 0; slot < std::ssize(inputs); ++slot)
        if (const auto different = findDifferentNumber(slot, planned[slot], inputs[slot], values))
            return fmt::format("{} is {}, and the plan is for {}", different->first.name(),
                               different->first.valueIn(inputs).value(), sizeText(different->second));
    return "";
}

} // namespace fuselens
