#include "engine/ir/symbols.h"

#include "engine/ir/shape.h"
#include "engine/platform/error.h"

#include <algorithm>
#include <ranges>

namespace fuselens {
namespace {

/// No tensor has an axis or a stride beyond this.
constexpr int64_t largestOpenSize = int64_t{1} << 40;

/// A value beyond 64 bits stays on the right side of every comparison.
int64_t clampedTo64Bits(WideInteger value) {
    return static_cast<int64_t>(std::clamp<WideInteger>(value, -INT64_MAX, INT64_MAX));
}

Polynomial factorPolynomial(int factor) {
    return Polynomial::term({factor}, 1);
}

/// The terms that have this sign, made positive.
Polynomial sideOf(const Polynomial& polynomial, int sign) {
    Polynomial side;
    for (const auto& [factors, coefficient] : polynomial.terms)
        if (coefficient * sign > 0)
            side = side + Polynomial::term(factors, coefficient * sign, polynomial.denominator);
    return side;
}

} // namespace

Polynomial polynomialOf(Size size) {
    return size.isOpen() ? size.formula()->polynomial : Polynomial::number(size.hint());
}

int64_t SizeValues::evaluate(const Polynomial& polynomial) const {
    WideInteger sum = 0;
    for (const auto& [factors, coefficient] : polynomial.terms) {
        WideInteger product = coefficient;
        for (const int factor : factors)
            product = saturatedProduct(product, m_factors[factor]);
        sum += product;
    }
    return clampedTo64Bits(polynomial.denominator == 1 ? sum : sum / polynomial.denominator);
}

bool SizeCondition::holds(const SizeValues& values) const {
    const int64_t number = values(value);
    switch (test) {
    case Test::NotNegative: return number >= 0;
    case Test::Zero: return number == 0;
    case Test::NotZero: return number != 0;
    default: return values(divisor) > 0 && (number % values(divisor) == 0) == (test == Test::Multiple);
    }
}

std::string SizeCondition::text() const {
    if (test == Test::Multiple || test == Test::NotMultiple)
        return fmt::format("{} is {} multiple of {}", sizeText(value), test == Test::Multiple ? "a" : "no",
                           sizeText(divisor));
    const Symbols& symbols = *value.formula()->symbols;
    const Polynomial larger = sideOf(value.formula()->polynomial, 1);
    const Polynomial smaller = sideOf(value.formula()->polynomial, -1);
    const bool isTurned = larger.isConstant();
    const char* relation = test == Test::Zero ? "==" : test == Test::NotZero ? "!=" : isTurned ? "<=" : ">=";
    return fmt::format("{} {} {}", symbols.text(isTurned ? smaller : larger), relation,
                       symbols.text(isTurned ? larger : smaller));
}

Symbols::Knowledge Symbols::nothingKnown() {
    return {.high = largestOpenSize, .lowReason = "a size of 0 or 1 has a plan of its own"};
}

Size Symbols::add(std::string name, int64_t hint) {
    ensure(std::ssize(m_factors) == m_symbolCount && hint >= smallestOpenSize && hint <= largestOpenSize,
           "symbols of at least 2, added before any quotient");
    m_factors.push_back({.name = std::move(name), .hint = hint});
    m_hints.m_factors.push_back(hint);
    m_known.push_back(nothingKnown());
    return current(m_symbolCount++);
}

Size Symbols::current(int symbol) {
    return sizeOf(m_factors[symbol].solution.value_or(factorPolynomial(symbol)));
}

Size Symbols::sizeOf(const Polynomial& polynomial) {
    const int64_t hint = m_hints.evaluate(polynomial);
    if (polynomial.isConstant())
        return hint;
    auto entry = m_formulas.find(polynomial);
    if (entry == m_formulas.end())
        entry = m_formulas.emplace(polynomial, Formula{this, static_cast<int>(m_formulas.size()), polynomial}).first;
    return {hint, &entry->second};
}

Size Symbols::quotient(Size numerator, Size divisor) {
    const auto [entry, isNew] = m_quotients.try_emplace({numerator.key(), divisor.key()}, m_factors.size());
    if (isNew) {
        requirePlanning();
        m_factors.push_back({.hint = numerator.hint() / divisor.hint(), .numerator = numerator, .divisor = divisor});
        m_hints.m_factors.push_back(m_factors.back().hint);
    }
    return sizeOf(factorPolynomial(entry->second));
}

void Symbols::evaluate(std::span<const int64_t> symbols, SizeValues& values) const {
    values.m_factors.assign(symbols.begin(), symbols.end());
    for (const Factor& factor : std::span(m_factors).subspan(m_symbolCount)) {
        // A divisor is 0 only in a call that fails a condition.
        const int64_t value = values(factor.numerator) / std::max<int64_t>(values(factor.divisor), 1);
        values.m_factors.push_back(value);
    }
}

Symbols::Interval Symbols::boundsOf(int factor) const {
    if (isSymbol(factor))
        return {roundUp(m_known[factor].low, m_known[factor].divisor), m_known[factor].high};
    const Interval numerator = boundsOf(polynomialOf(m_factors[factor].numerator));
    const Interval divisor = boundsOf(polynomialOf(m_factors[factor].divisor));
    WideInteger low = std::max<WideInteger>(numerator.low, 0) / divisor.high;
    if (const Factor& own = m_factors[factor];
        low == 0 && own.hint > 0 && followsFromRanges(polynomialOf(own.numerator) - polynomialOf(own.divisor)))
        low = 1;
    return {low, numerator.high / std::max<WideInteger>(divisor.low, 1)};
}

Symbols::Interval Symbols::boundsOf(const Polynomial& polynomial) const {
    Interval sum;
    for (const auto& [factors, coefficient] : polynomial.terms) {
        Interval product{coefficient, coefficient};
        for (const int factor : factors) {
            const Interval bounds = boundsOf(factor);
            product.low = saturatedProduct(product.low, coefficient > 0 ? bounds.low : bounds.high);
            product.high = saturatedProduct(product.high, coefficient > 0 ? bounds.high : bounds.low);
        }
        sum = {sum.low + product.low, sum.high + product.high};
    }
    return {wideFloor(sum.low, polynomial.denominator), wideFloor(sum.high, polynomial.denominator)};
}

bool Symbols::provesNotNegative(const Polynomial& polynomial) const {
    const int64_t hint = m_hints.evaluate(polynomial);
    if (hint < 0)
        return false;
    const auto implies = [&](const SizeCondition& known) {
        return known.test == SizeCondition::Test::NotNegative && known.value.hint() <= hint &&
               boundsOf(polynomial - polynomialOf(known.value)).low >= 0;
    };
    return followsFromRanges(polynomial) || std::ranges::any_of(m_conditions, implies);
}

bool Symbols::followsFromRanges(const Polynomial& notNegative) const {
    if (boundsOf(notNegative).low >= 0)
        return true;
    // Intervals cannot show that a·b ≥ b. Counting each factor from its lowest value can, since no term is then
    // negative.
    const Polynomial counted = substituted(
        notNegative, [&](int factor) { return factorPolynomial(factor) + Polynomial::number(boundsOf(factor).low); });
    return std::ranges::all_of(counted.terms, [](const auto& term) { return term.second > 0; });
}

WideInteger Symbols::knownMultiple(const Polynomial& polynomial) const {
    WideInteger common = 0;
    for (const auto& [factors, coefficient] : polynomial.terms) {
        WideInteger multiple = coefficient;
        for (const int factor : factors)
            multiple *= isSymbol(factor) ? m_known[factor].divisor : 1;
        common = wideGcd(common, multiple);
    }
    return common;
}

Polynomial Symbols::simpleUpperBound(const Polynomial& polynomial) const {
    // No factor is negative, so a sum only grows if it loses its negative terms, or if its quotients are not rounded.
    Polynomial bound = substituted(sideOf(polynomial, 1), [&](int factor) {
        const Factor& own = m_factors[factor];
        if (isSymbol(factor) || own.divisor.isOpen())
            return factorPolynomial(factor);
        return simpleUpperBound(polynomialOf(own.numerator)) * Polynomial::number(1, own.divisor.hint());
    });
    if (bound.isConstant())
        return bound;
    // A term that divides the leading one is at most a share of it.
    const Monomial leading = bound.terms.rbegin()->first;
    Polynomial folded;
    for (const auto& [factors, coefficient] : bound.terms) {
        Monomial others;
        std::ranges::set_difference(leading, factors, std::back_inserter(others));
        const bool folds = !factors.empty() && std::ranges::includes(leading, factors) &&
                           std::ranges::all_of(others, [&](int factor) { return isSymbol(factor); });
        const WideInteger share = folds && !others.empty() ? smallestOpenSize : 1;
        folded = folded + Polynomial::term(folds ? leading : factors, coefficient, bound.denominator * share);
    }
    return folded;
}

std::string Symbols::text(const Polynomial& polynomial) const {
    const auto operandText = [](Size size) {
        const std::string text = sizeText(size);
        return text.find(' ') == std::string::npos ? text : "(" + text + ")";
    };
    std::string sum;
    for (const auto& [factors, coefficient] : std::views::reverse(polynomial.terms)) {
        std::vector<std::string> parts;
        if (const WideInteger magnitude = coefficient < 0 ? -coefficient : coefficient;
            magnitude > 1 || factors.empty())
            parts.push_back(std::to_string(clampedTo64Bits(magnitude)));
        for (const int number : factors) {
            const Factor& factor = m_factors[number];
            parts.push_back(isSymbol(number) ? factor.name
                                             : fmt::format("floor({} / {})", operandText(factor.numerator),
                                                           operandText(factor.divisor)));
        }
        const char* sign = coefficient < 0 ? (sum.empty() ? "-" : " - ") : sum.empty() ? "" : " + ";
        sum += fmt::format("{}{}", sign, fmt::join(parts, " * "));
    }
    if (polynomial.denominator == 1)
        return sum.empty() ? "0" : sum;
    return fmt::format("{} / {}", polynomial.terms.size() > 1 ? "(" + sum + ")" : sum,
                       clampedTo64Bits(polynomial.denominator));
}

void Symbols::requirePlanning() const {
    ensure(!m_isSealed, "no new question about an open size once its Plan is finished");
}

void Symbols::record(SizeCondition::Test test, Size value, Size divisor) {
    const auto isIt = [&](const SizeCondition& known) {
        return known.test == test && isSame(known.value, value) && isSame(known.divisor, divisor);
    };
    if (std::ranges::any_of(m_conditions, isIt))
        return;
    requirePlanning();
    m_conditions.push_back({test, value, divisor, m_reason});
}

void Symbols::requireNotNegative(const Polynomial& polynomial) {
    if (provesNotNegative(polynomial))
        return;
    // 768·n ≤ 2000 is kept as n ≤ 2, so that conditions on the same sizes can be compared.
    const Polynomial varying = polynomial - Polynomial::number(polynomial.constant(), polynomial.denominator);
    const Polynomial simplest = withSmallestCoefficients(varying);
    const auto& [factors, coefficient] = *simplest.terms.rbegin();
    const WideInteger constant = wideFloor(polynomial.constant(), polynomial.terms.rbegin()->second / coefficient);
    if (simplest.terms.size() > 1 || factors.size() > 1 || !isSymbol(factors[0]))
        return record(SizeCondition::Test::NotNegative, sizeOf(simplest + Polynomial::number(constant)));
    requirePlanning();
    Knowledge& known = m_known[factors[0]];
    (coefficient > 0 ? known.low : known.high) = clampedTo64Bits(coefficient > 0 ? -constant : constant);
    (coefficient > 0 ? known.lowReason : known.highReason) = m_reason;
}

void Symbols::requireNotZero(const Polynomial& polynomial) {
    const Polynomial sign = Polynomial::number(m_hints.evaluate(polynomial) > 0 ? 1 : -1);
    if (provesNotNegative(polynomial * sign - Polynomial::number(1)))
        return;
    // The other terms may always be multiples of something that does not divide the constant.
    const WideInteger constant = polynomial.constant();
    const Polynomial varying = polynomial - Polynomial::number(constant, polynomial.denominator);
    if (constant * varying.denominator % (knownMultiple(varying) * polynomial.denominator) == 0)
        record(SizeCondition::Test::NotZero, sizeOf(withSmallestCoefficients(polynomial)));
}

Polynomial Symbols::withSolutions(const Polynomial& polynomial) const {
    return substituted(polynomial,
                       [&](int factor) { return m_factors[factor].solution.value_or(factorPolynomial(factor)); });
}

void Symbols::tie(int symbol, const Polynomial& solution) {
    requirePlanning();
    m_equations.push_back({SizeCondition::Test::Zero, sizeOf(factorPolynomial(symbol) - solution), 0, m_reason});
    m_factors[symbol].solution = solution;
    for (Factor& factor : m_factors)
        if (factor.solution)
            factor.solution = withSolutions(*factor.solution);
}

/// Returns false if the equation cannot be solved for one symbol.
bool Symbols::solve(const Polynomial& equation) {
    std::map<int, int> uses;
    for (const auto& [factors, coefficient] : equation.terms)
        for (const int factor : factors)
            ++uses[factor];
    if (!isSymbol(uses.rbegin()->first))
        return false;
    if (uses.size() == 1) {
        tie(uses.begin()->first, Polynomial::number(hintOf(uses.begin()->first)));
        return true;
    }
    // Later symbols follow earlier ones. A sum of sizes is preferred to a difference, whose sign would need a
    // condition.
    for (const bool allowsDifference : {false, true}) {
        for (const auto& [symbol, count] : std::views::reverse(uses)) {
            const auto term = equation.terms.find({symbol});
            if (count > 1 || term == equation.terms.end() || (term->second != 1 && term->second != -1))
                continue;
            const Polynomial solution = factorPolynomial(symbol) - equation * Polynomial::number(term->second);
            if (allowsDifference || sideOf(solution, -1).isConstant()) {
                tie(symbol, solution);
                return true;
            }
        }
    }
    return false;
}

void Symbols::requireZero(const Polynomial& polynomial) {
    Polynomial equation = withSolutions(polynomial);
    if (equation.isZero())
        return;
    // No symbol is 0, so those that all terms share can be cancelled.
    Monomial shared = commonFactors(equation);
    std::erase_if(shared, [&](int factor) { return !isSymbol(factor); });
    equation = withSmallestCoefficients(longQuotient(equation, Polynomial::term(shared, 1)));
    if (!solve(equation))
        record(SizeCondition::Test::Zero, sizeOf(equation));
}

void Symbols::requireHints(const Polynomial& polynomial) {
    for (const auto& [factors, coefficient] : polynomial.terms) {
        for (const int factor : factors) {
            if (!isSymbol(factor)) {
                requireHints(polynomialOf(m_factors[factor].numerator));
                requireHints(polynomialOf(m_factors[factor].divisor));
            } else if (const std::optional<Polynomial> solution = m_factors[factor].solution) {
                requireHints(*solution);
            } else {
                tie(factor, Polynomial::number(hintOf(factor)));
            }
        }
    }
}

bool Symbols::makeWhole(const Polynomial& polynomial) {
    const std::vector<Knowledge> before = m_known;
    for (const auto& [factors, coefficient] : polynomial.terms) {
        const Polynomial term = Polynomial::term(factors, coefficient, polynomial.denominator);
        // The last symbols are the innermost axes, which most often stay multiples.
        for (const int factor : std::views::reverse(factors)) {
            const WideInteger missing = term.denominator / wideGcd(knownMultiple(term), term.denominator);
            if (!isSymbol(factor) || missing == 1)
                continue;
            requirePlanning();
            Knowledge& known = m_known[factor];
            if (const WideInteger gained = wideGcd(missing, hintOf(factor) / known.divisor); gained > 1) {
                known.divisor *= static_cast<int64_t>(gained);
                known.divisorReason = m_reason;
            }
        }
    }
    if (isWhole(polynomial))
        return true;
    m_known = before;
    return false;
}

void Symbols::classifyAlignment(Size size, int64_t width) {
    const Polynomial polynomial = polynomialOf(size);
    if (polynomial.constant() % (width * polynomial.denominator) != 0)
        return;
    for (const auto& [factors, coefficient] : polynomial.terms) {
        const Polynomial share = Polynomial::term(factors, coefficient, polynomial.denominator * width);
        const auto isSettled = [&](int factor) { return !isSymbol(factor) || m_known[factor].isClassified; };
        if (isWhole(share) || std::ranges::any_of(factors, isSettled))
            continue;
        const int symbol = factors.back();
        const auto missing = static_cast<int64_t>(share.denominator / wideGcd(knownMultiple(share), share.denominator));
        m_known[symbol].isClassified = true;
        isMultipleOf(sizeOf(factorPolynomial(symbol)), m_known[symbol].divisor * missing);
    }
}

bool Symbols::restart() {
    if (std::exchange(m_equationsAtStart, m_equations.size()) == m_equations.size())
        return false;
    m_conditions.clear();
    std::ranges::fill(m_known, nothingKnown());
    return true;
}

std::vector<SizeCondition> Symbols::seal() {
    using Test = SizeCondition::Test;
    m_isSealed = true;
    std::vector<SizeCondition> conditions = m_equations;
    for (int symbol = 0; symbol < m_symbolCount; ++symbol) {
        const Knowledge& known = m_known[symbol];
        const Size size = sizeOf(factorPolynomial(symbol));
        if (known.low > smallestOpenSize || !m_factors[symbol].solution || m_equationsAtStart < m_equations.size())
            conditions.push_back({Test::NotNegative, size - known.low, 0, known.lowReason});
        if (known.high < largestOpenSize)
            conditions.push_back({Test::NotNegative, known.high - size, 0, known.highReason});
        if (known.divisor > 1)
            conditions.push_back({Test::Multiple, size, known.divisor, known.divisorReason});
    }
    std::vector<bool> isImplied(m_conditions.size());
    for (size_t i = 0; i < m_conditions.size(); ++i) {
        const SizeCondition& condition = m_conditions[i];
        if (condition.test == Test::NotZero)
            isImplied[i] = isProvablyAtMost(1, condition.value) || isProvablyAtMost(condition.value, -1);
        if (condition.test == Test::NotNegative) {
            isImplied[i] = followsFromRanges(polynomialOf(condition.value));
            for (size_t j = 0; j < m_conditions.size() && !isImplied[i]; ++j)
                isImplied[i] = j != i && !isImplied[j] && m_conditions[j].test == Test::NotNegative &&
                               m_conditions[j].value.hint() <= condition.value.hint() &&
                               followsFromRanges(polynomialOf(condition.value - m_conditions[j].value));
        }
        if (!isImplied[i])
            conditions.push_back(condition);
    }
    return conditions;
}

} // namespace fuselens
