// Element types, and the values that scalars take.
#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

namespace fuselens {

/// A Graph's nodes use Bool to Double only: binding writes a complex value as two real ones, and UInt64 as Int.
enum class DType {
    Bool,
    Int32,
    Int,
    Float8E4M3,
    Float8E5M2,
    Float8E8M0,
    Half,
    BFloat16,
    Float,
    Double,
    UInt64,
    ComplexFloat,
    ComplexDouble
};

using Scalar = std::variant<bool, int64_t, double, std::complex<double>>;

/// nvFuser's name for the type, as in "BFloat16" or "Float8_e4m3fn".
std::string_view nameOf(DType type);
std::optional<DType> dtypeNamed(std::string_view name);
/// The type's name in generated CUDA; see resources/device/types.cuh.
std::string_view cudaNameOf(DType type);
int bytesOf(DType type);

constexpr bool isInteger(DType type) {
    return type == DType::Int32 || type == DType::Int || type == DType::UInt64;
}
constexpr bool isFloating(DType type) {
    return type >= DType::Float8E4M3 && type <= DType::Double;
}
constexpr bool isComplex(DType type) {
    return type >= DType::ComplexFloat;
}
/// A floating type with no arithmetic of its own.
constexpr bool isNarrow(DType type) {
    return isFloating(type) && type < DType::Float;
}
/// The type in which ops on `type` are computed before their result is rounded.
constexpr DType computeTypeOf(DType type) {
    return isNarrow(type) ? DType::Float : type;
}
/// The type of the Graph's nodes for a value of `type`: a complex type's parts, and Int for UInt64.
constexpr DType partTypeOf(DType type) {
    switch (type) {
    case DType::ComplexFloat: return DType::Float;
    case DType::ComplexDouble: return DType::Double;
    case DType::UInt64: return DType::Int;
    default: return type;
    }
}

} // namespace fuselens
