#include "engine/ir/dtype.h"

#include <array>

namespace fuselens {
namespace {

struct TypeInfo {
    std::string_view name;
    std::string_view cudaName;
    int bytes;
};

// The rows are in the order of DType.
constexpr std::array<TypeInfo, 13> types = {{
    {"Bool", "bool", 1},
    {"Int32", "int", 4},
    {"Int", "long long", 8},
    {"Float8_e4m3fn", "Float8E4M3", 1},
    {"Float8_e5m2", "Float8E5M2", 1},
    {"Float8_e8m0fnu", "Float8E8M0", 1},
    {"Half", "Half", 2},
    {"BFloat16", "BFloat16", 2},
    {"Float", "float", 4},
    {"Double", "double", 8},
    {"UInt64", "unsigned long long", 8},
    {"ComplexFloat", "", 8},
    {"ComplexDouble", "", 16},
}};

} // namespace

std::string_view nameOf(DType type) {
    return types[static_cast<size_t>(type)].name;
}
std::string_view cudaNameOf(DType type) {
    return types[static_cast<size_t>(type)].cudaName;
}
int bytesOf(DType type) {
    return types[static_cast<size_t>(type)].bytes;
}

std::optional<DType> dtypeNamed(std::string_view name) {
    for (size_t i = 0; i < types.size(); ++i)
        if (types[i].name == name)
            return static_cast<DType>(i);
    return std::nullopt;
}

} // namespace fuselens
