#include "engine/ir/polynomial.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace fuselens {
namespace {

Polynomial inLowestTerms(Polynomial polynomial) {
    std::erase_if(polynomial.terms, [](const auto& term) { return term.second == 0; });
    WideInteger common = polynomial.denominator;
    for (const auto& [factors, coefficient] : polynomial.terms)
        common = wideGcd(common, coefficient);
    if (common == 1)
        return polynomial;
    for (auto& [factors, coefficient] : polynomial.terms)
        coefficient /= common;
    polynomial.denominator /= common;
    return polynomial;
}

Polynomial signedSum(const Polynomial& a, const Polynomial& b, int sign) {
    Polynomial sum{.terms = a.terms, .denominator = a.denominator * b.denominator};
    for (auto& [factors, coefficient] : sum.terms)
        coefficient *= b.denominator;
    for (const auto& [factors, coefficient] : b.terms)
        sum.terms[factors] += sign * coefficient * a.denominator;
    return inLowestTerms(std::move(sum));
}

} // namespace

WideInteger wideGcd(WideInteger a, WideInteger b) {
    while (b != 0)
        a = std::exchange(b, a % b);
    return a < 0 ? -a : a;
}

WideInteger wideFloor(WideInteger value, WideInteger divisor) {
    return value / divisor - (value % divisor < 0 ? 1 : 0);
}

WideInteger saturatedProduct(WideInteger a, WideInteger b) {
    constexpr WideInteger farthest = WideInteger{1} << 100;
    WideInteger product = 0;
    if (__builtin_mul_overflow(a, b, &product))
        return (a < 0) == (b < 0) ? farthest : -farthest;
    return std::clamp(product, -farthest, farthest);
}

Polynomial Polynomial::term(Monomial factors, WideInteger numerator, WideInteger denominator) {
    Polynomial result{.denominator = denominator < 0 ? -denominator : denominator};
    result.terms.emplace(std::move(factors), denominator < 0 ? -numerator : numerator);
    return inLowestTerms(std::move(result));
}

Polynomial operator+(const Polynomial& a, const Polynomial& b) {
    return signedSum(a, b, 1);
}

Polynomial operator-(const Polynomial& a, const Polynomial& b) {
    return signedSum(a, b, -1);
}

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
    Polynomial product{.denominator = a.denominator * b.denominator};
    for (const auto& [leftFactors, left] : a.terms) {
        for (const auto& [rightFactors, right] : b.terms) {
            Monomial factors;
            std::ranges::merge(leftFactors, rightFactors, std::back_inserter(factors));
            product.terms[std::move(factors)] += saturatedProduct(left, right);
        }
    }
    return inLowestTerms(std::move(product));
}

Polynomial longQuotient(const Polynomial& a, const Polynomial& b) {
    const auto& [leadingFactors, leading] = *b.terms.rbegin();
    Polynomial quotient;
    for (Polynomial rest = a; !rest.isZero();) {
        const auto [factors, coefficient] = *rest.terms.rbegin();
        if (!std::ranges::includes(factors, leadingFactors)) {
            rest.terms.erase(factors);
            continue;
        }
        Monomial others;
        std::ranges::set_difference(factors, leadingFactors, std::back_inserter(others));
        const Polynomial step = Polynomial::term(others, coefficient * b.denominator, rest.denominator * leading);
        quotient = quotient + step;
        rest = rest - step * b;
    }
    return quotient;
}

Monomial commonFactors(const Polynomial& polynomial) {
    Monomial common = polynomial.isZero() ? Monomial() : polynomial.terms.begin()->first;
    for (const auto& [factors, coefficient] : polynomial.terms) {
        Monomial shared;
        std::ranges::set_intersection(common, factors, std::back_inserter(shared));
        common = std::move(shared);
    }
    return common;
}

Polynomial withSmallestCoefficients(Polynomial polynomial) {
    WideInteger common = 0;
    for (const auto& [factors, coefficient] : polynomial.terms)
        common = wideGcd(common, coefficient);
    for (auto& [factors, coefficient] : polynomial.terms)
        coefficient /= common;
    polynomial.denominator = 1;
    return polynomial;
}

} // namespace fuselens
