#include "engine/ir/rounding.h"

#include "engine/ir/portable.h"

namespace fuselens {
namespace {

using Complex = std::complex<double>;

bool isWhole(const Scalar& value) {
    return std::holds_alternative<bool>(value) || std::holds_alternative<int64_t>(value);
}

} // namespace

double realOf(const Scalar& value) {
    return std::visit([](auto held) { return Complex(held).real(); }, value);
}

int64_t integerOf(const Scalar& value) {
    const int64_t* integer = std::get_if<int64_t>(&value);
    return integer ? *integer : portable::realToWhole(DType::Int, realOf(value));
}

Scalar convert(Scalar value, DType type) {
    const Complex* complex = std::get_if<Complex>(&value);
    const double imaginary = complex ? complex->imag() : 0;
    if (type == DType::Bool)
        return realOf(value) != 0 || imaginary != 0;
    if (isComplex(type))
        return Complex(realOf(convert(value, partTypeOf(type))), portable::roundReal(partTypeOf(type), imaginary));
    if (type == DType::UInt64 && !isWhole(value) && realOf(value) >= 0x1p63) // Held as an Int of the same bits.
        value = realOf(value) - 0x1p64;
    if (isInteger(type))
        return int64_t{isWhole(value) ? portable::wrapWhole(type, integerOf(value))
                                      : portable::realToWhole(type, realOf(value))};
    return isWhole(value) ? portable::wholeToReal(type, integerOf(value)) : portable::roundReal(type, realOf(value));
}

Scalar loadElement(DType type, const void* memory, int64_t index) {
    if (isComplex(type))
        return Complex(portable::readReal(partTypeOf(type), memory, 2 * index),
                       portable::readReal(partTypeOf(type), memory, 2 * index + 1));
    if (isFloating(type))
        return portable::readReal(type, memory, index);
    return convert(int64_t{portable::readWhole(type, memory, index)}, type);
}

void storeElement(DType type, void* memory, int64_t index, const Scalar& value) {
    const Scalar converted = convert(value, type);
    if (const Complex* complex = std::get_if<Complex>(&converted)) {
        portable::writeReal(partTypeOf(type), memory, 2 * index, complex->real());
        portable::writeReal(partTypeOf(type), memory, 2 * index + 1, complex->imag());
    } else if (isFloating(type)) {
        // Float8E5M2 can hold an infinity, though a cast never gives one.
        const bool keepsInfinity = type == DType::Float8E5M2 && std::isinf(realOf(value));
        portable::writeReal(type, memory, index, realOf(keepsInfinity ? value : converted));
    } else {
        portable::writeWhole(type, memory, index, integerOf(converted));
    }
}

} // namespace fuselens
