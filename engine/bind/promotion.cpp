#include "engine/bind/promotion.h"

#include "engine/ir/rounding.h"

#include <algorithm>
#include <array>

namespace fuselens {
namespace {

DType widest(DType a, DType b) {
    if (kindOf(a) != kindOf(b)) {
        if (kindOf(a) < kindOf(b))
            std::swap(a, b);
        return isComplex(a) && b == DType::Double ? DType::ComplexDouble : a;
    }
    // Neither of two narrow types of one size holds the other.
    if (a != b && isNarrow(a) && isNarrow(b) && bytesOf(a) == bytesOf(b))
        return DType::Float;
    return std::max(a, b);
}

/// A group of lower standing matters only when its kind is higher.
std::optional<DType> combine(std::optional<DType> higher, std::optional<DType> lower) {
    if (!higher || !lower)
        return higher ? higher : lower;
    if (kindOf(*lower) <= kindOf(*higher))
        return higher;
    return isFloating(*higher) ? complexTypeOf(*higher) : lower;
}

} // namespace

NumberKind kindOf(DType type) {
    return isComplex(type)    ? NumberKind::Complex
           : isFloating(type) ? NumberKind::Floating
           : isInteger(type)  ? NumberKind::Integer
                              : NumberKind::Boolean;
}

Scalar scalarAs(const ValueInfo& value, DType type) {
    if (value.type == DType::UInt64 && kindOf(type) > NumberKind::Integer)
        return convert(static_cast<double>(static_cast<uint64_t>(integerOf(*value.scalar))), type);
    return convert(*value.scalar, type);
}

DType complexTypeOf(DType type) {
    return type == DType::Double ? DType::ComplexDouble : DType::ComplexFloat;
}

DType promote(std::span<const ValueInfo* const> operands) {
    // The groups are tensors with axes, tensors without, and scalars.
    std::array<std::optional<DType>, 3> groups;
    for (const ValueInfo* operand : operands) {
        auto& group = groups[!operand->isTensor ? 2 : operand->rank() > 0 || operand->fullyReduced ? 0 : 1];
        // A narrow scalar counts as Float, so `where(kept, labels, zero)` does not round the labels to 16 bits.
        const DType type = operand->isTensor ? operand->type : computeTypeOf(operand->type);
        group = group ? widest(*group, type) : type;
    }
    return combine(groups[0], combine(groups[1], groups[2])).value();
}

DType floatingTypeOf(DType type) {
    return kindOf(type) < NumberKind::Floating ? DType::Float : computeTypeOf(type);
}

} // namespace fuselens
