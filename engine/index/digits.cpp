#include "engine/index/digits.h"

#include <algorithm>

namespace fuselens {
namespace {

struct Reading {
    std::vector<Digit> digits;
    int64_t constant = 0;
    Range range;
};

/// Returns the m for which `rest` holds m times each term of `base`, or 0 if there is none.
int64_t multipleOf(const Form& base, const std::map<int, int64_t>& rest) {
    int64_t multiple = 0;
    for (const Term& term : base.terms) {
        const auto found = rest.find(term.atom);
        if (found == rest.end() || found->second == 0)
            return 0;
        if (multiple == 0)
            multiple = found->second / term.coefficient;
        if (found->second != multiple * term.coefficient)
            return 0;
    }
    return multiple;
}

/// For each quotient in turn, rewrites m·b as m·(b mod c) + m·c·(b div c). Any order is exact; some are tighter.
Reading read(const IndexAlgebra& algebra, const Form& form, const std::vector<int>& quotients) {
    Reading reading{.constant = form.constant};
    std::map<int, int64_t> rest;
    for (const Term& term : form.terms)
        rest[term.atom] = term.coefficient;

    for (const int id : quotients) {
        const Atom& quotient = algebra.atom(id);
        Digit digit{.atom = id, .base = quotient.numerator, .modulus = quotient.divisor};
        // x div 35 is also (x div 5) div 7.
        for (const int otherId : quotients) {
            const Atom& other = algebra.atom(otherId);
            if (other.numerator == quotient.numerator && other.divisor < quotient.divisor &&
                quotient.divisor % other.divisor == 0 && rest[otherId] != 0) {
                digit.base = other.self;
                digit.modulus = quotient.divisor / other.divisor;
            }
        }
        const Form& base = algebra[digit.base];
        digit.coefficient = multipleOf(base, rest);
        if (digit.coefficient == 0)
            continue;
        for (const Term& term : base.terms)
            rest[term.atom] = 0;
        reading.constant -= digit.coefficient * base.constant;
        rest[id] += digit.coefficient * digit.modulus;
        reading.digits.push_back(digit);
    }
    for (const auto& [atom, coefficient] : rest)
        if (coefficient != 0)
            reading.digits.push_back({.atom = atom, .coefficient = coefficient});

    // On billions of elements, a loose reading's bounds outgrow 64 bits, though no index comes near this.
    constexpr __int128 farthest = int64_t{1} << 61;
    __int128 low = reading.constant;
    __int128 high = low;
    for (const Digit& digit : reading.digits) {
        const Range range = digit.modulus != 0 ? Range{0, digit.modulus - 1} : algebra.atom(digit.atom).range;
        const __int128 coefficient = digit.coefficient;
        low += coefficient * (coefficient > 0 ? range.low : range.high);
        high += coefficient * (coefficient > 0 ? range.high : range.low);
    }
    reading.range = {static_cast<int64_t>(std::clamp(low, -farthest, farthest)),
                     static_cast<int64_t>(std::clamp(high, -farthest, farthest))};
    return reading;
}

} // namespace

void findDigits(const IndexAlgebra& algebra, Form& form) {
    std::vector<int> quotients;
    for (const Term& term : form.terms)
        if (algebra.atom(term.atom).divisor != 0)
            quotients.push_back(term.atom);

    Reading best = read(algebra, form, {});
    form.range = best.range;
    if (!quotients.empty()) {
        for (const int direction : {-1, 1}) {
            std::ranges::sort(quotients, {}, [&](int id) {
                const Atom& atom = algebra.atom(id);
                // Ties go by structure, never by id, so that a kernel's text does not depend on the kernels before it.
                const Form& numerator = algebra[atom.numerator];
                return std::tuple(direction * atom.depth, atom.weight, numerator.range.high, numerator.fingerprint,
                                  atom.divisor);
            });
            Reading reading = read(algebra, form, quotients);
            form.range = {std::max(form.range.low, reading.range.low), std::min(form.range.high, reading.range.high)};
            if (direction < 0 || reading.range.high - reading.range.low < best.range.high - best.range.low)
                best = std::move(reading);
        }
    }
    form.digits = std::move(best.digits);
    form.digitConstant = best.constant;
}

} // namespace fuselens
