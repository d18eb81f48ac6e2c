#include "engine/ir/size.h"

#include "engine/ir/symbols.h"
#include "engine/platform/error.h"

#include <algorithm>
#include <iterator>
#include <numeric>

namespace fuselens {
namespace {

/// At least one of the two is open.
Symbols& symbolsOf(Size a, Size b = 0) {
    return *(a.isOpen() ? a : b).formula()->symbols;
}

/// The terms of a / divisor that are always whole, with the constant rounded down.
Size wholePartOf(Size a, Size divisor) {
    Symbols& symbols = symbolsOf(a, divisor);
    const Polynomial quotient = longQuotient(polynomialOf(a), polynomialOf(divisor));
    Polynomial whole = Polynomial::number(wideFloor(quotient.constant(), quotient.denominator));
    for (const auto& [factors, coefficient] : quotient.terms)
        if (const Polynomial term = Polynomial::term(factors, coefficient, quotient.denominator);
            !factors.empty() && symbols.isWhole(term))
            whole = whole + term;
    return symbols.sizeOf(whole);
}

/// Returns a / b if long division leaves no remainder. Its coefficients may be fractions.
std::optional<Polynomial> rationalQuotient(const Polynomial& a, const Polynomial& b) {
    Polynomial quotient = longQuotient(a, b);
    return quotient * b == a ? std::optional(std::move(quotient)) : std::nullopt;
}

/// What is left of a polynomial without the factors and the number that all its terms share. It leads with a plus.
Polynomial primitivePartOf(const Polynomial& polynomial) {
    const int sign = polynomial.terms.rbegin()->second < 0 ? -1 : 1;
    return withSmallestCoefficients(longQuotient(polynomial, Polynomial::term(commonFactors(polynomial), sign)));
}

} // namespace

int Size::formulaNumber() const {
    return m_formula->number;
}

int64_t Size::fixSymbols() const {
    m_formula->symbols->requireHints(m_formula->polynomial);
    return m_hint;
}

Size Size::combineOpen(Size a, Size b, int sign) {
    return symbolsOf(a, b).sizeOf(sign > 0 ? polynomialOf(a) + polynomialOf(b) : polynomialOf(a) - polynomialOf(b));
}

Size Size::multiplyOpen(Size a, Size b) {
    if (isSame(a, 1) || isSame(b, 1))
        return isSame(a, 1) ? b : a;
    return symbolsOf(a, b).sizeOf(polynomialOf(a) * polynomialOf(b));
}

Size Size::divideOpen(Size a, Size b) {
    if (b < 0)
        return -(a / -b);
    if (const std::optional<Size> exact = b > 0 ? exactQuotient(a, b) : std::nullopt)
        return *exact;
    return a >= 0 ? floorDiv(a, b) : -floorDiv(-a, b);
}

bool Size::equalOpen(Size a, Size b) {
    const Polynomial difference = polynomialOf(a) - polynomialOf(b);
    if (a.m_hint == b.m_hint)
        symbolsOf(a, b).requireZero(difference);
    else if (!difference.isConstant())
        symbolsOf(a, b).requireNotZero(difference);
    return a.m_hint == b.m_hint;
}

bool Size::atMostOpen(Size a, Size b) {
    const Polynomial room = polynomialOf(b) - polynomialOf(a);
    const bool holds = a.m_hint <= b.m_hint;
    if (!room.isConstant())
        symbolsOf(a, b).requireNotNegative(holds ? room : Polynomial::number(-1) - room);
    return holds;
}

bool isProvablyAtMost(Size a, Size b) {
    if (a.formula() == b.formula() || a.hint() > b.hint())
        return a.hint() <= b.hint();
    return symbolsOf(a, b).provesNotNegative(polynomialOf(b) - polynomialOf(a));
}

std::optional<Size> exactQuotient(Size a, Size divisor) {
    if (a.hint() % divisor.hint() != 0)
        return std::nullopt;
    if (a.formula() == divisor.formula())
        return a.hint() / divisor.hint();
    Symbols& symbols = symbolsOf(a, divisor);
    const std::optional<Polynomial> quotient = rationalQuotient(polynomialOf(a), polynomialOf(divisor));
    return quotient && symbols.isWhole(*quotient) ? std::optional(symbols.sizeOf(*quotient)) : std::nullopt;
}

std::optional<Size> plainQuotient(Size a, Size divisor) {
    if (!a.isOpen() && !divisor.isOpen())
        return a.hint() / divisor.hint() - (a.hint() % divisor.hint() < 0 ? 1 : 0);
    const Size whole = wholePartOf(a, divisor);
    const Size rest = a - whole * divisor;
    const auto steps = static_cast<int64_t>(wideFloor(rest.hint(), divisor.hint()));
    if (isProvablyAtMost(steps * divisor, rest) && isProvablyAtMost(rest, (steps + 1) * divisor - 1))
        return whole + steps;
    return std::nullopt;
}

Size floorDiv(Size a, Size divisor) {
    ensure(divisor > 0, "a positive divisor");
    if (const std::optional<Size> plain = plainQuotient(a, divisor))
        return *plain;
    Symbols& symbols = symbolsOf(a, divisor);
    const Size whole = wholePartOf(a, divisor);
    if (const Size rest = a - whole * divisor; isProvablyAtMost(0, rest))
        return whole + symbols.quotient(rest, divisor);
    return a >= 0 ? symbols.quotient(a, divisor) : -symbols.quotient(divisor - 1 - a, divisor);
}

bool isMultipleOf(Size a, Size divisor) {
    const bool holds = a.hint() % divisor.hint() == 0;
    if (a.formula() == divisor.formula() || exactQuotient(a, divisor))
        return holds;
    Symbols& symbols = symbolsOf(a, divisor);
    const std::optional<Polynomial> quotient = rationalQuotient(polynomialOf(a), polynomialOf(divisor));
    if (!holds || !quotient || !symbols.makeWhole(*quotient))
        symbols.record(holds ? SizeCondition::Test::Multiple : SizeCondition::Test::NotMultiple, a, divisor);
    return holds;
}

bool fitsWithin(Size size, int64_t limit) {
    if (!size.isOpen() || size.hint() > limit)
        return size <= limit;
    Symbols& symbols = symbolsOf(size);
    // A bound that is far above the size would end the Plan's range much too early.
    constexpr int64_t slack = 1 << 20;
    const Polynomial bound = symbols.simpleUpperBound(size.formula()->polynomial);
    if (const int64_t hint = symbols.sizeOf(bound).hint(); hint >= limit || hint > 2 * size.hint() + slack)
        return size <= limit;
    symbols.requireNotNegative(Polynomial::number(limit) - bound);
    return true;
}

int64_t knownFactor(Size size) {
    if (!size.isOpen())
        return std::abs(size.hint());
    const Polynomial& polynomial = size.formula()->polynomial;
    const WideInteger multiple = symbolsOf(size).knownMultiple(polynomial);
    return static_cast<int64_t>(multiple / wideGcd(multiple, polynomial.denominator));
}

Size commonDivisor(Size a, Size b) {
    const int64_t number = std::gcd(knownFactor(a), knownFactor(b));
    if (!a.isOpen() || !b.isOpen())
        return number;
    Symbols& symbols = symbolsOf(a);
    const Polynomial& left = a.formula()->polynomial;
    const Polynomial& right = b.formula()->polynomial;
    Monomial shared;
    std::ranges::set_intersection(commonFactors(left), commonFactors(right), std::back_inserter(shared));
    Polynomial common = Polynomial::term(shared, 1);
    if (const Polynomial part = primitivePartOf(left); !part.isConstant() && rationalQuotient(right, part))
        common = common * part;
    else if (const Polynomial other = primitivePartOf(right); rationalQuotient(left, other))
        common = common * other;

    // What is left of each may be a fraction, as when n is taken out of n/8.
    const Polynomial leftRest = longQuotient(left, common);
    const Polynomial rightRest = longQuotient(right, common);
    common = common * Polynomial::number(wideGcd(symbols.knownMultiple(leftRest) * rightRest.denominator,
                                                 symbols.knownMultiple(rightRest) * leftRest.denominator),
                                         leftRest.denominator * rightRest.denominator);
    const bool isUsable = symbols.isWhole(common) && symbols.provesNotNegative(common - Polynomial::number(1));
    return isUsable ? symbols.sizeOf(common) : Size(number);
}

std::string sizeText(Size size) {
    return size.isOpen() ? symbolsOf(size).text(size.formula()->polynomial) : std::to_string(size.hint());
}

} // namespace fuselens
