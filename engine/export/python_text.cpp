#include "engine/export/python_text.h"

#include <array>
#include <cmath>
#include <utility>

#include <fmt/ranges.h>

namespace fuselens {
namespace {

std::string floatLiteral(double value) {
    if (std::isnan(value))
        return "float(\"nan\")";
    if (std::isinf(value))
        return value > 0 ? "float(\"inf\")" : "-float(\"inf\")";
    const std::string shortest = fmt::format("{}", value);
    return shortest.find_first_of(".e") == std::string::npos ? shortest + ".0" : shortest;
}

bool isZero(const Scalar& value) {
    return std::visit([]<typename Number>(const Number& number) { return number == Number{}; }, value);
}

std::string filledExpression(const StorageRecipe& recipe) {
    const std::string options = fmt::format("dtype={}, device='cuda:0'", torchName(recipe.type));
    const std::string first = pythonLiteral(recipe.first);
    const std::string second = pythonLiteral(recipe.second);
    switch (recipe.fill) {
    case StorageRecipe::Fill::Uniform:
        return fmt::format("torch.testing.make_tensor(({},), {}, low={}, high={})", recipe.count, options, first,
                           second);
    case StorageRecipe::Fill::Normal:
        if (isZero(recipe.first) && recipe.second == Scalar{1.0})
            return fmt::format("torch.randn(({},), {})", recipe.count, options);
        return fmt::format("torch.empty(({},), {}).normal_({}, {})", recipe.count, options, first, second);
    case StorageRecipe::Fill::Range:
        if (isZero(recipe.second))
            return fmt::format("torch.full(({},), {}, {})", recipe.count, first, options);
        return fmt::format("(torch.arange({}, {}) * {} + {})", recipe.count, options, second, first);
    case StorageRecipe::Fill::Literal: break;
    }
    if (recipe.bytes.empty())
        return fmt::format("torch.empty((0,), {})", options);
    std::string digits;
    for (const unsigned char byte : recipe.bytes)
        digits += fmt::format("{:02x}", byte);
    return fmt::format("torch.frombuffer(bytearray.fromhex('{}'), dtype={}).to('cuda:0')", digits,
                       torchName(recipe.type));
}

} // namespace

std::string pythonLiteral(const Scalar& value) {
    if (const auto* flag = std::get_if<bool>(&value))
        return *flag ? "True" : "False";
    if (const auto* integer = std::get_if<int64_t>(&value))
        return std::to_string(*integer);
    if (const auto* real = std::get_if<double>(&value))
        return floatLiteral(*real);
    const auto& number = std::get<std::complex<double>>(value);
    return fmt::format("complex({}, {})", floatLiteral(number.real()), floatLiteral(number.imag()));
}

std::string pythonTuple(const Shape& sizes) {
    return fmt::format("({}{})", fmt::join(sizes, ", "), sizes.size() == 1 ? "," : "");
}

std::string torchName(DType type) {
    // In the order of DType.
    static constexpr std::array names = {"bool",           "int32",     "int64",     "float8_e4m3fn", "float8_e5m2",
                                         "float8_e8m0fnu", "float16",   "bfloat16",  "float32",       "float64",
                                         "uint64",         "complex64", "complex128"};
    static_assert(names.size() == static_cast<size_t>(DType::ComplexDouble) + 1);
    return std::string("torch.") + names[static_cast<size_t>(type)];
}

std::string storageExpression(StorageRecipe recipe) {
    // PyTorch can neither draw normal values nor count in a type of 8 bits.
    const bool isComputed = recipe.fill == StorageRecipe::Fill::Normal || recipe.fill == StorageRecipe::Fill::Range;
    if (isComputed && isFloating(recipe.type) && bytesOf(recipe.type) == 1)
        recipe.casts.insert(recipe.casts.begin(), std::exchange(recipe.type, DType::Float));
    std::string text = filledExpression(recipe);
    for (const DType type : recipe.casts)
        text += ".to(" + torchName(type) + ")";
    return text;
}

} // namespace fuselens
