#include "engine/index/digits.h"

#include <algorithm>

namespace fuselens {
namespace {

struct Reading {
    std::vector<Digit> digits;
    Size constant;
    Bounds bounds;

    int64_t width() const { return bounds.high.hint() - bounds.low.hint(); }
};

/// Returns the m for which `rest` holds m times each term of `base`, if there is one.
std::optional<Size> multipleOf(const Form& base, const std::map<int, Size>& rest) {
    std::optional<Size> multiple;
    for (const Term& term : base.terms) {
        const auto found = rest.find(term.atom);
        if (found == rest.end() || isSame(found->second, 0) || term.coefficient.hint() == 0)
            return std::nullopt;
        if (!multiple)
            multiple = exactQuotient(found->second, term.coefficient);
        if (!multiple || !isSame(found->second, *multiple * term.coefficient))
            return std::nullopt;
    }
    return multiple;
}

Bounds boundsOf(const IndexAlgebra& algebra, const Reading& reading) {
    // On billions of elements, a loose reading's bounds outgrow 64 bits, though no index comes near this.
    constexpr int64_t farthest = int64_t{1} << 61;
    const auto largestOf = [&](const Digit& digit) {
        return digit.isRemainder() ? digit.modulus - 1 : algebra.atom(digit.atom).largest;
    };
    const auto boundTowards = [&](int sign) -> Size {
        const auto counts = [&](const Digit& digit) { return (digit.coefficient >= 0) == (sign > 0); };
        __int128 atHints = reading.constant.hint();
        for (const Digit& digit : reading.digits)
            atHints += counts(digit) ? __int128{digit.coefficient.hint()} * largestOf(digit).hint() : 0;
        if (atHints * sign > farthest)
            return farthest * sign;
        Size bound = reading.constant;
        for (const Digit& digit : reading.digits)
            if (counts(digit))
                bound += digit.coefficient * largestOf(digit);
        return bound;
    };
    return {boundTowards(-1), boundTowards(1)};
}

/// For each quotient in turn, rewrites m·b as m·(b mod c) + m·c·(b div c). Any order is exact; some are tighter.
Reading read(const IndexAlgebra& algebra, const Form& form, const std::vector<int>& quotients) {
    Reading reading{.constant = form.constant};
    std::map<int, Size> rest;
    for (const Term& term : form.terms)
        rest[term.atom] = term.coefficient;

    for (const int id : quotients) {
        const Atom& quotient = algebra.atom(id);
        Digit digit{.atom = id, .base = quotient.numerator, .modulus = quotient.divisor};
        // x div 35 is also (x div 5) div 7.
        for (const int otherId : quotients) {
            const Atom& other = algebra.atom(otherId);
            if (otherId == id || other.numerator != quotient.numerator || isSame(rest[otherId], 0))
                continue;
            if (const std::optional<Size> modulus = exactQuotient(quotient.divisor, other.divisor)) {
                digit.base = other.self;
                digit.modulus = *modulus;
            }
        }
        const Form& base = algebra[digit.base];
        const std::optional<Size> coefficient = multipleOf(base, rest);
        if (!coefficient)
            continue;
        digit.coefficient = *coefficient;
        for (const Term& term : base.terms)
            rest[term.atom] = 0;
        reading.constant -= digit.coefficient * base.constant;
        rest[id] += digit.coefficient * digit.modulus;
        reading.digits.push_back(digit);
    }
    for (const auto& [atom, coefficient] : rest)
        if (!isSame(coefficient, 0))
            reading.digits.push_back({.atom = atom, .coefficient = coefficient});
    reading.bounds = boundsOf(algebra, reading);
    return reading;
}

} // namespace

void findDigits(const IndexAlgebra& algebra, Form& form) {
    std::vector<int> quotients;
    for (const Term& term : form.terms)
        if (algebra.atom(term.atom).isQuotient())
            quotients.push_back(term.atom);

    Reading best = read(algebra, form, {});
    form.bounds = best.bounds;
    if (!quotients.empty()) {
        for (const int direction : {-1, 1}) {
            std::ranges::sort(quotients, {}, [&](int id) {
                const Atom& atom = algebra.atom(id);
                // Ties go by structure, never by id, so that a kernel's text does not depend on the kernels before it.
                const Form& numerator = algebra[atom.numerator];
                return std::tuple(direction * atom.depth, atom.weight, numerator.range.high, numerator.fingerprint,
                                  atom.divisor.hint());
            });
            Reading reading = read(algebra, form, quotients);
            // Every reading's bounds hold in every call, so the hints may choose among them.
            const bool winsTies = direction < 0;
            if (reading.bounds.low.hint() + (winsTies ? 1 : 0) > form.bounds.low.hint())
                form.bounds.low = reading.bounds.low;
            if (reading.bounds.high.hint() - (winsTies ? 1 : 0) < form.bounds.high.hint())
                form.bounds.high = reading.bounds.high;
            if (direction < 0 || reading.width() < best.width())
                best = std::move(reading);
        }
    }
    form.range = {form.bounds.low.hint(), form.bounds.high.hint()};
    form.digits = std::move(best.digits);
    form.digitConstant = best.constant;
}

} // namespace fuselens
