#include "engine/bind/ops/checks.h"

#include "engine/bind/promotion.h"

#include <algorithm>

namespace fuselens {

using Role = Extent::Role;

std::vector<Extent> broadcastAxes(const Call& call, std::span<const ValueInfo* const> operands) {
    int rank = 0;
    for (const ValueInfo* operand : operands)
        rank = std::max(rank, operand->rank());
    std::vector<Extent> axes(rank, Extent::made(1));
    std::vector<const ValueInfo*> sizedBy(rank);
    for (const ValueInfo* operand : operands) {
        for (int axis = rank - operand->rank(); axis < rank; ++axis) {
            const Extent& given = operand->axes[axis - rank + operand->rank()];
            Extent& merged = axes[axis];
            // As in PyTorch, an axis that is declared as −1 is broadcast too, in the calls in which its size is 1.
            if (given.role == Role::Broadcast || (merged.role != Role::Broadcast && given.size == 1))
                continue;
            if (merged.size == 1)
                merged = {unknownSize, given.role};
            if (differ(merged.size, given.size))
                call.fail("{} and {} do not match on axis {}: {} against {}", describe(*sizedBy[axis]),
                          describe(*operand), axis, merged.size, given.size);
            if (given.known()) {
                merged.size = given.size;
                sizedBy[axis] = operand;
            }
            if (given.role == Role::Plain)
                merged.role = Role::Plain;
        }
    }
    return axes;
}

std::vector<Extent> newAxes(Call& call, std::string_view name) {
    std::vector<Extent> axes;
    for (const OpenInteger& size : call.integers(name)) {
        if (size.value_or(0) < 0)
            call.fail("`{}` gives axis {} the negative size {}", name, axes.size(), *size);
        axes.push_back(Extent::made(size.value_or(unknownSize)));
    }
    return axes;
}

std::vector<Extent> newAxesLike(std::vector<Extent> axes) {
    for (Extent& axis : axes)
        axis = Extent::made(axis.size);
    return axes;
}

DType requiredDtype(const Call& call) {
    const std::optional<DType> type = call.dtype();
    if (!type)
        call.fail("`dtype` must not be Null");
    return *type;
}

void requireSameType(const Call& call, const ValueInfo& a, const ValueInfo& b) {
    if (a.type != b.type)
        call.fail("{} and {} must have one dtype", describe(a), describe(b));
}

void requireRank(const Call& call, std::string_view name, const ValueInfo& value, int least, int most) {
    if (value.rank() >= least && value.rank() <= most)
        return;
    const std::string wanted = least == most     ? std::to_string(least)
                               : most == anyRank ? fmt::format("{} or more", least)
                                                 : fmt::format("{} to {}", least, most);
    call.fail("`{}` must have rank {}, but is {}", name, wanted, describe(value));
}

void requireOrdered(const Call& call, const ValueInfo& value) {
    if (isComplex(value.type) || value.type == DType::UInt64)
        call.fail("it does not take {} values", nameOf(value.type));
}

void requireFits(Call& call, std::string_view name, DType type) {
    if (call.has(name) && kindOf(call.scalar(name).type) > kindOf(type))
        call.fail("`{}` is {}, which does not fit {}", name, nameOf(call.scalar(name).type), nameOf(type));
}

const ValueInfo& writableInput(const Call& call, const ValueInfo& target) {
    const ValueInfo& input = target.castOf >= 0 ? call.values()[target.castOf] : target;
    if (input.slot < 0)
        call.fail("only an input can be written in place, and {} is not one", describe(target));
    if (input.onHost)
        call.fail("input {} is on the CPU, so it cannot be written in place", input.slot);
    if (const InputDescription* given = call.values().input(input.slot); given != nullptr && countOf(input.axes) > 0)
        for (int axis = 0; axis < input.rank(); ++axis)
            if (given->strides.symbolic(axis) == 0 && given->sizes.symbolic(axis) > 1)
                call.fail("input {} cannot be written in place: axis {} of {} has stride 0", input.slot, axis,
                          describe(input));
    return input;
}

Axes reducedAxes(Call& call, const ValueInfo& x) {
    if (!call.has("dims"))
        return identityAxes(x.rank());
    Axes axes = call.axes("dims", x.rank());
    if (x.rank() == 0)
        return {};
    if (axes.empty())
        call.fail("`dims` is empty; leave it out to reduce every axis");
    std::ranges::sort(axes);
    return axes;
}

ValueInfo reducedValue(const ValueInfo& x, DType type, const Axes& reduced, bool keep) {
    ValueInfo result = tensorValue(type, {});
    for (int axis = 0; axis < x.rank(); ++axis) {
        if (!std::ranges::binary_search(reduced, axis))
            result.axes.push_back(x.axes[axis]);
        else if (keep)
            result.axes.push_back(Extent::made(1));
    }
    result.fullyReduced = x.rank() > 0 && result.rank() == 0;
    return result;
}

} // namespace fuselens
