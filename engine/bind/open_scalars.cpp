#include "engine/bind/open_scalars.h"

#include "engine/ir/rounding.h"

#include <algorithm>
#include <unordered_set>

namespace fuselens {
namespace {

/// A division that leaves no remainder now usually splits an axis, so it is required to stay exact. That lets the index
/// algebra cancel it.
Size quotientOfSizes(Size a, Size b) {
    if (b > 0 && a.hint() % b.hint() == 0)
        isMultipleOf(a, b);
    return a / b;
}

std::optional<Size> foldSizes(std::string_view op, const std::vector<Size>& x) {
    using Rule = Size (*)(const std::vector<Size>& x);
    // clang-format off
    static const std::unordered_map<std::string_view, Rule> rules = {
        {"set", [](const std::vector<Size>& x) { return x[0]; }},
        {"cast", [](const std::vector<Size>& x) { return x[0]; }},
        {"neg", [](const std::vector<Size>& x) { return -x[0]; }},
        {"abs", [](const std::vector<Size>& x) { return std::max(x[0], -x[0]); }},
        {"add", [](const std::vector<Size>& x) { return x[0] + x[1]; }},
        {"sub", [](const std::vector<Size>& x) { return x[0] - x[1]; }},
        {"mul", [](const std::vector<Size>& x) { return x[0] * x[1]; }},
        {"div", [](const std::vector<Size>& x) { return quotientOfSizes(x[0], x[1]); }},
        {"ceilDiv", [](const std::vector<Size>& x) { return (x[0] + x[1] - 1) / x[1]; }},
        {"mod", [](const std::vector<Size>& x) { return x[0] % x[1]; }},
        {"fmod", [](const std::vector<Size>& x) { return x[0] % x[1]; }},
        {"remainder", [](const std::vector<Size>& x) {
             return x[0] - x[1] * (x[1] > 0 ? floorDiv(x[0], x[1]) : floorDiv(-x[0], -x[1]));
         }},
        {"minimum", [](const std::vector<Size>& x) { return isProvablyAtMost(x[1], x[0]) ? x[1] : std::min(x[0], x[1]); }},
        {"maximum", [](const std::vector<Size>& x) { return isProvablyAtMost(x[0], x[1]) ? x[1] : std::max(x[0], x[1]); }},
        {"where", [](const std::vector<Size>& x) { return x[0] != 0 ? x[1] : x[2]; }},
        {"eq", [](const std::vector<Size>& x) { return Size(x[0] == x[1]); }},
        {"ne", [](const std::vector<Size>& x) { return Size(x[0] != x[1]); }},
        {"lt", [](const std::vector<Size>& x) { return Size(x[0] < x[1]); }},
        {"le", [](const std::vector<Size>& x) { return Size(x[0] <= x[1]); }},
        {"gt", [](const std::vector<Size>& x) { return Size(x[0] > x[1]); }},
        {"ge", [](const std::vector<Size>& x) { return Size(x[0] >= x[1]); }},
    };
    // clang-format on
    const auto rule = rules.find(op);
    return rule == rules.end() ? std::nullopt : std::optional(rule->second(x));
}

} // namespace

void followOpenSizes(std::string_view op, std::span<const ValueInfo* const> operands, ValueInfo& result) {
    result.followsOpenSize = std::ranges::any_of(operands, &ValueInfo::followsOpenSize);
    const bool isComparison = result.type == DType::Bool && isInteger(result.operandType);
    if (!result.followsOpenSize || !result.scalar || !(isInteger(result.type) || isComparison))
        return;
    std::vector<Size> sizes;
    for (const ValueInfo* operand : operands) {
        if (!(isInteger(operand->type) || operand->type == DType::Bool) ||
            (operand->followsOpenSize && !operand->formula))
            return;
        sizes.push_back(operand->formula.value_or(integerOf(*operand->scalar)));
    }
    // A result that wraps around has no formula.
    const std::optional<Size> formula = foldSizes(op, sizes);
    if (formula && formula->hint() == integerOf(*result.scalar) && result.type != DType::UInt64 &&
        (result.type != DType::Int32 || (*formula >= INT32_MIN && *formula <= INT32_MAX)))
        result.formula = formula;
}

void fixOpenSizes(const Inference& values, const ValueInfo& scalar) {
    std::unordered_set<int> seen;
    for (std::vector<const ValueInfo*> pending = {&scalar}; !pending.empty();) {
        const ValueInfo& value = *pending.back();
        pending.pop_back();
        if (value.formula) {
            value.formula->fixed();
            continue;
        }
        for (const int id : value.sources)
            if (values[id].followsOpenSize && seen.insert(id).second)
                pending.push_back(&values[id]);
    }
}

} // namespace fuselens
