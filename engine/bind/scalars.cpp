#include "engine/bind/scalars.h"

#include "engine/bind/promotion.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

namespace fuselens {
namespace {

using Folded = std::optional<Scalar>;

template <typename Number>
Folded compare(std::string_view op, Number a, Number b) {
    if (op == "eq" || op == "ne")
        return (a == b) == (op == "eq");
    if (op == "lt" || op == "gt")
        return op == "lt" ? a < b : a > b;
    if (op == "le" || op == "ge")
        return op == "le" ? a <= b : a >= b;
    return std::nullopt;
}

int64_t wrapped(uint64_t value) {
    return static_cast<int64_t>(value);
}

Folded divideIntegers(std::string_view op, int64_t a, int64_t b) {
    if (op == "ceilDiv")
        a = wrapped(static_cast<uint64_t>(a) + b - 1);
    if (b == 0 || (b == -1 && a == std::numeric_limits<int64_t>::min()))
        return std::nullopt;
    if (op == "div" || op == "ceilDiv")
        return a / b;
    const int64_t rest = a % b;
    return op == "remainder" && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/// A unary op is given its operand twice. Arithmetic wraps, as it does in a kernel.
Folded foldIntegers(std::string_view op, int64_t a, int64_t b) {
    static const std::unordered_map<std::string_view, uint64_t (*)(uint64_t, uint64_t)> wrapping = {
        {"add", [](uint64_t x, uint64_t y) { return x + y; }},
        {"sub", [](uint64_t x, uint64_t y) { return x - y; }},
        {"mul", [](uint64_t x, uint64_t y) { return x * y; }},
        {"neg", [](uint64_t x, uint64_t) { return -x; }},
        {"abs", [](uint64_t x, uint64_t) { return wrapped(x) < 0 ? -x : x; }},
        {"bitwise_and", [](uint64_t x, uint64_t y) { return x & y; }},
        {"bitwise_or", [](uint64_t x, uint64_t y) { return x | y; }},
        {"bitwise_xor", [](uint64_t x, uint64_t y) { return x ^ y; }},
    };
    if (const auto found = wrapping.find(op); found != wrapping.end())
        return wrapped(found->second(a, b));
    if (op == "div" || op == "ceilDiv" || op == "mod" || op == "fmod" || op == "remainder")
        return divideIntegers(op, a, b);
    if (op == "minimum" || op == "maximum")
        return op == "minimum" ? std::min(a, b) : std::max(a, b);
    if (op == "ceil" || op == "floor" || op == "round" || op == "trunc")
        return a;
    if ((op == "bitwise_left_shift" || op == "bitwise_right_shift") && b >= 0 && b < 32)
        return op == "bitwise_left_shift" ? a << b : a >> b;
    if (op == "pow" && b >= 0 && b < 64) {
        uint64_t power = 1;
        while (b-- > 0)
            power *= a;
        return wrapped(power);
    }
    return compare(op, a, b);
}

Folded foldReals(std::string_view op, double a, double b) {
    static const std::unordered_map<std::string_view, double (*)(double, double)> functions = {
        {"add", [](double x, double y) { return x + y; }},
        {"sub", [](double x, double y) { return x - y; }},
        {"mul", [](double x, double y) { return x * y; }},
        {"div", [](double x, double y) { return x / y; }},
        {"truediv", [](double x, double y) { return x / y; }},
        {"pow", [](double x, double y) { return std::pow(x, y); }},
        {"fmod", [](double x, double y) { return std::fmod(x, y); }},
        {"minimum", [](double x, double y) { return x < y || std::isnan(x) ? x : y; }},
        {"maximum", [](double x, double y) { return x > y || std::isnan(x) ? x : y; }},
        {"neg", [](double x, double) { return -x; }},
        {"abs", [](double x, double) { return std::abs(x); }},
        {"ceil", [](double x, double) { return std::ceil(x); }},
        {"floor", [](double x, double) { return std::floor(x); }},
        {"round", [](double x, double) { return std::nearbyint(x); }},
        {"trunc", [](double x, double) { return std::trunc(x); }},
        {"reciprocal", [](double x, double) { return 1 / x; }},
        {"sqrt", [](double x, double) { return std::sqrt(x); }},
        {"rsqrt", [](double x, double) { return 1 / std::sqrt(x); }},
        {"exp", [](double x, double) { return std::exp(x); }},
        {"log", [](double x, double) { return std::log(x); }},
        {"log2", [](double x, double) { return std::log2(x); }},
    };
    if (const auto found = functions.find(op); found != functions.end())
        return found->second(a, b);
    return compare(op, a, b);
}

Folded foldBooleans(std::string_view op, bool a, bool b) {
    if (op == "logical_and" || op == "bitwise_and")
        return a && b;
    if (op == "logical_or" || op == "bitwise_or")
        return a || b;
    if (op == "logical_not" || op == "bitwise_not")
        return !a;
    return compare(op, a, b);
}

} // namespace

DType naturalTypeOf(const Scalar& value) {
    constexpr DType types[] = {DType::Bool, DType::Int, DType::Double, DType::ComplexDouble};
    return types[value.index()];
}

std::optional<Scalar> foldScalars(std::string_view op, DType type, std::span<const Scalar> operands) {
    if (op == "set" || op == "segment_set")
        return operands[0];
    if (op == "where")
        return operands[std::get<bool>(operands[0]) ? 1 : 2];
    if (operands.size() > 2)
        return std::nullopt;
    const Scalar& a = operands.front();
    const Scalar& b = operands.back();
    switch (kindOf(type)) {
    case NumberKind::Boolean: return foldBooleans(op, std::get<bool>(a), std::get<bool>(b));
    case NumberKind::Integer: return foldIntegers(op, std::get<int64_t>(a), std::get<int64_t>(b));
    case NumberKind::Floating: return foldReals(op, std::get<double>(a), std::get<double>(b));
    default: return std::nullopt;
    }
}

} // namespace fuselens
