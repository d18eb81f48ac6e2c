#include "engine/bind/value.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace fuselens {

Shape ValueInfo::sizes() const {
    Shape shape;
    shape.reserve(axes.size());
    for (const Extent& axis : axes)
        shape.push_back(axis.size);
    return shape;
}

ValueInfo tensorValue(DType type, std::vector<Extent> axes) {
    return {.isTensor = true, .type = type, .axes = std::move(axes), .operandType = type};
}

ValueInfo scalarValue(DType type, std::optional<Scalar> value) {
    return {.type = type, .operandType = type, .scalar = value};
}

Size countOf(std::span<const Extent> axes) {
    if (!std::ranges::all_of(axes, &Extent::known))
        return unknownSize;
    Size count = 1;
    for (const Extent& axis : axes) {
        int64_t product = 0;
        const bool overflows = __builtin_mul_overflow(count.hint(), axis.size.hint(), &product);
        count = overflows ? Size(std::numeric_limits<int64_t>::max()) : count * axis.size;
    }
    return count;
}

std::string describe(const ValueInfo& value) {
    if (!value.isTensor)
        return fmt::format("{} scalar", nameOf(value.type));
    std::string sizes;
    for (const Extent& axis : value.axes)
        sizes += (sizes.empty() ? "" : ", ") + (axis.known() ? std::to_string(axis.size.hint()) : "?");
    return fmt::format("{}[{}]", nameOf(value.type), sizes);
}

} // namespace fuselens
