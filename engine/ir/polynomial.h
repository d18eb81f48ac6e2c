// Polynomials with rational coefficients over numbered factors. They are the normal form of an open size, in which
// equal formulas are equal values. A fraction such as n/8 is whole wherever 8 is a known divisor of n.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <vector>

namespace fuselens {

/// Products of sizes overflow 64 bits on the way to results that do not.
using WideInteger = __int128;

WideInteger wideGcd(WideInteger a, WideInteger b);
/// It rounds down. The divisor is positive.
WideInteger wideFloor(WideInteger value, WideInteger divisor);
/// Stops at ±2¹⁰⁰, which is beyond any size and leaves room for sums.
WideInteger saturatedProduct(WideInteger a, WideInteger b);

/// The numbers of a term's factors, ascending, with a repeat for each power. The constant term has none.
using Monomial = std::vector<int>;

/// Orders by degree first, as long division needs.
struct ByDegree {
    bool operator()(const Monomial& a, const Monomial& b) const {
        return a.size() != b.size() ? a.size() < b.size() : a < b;
    }
};

struct Polynomial {
    std::map<Monomial, WideInteger, ByDegree> terms; ///< No coefficient is 0.
    WideInteger denominator = 1;                     ///< It is positive, and the fraction is in its lowest terms.

    static Polynomial term(Monomial factors, WideInteger numerator, WideInteger denominator = 1);
    static Polynomial number(WideInteger numerator, WideInteger denominator = 1) {
        return term({}, numerator, denominator);
    }

    bool isZero() const { return terms.empty(); }
    bool isConstant() const { return terms.empty() || terms.rbegin()->first.empty(); }
    /// The numerator of the constant term.
    WideInteger constant() const { return !terms.empty() && terms.begin()->first.empty() ? terms.begin()->second : 0; }
    auto operator<=>(const Polynomial&) const = default;
};

Polynomial operator+(const Polynomial& a, const Polynomial& b);
Polynomial operator-(const Polynomial& a, const Polynomial& b);
Polynomial operator*(const Polynomial& a, const Polynomial& b);

/// The quotient of long division. The remainder is what `a − quotient · b` leaves.
Polynomial longQuotient(const Polynomial& a, const Polynomial& b);
/// The factors that all terms share.
Monomial commonFactors(const Polynomial& polynomial);
/// The positive multiple of a polynomial whose coefficients are whole and share no divisor.
Polynomial withSmallestCoefficients(Polynomial polynomial);

/// Replaces each factor with `replacementOf(factor)`.
template <typename Replacement>
Polynomial substituted(const Polynomial& polynomial, Replacement replacementOf) {
    Polynomial sum;
    for (const auto& [factors, coefficient] : polynomial.terms) {
        Polynomial product = Polynomial::number(coefficient, polynomial.denominator);
        for (const int factor : factors)
            product = product * replacementOf(factor);
        sum = sum + product;
    }
    return sum;
}

} // namespace fuselens
