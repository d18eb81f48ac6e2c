#include "engine/index/text.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// Returns 1 or −1. For an open size, that becomes a condition unless it is certain.
int signOf(Size size) {
    return size >= 0 ? 1 : -1;
}

class IndexPrinter {
public:
    IndexPrinter(const IndexAlgebra& algebra, const SizeSpelling& spelling)
        : m_algebra(algebra), m_spelling(spelling) {}

    std::string text(Index x) const {
        const std::string added = sideText(x, 1, " + ");
        const std::string subtracted = sideText(x, -1, " - ");
        return subtracted == "0" ? added : added + " - " + subtracted;
    }

    /// Joins the parts of the form that have this sign, the largest first.
    std::string sideText(Index x, int sign, std::string_view separator) const {
        const Form& form = m_algebra[x];
        const bool isWide =
            std::ranges::any_of(magnitudesOf(m_algebra, x), [](Size size) { return size.hint() >= int64_t{1} << 31; });
        std::vector<std::pair<int64_t, std::string>> parts;
        for (const Digit& digit : form.digits)
            if (signOf(digit.coefficient) == sign)
                parts.emplace_back(-std::abs(digit.coefficient.hint()), digitText(digit, isWide));
        if (!isSame(form.digitConstant, 0) && signOf(form.digitConstant) == sign)
            parts.emplace_back(0, factorText(form.digitConstant * sign, isWide));
        std::ranges::sort(parts);
        std::string text;
        for (const auto& [order, part] : parts)
            text.append(text.empty() ? "" : separator).append(part);
        return text.empty() ? "0" : text;
    }

private:
    std::string openText(Size size, bool isDivisor) const {
        if (m_spelling)
            return m_spelling(size, isDivisor);
        const std::string formula = sizeText(size);
        return formula.find(' ') == std::string::npos ? formula : "(" + formula + ")";
    }

    /// A lane is an int, and so is a plain literal. Only products and sums of large ones could overflow that.
    std::string factorText(Size size, bool isWide) const {
        if (size.isOpen())
            return openText(size, false);
        return std::to_string(size.hint()) + (isWide && size.hint() >= 1 << 24 ? "LL" : "");
    }

    std::string divisorText(Size size) const {
        return size.isOpen() ? openText(size, true) : std::to_string(size.hint());
    }

    std::string operandText(Index x) const {
        const Form& form = m_algebra[x];
        return form.digits.size() == 1 && isSame(form.digitConstant, 0) ? text(x) : "(" + text(x) + ")";
    }

    /// The sign is left out.
    std::string digitText(const Digit& digit, bool isWide) const {
        const Atom& atom = m_algebra.atom(digit.atom);
        std::string text = atom.name;
        if (digit.isRemainder() || atom.isQuotient()) {
            text = operandText(digit.isRemainder() ? digit.base : atom.numerator);
            text += digit.isRemainder() ? " % " + divisorText(digit.modulus) : " / " + divisorText(atom.divisor);
        }
        const Size factor = digit.coefficient * signOf(digit.coefficient);
        return isSame(factor, 1) ? text : fmt::format("{} * {}", text, factorText(factor, isWide));
    }

    const IndexAlgebra& m_algebra;
    const SizeSpelling& m_spelling;
};

} // namespace

std::string indexText(const IndexAlgebra& algebra, Index x, const SizeSpelling& spelling) {
    return IndexPrinter(algebra, spelling).text(x);
}

std::string conditionText(const IndexAlgebra& algebra, Index x, const SizeSpelling& spelling) {
    const IndexPrinter printer(algebra, spelling);
    const std::string larger = printer.sideText(x, 1, " + ");
    const std::string smaller = printer.sideText(x, -1, " + ");
    const bool isUpperBound = std::ranges::all_of(algebra[x].digits, [](const Digit& d) { return d.coefficient < 0; });
    return isUpperBound ? smaller + " <= " + larger : larger + " >= " + smaller;
}

std::vector<Size> magnitudesOf(const IndexAlgebra& algebra, Index x) {
    Size added;
    Size subtracted;
    const auto count = [&](Size coefficient, Size largest) {
        (coefficient >= 0 ? added : subtracted) += coefficient * signOf(coefficient) * largest;
    };
    count(algebra[x].digitConstant, 1);
    for (const Digit& digit : algebra[x].digits)
        count(digit.coefficient, digit.isRemainder() ? digit.modulus - 1 : algebra.atom(digit.atom).largest);
    std::vector<Size> magnitudes = {added, subtracted};
    for (const int id : algebra.atomsOf(x))
        magnitudes.push_back(algebra[algebra.atom(id).numerator].bounds.high);
    return magnitudes;
}

} // namespace fuselens
