#include "engine/index/text.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// A lane is an int, and so is a plain literal. Only products and sums of large ones could overflow that.
std::string literalText(int64_t value, bool isWide) {
    return std::to_string(value) + (isWide && value >= 1 << 24 ? "LL" : "");
}

bool needs64Bits(const IndexAlgebra& algebra, Index x) {
    return largestMagnitude(algebra, x) >= int64_t{1} << 31;
}

std::string operandText(const IndexAlgebra& algebra, Index x) {
    const Form& form = algebra[x];
    const std::string text = indexText(algebra, x);
    return form.digits.size() == 1 && form.digitConstant == 0 ? text : "(" + text + ")";
}

/// The sign is left out.
std::string digitText(const IndexAlgebra& algebra, const Digit& digit, bool isWide) {
    const Atom& atom = algebra.atom(digit.atom);
    std::string text = atom.name;
    if (digit.modulus != 0)
        text = fmt::format("{} % {}", operandText(algebra, digit.base), digit.modulus);
    else if (atom.divisor != 0)
        text = fmt::format("{} / {}", operandText(algebra, atom.numerator), atom.divisor);
    const int64_t factor = std::abs(digit.coefficient);
    return factor == 1 ? text : fmt::format("{} * {}", text, literalText(factor, isWide));
}

/// Joins the parts of the form that have this sign, the largest first.
std::string sideText(const IndexAlgebra& algebra, Index x, int sign, std::string_view separator) {
    const Form& form = algebra[x];
    const bool isWide = needs64Bits(algebra, x);
    std::vector<std::pair<int64_t, std::string>> parts;
    for (const Digit& digit : form.digits)
        if (digit.coefficient * sign > 0)
            parts.emplace_back(-std::abs(digit.coefficient), digitText(algebra, digit, isWide));
    if (form.digitConstant * sign > 0)
        parts.emplace_back(0, literalText(std::abs(form.digitConstant), isWide));
    std::ranges::sort(parts);
    std::string text;
    for (const auto& [order, part] : parts)
        text.append(text.empty() ? "" : separator).append(part);
    return text.empty() ? "0" : text;
}

} // namespace

std::string indexText(const IndexAlgebra& algebra, Index x) {
    const std::string added = sideText(algebra, x, 1, " + ");
    const std::string subtracted = sideText(algebra, x, -1, " - ");
    return subtracted == "0" ? added : added + " - " + subtracted;
}

std::string conditionText(const IndexAlgebra& algebra, Index x) {
    const Form& form = algebra[x];
    const std::string larger = sideText(algebra, x, 1, " + ");
    const std::string smaller = sideText(algebra, x, -1, " + ");
    const bool isUpperBound = std::ranges::all_of(form.digits, [](const Digit& d) { return d.coefficient < 0; });
    return isUpperBound ? smaller + " <= " + larger : larger + " >= " + smaller;
}

int64_t largestMagnitude(const IndexAlgebra& algebra, Index x) {
    int64_t added = std::max<int64_t>(algebra[x].digitConstant, 0);
    int64_t subtracted = std::max<int64_t>(-algebra[x].digitConstant, 0);
    for (const Digit& digit : algebra[x].digits) {
        const int64_t high = digit.modulus != 0 ? digit.modulus - 1 : algebra.atom(digit.atom).range.high;
        (digit.coefficient > 0 ? added : subtracted) += std::abs(digit.coefficient) * high;
    }
    int64_t largest = std::max(added, subtracted);
    for (const int id : algebra.atomsOf(x))
        largest = std::max(largest, algebra[algebra.atom(id).numerator].range.high);
    return largest;
}

} // namespace fuselens
