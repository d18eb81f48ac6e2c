#include "engine/index/algebra.h"

#include "engine/index/digits.h"
#include "engine/platform/error.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace fuselens {
namespace {

int64_t floorOf(int64_t value, int64_t divisor) {
    return value / divisor - (value % divisor < 0 ? 1 : 0);
}

/// Returns the k for which k · divisor ≤ x < (k + 1) · divisor, if one holds for every x within the bounds.
std::optional<Size> onlyQuotient(const Bounds& bounds, Size divisor) {
    const int64_t atHints = floorOf(bounds.low.hint(), divisor.hint());
    if (atHints != floorOf(bounds.high.hint(), divisor.hint()))
        return std::nullopt;
    if (!bounds.low.isOpen() && !bounds.high.isOpen() && !divisor.isOpen())
        return atHints;
    for (const std::optional<Size>& k :
         {std::optional<Size>(atHints), plainQuotient(bounds.low, divisor), plainQuotient(bounds.high, divisor)})
        if (k && isProvablyAtMost(*k * divisor, bounds.low) && isProvablyAtMost(bounds.high, (*k + 1) * divisor - 1))
            return k;
    return std::nullopt;
}

/// Returns how many whole divisors can be taken from a number of at least `low`, so that what is left is not negative.
Size wholeStepsBelow(Size low, Size divisor) {
    if (const std::optional<Size> steps = plainQuotient(low, divisor))
        return *steps;
    if (isProvablyAtMost(-divisor, low))
        return isProvablyAtMost(0, low) ? 0 : -1;
    return floorDiv(low, divisor);
}

/// This is one round of a multiplicative hash, with the golden ratio's 64 bits.
uint64_t mixed(uint64_t hash, int64_t value) {
    hash = (hash ^ hash >> 32 ^ static_cast<uint64_t>(value)) * 0x9E3779B97F4A7C15ULL;
    return hash ^ hash >> 29;
}

} // namespace

IndexAlgebra::IndexAlgebra() {
    intern({}, 0);
}

Index IndexAlgebra::intern(std::vector<Term> terms, Size constant) {
    std::vector<int64_t> key;
    key.reserve(3 * terms.size() + 2);
    key.insert(key.end(), {constant.hint(), constant.key().second});
    for (const Term& term : terms)
        key.insert(key.end(), {term.atom, term.coefficient.hint(), term.coefficient.key().second});
    const auto [entry, isNew] = m_interned.try_emplace(std::move(key), Index{int(m_forms.size())});
    if (isNew) {
        Form form{.terms = std::move(terms), .constant = constant, .fingerprint = mixed(0, constant.hint())};
        form.isOpen = constant.isOpen();
        for (const Term& term : form.terms) {
            const Atom& atom = m_atoms[term.atom];
            form.isOpen |= term.coefficient.isOpen() || atom.largest.isOpen() || atom.divisor.isOpen() ||
                           (*this)[atom.numerator].isOpen;
            form.dependence |= atom.dependence;
            form.weight += atom.weight;
            // The terms are in the order in which their atoms were made, so only a sum of their hashes will do.
            form.fingerprint += mixed(atom.fingerprint, term.coefficient.hint());
        }
        findDigits(*this, form);
        m_forms.push_back(std::move(form));
    }
    return entry->second;
}

Index IndexAlgebra::addAtom(Atom atom) {
    atom.fingerprint = mixed(mixed((*this)[atom.numerator].fingerprint, atom.divisor.hint()), atom.largest.hint());
    for (const char letter : atom.name)
        atom.fingerprint = mixed(atom.fingerprint, letter);
    m_atoms.push_back(std::move(atom));
    return m_atoms.back().self = intern({{int(m_atoms.size()) - 1, 1}}, 0);
}

Index IndexAlgebra::constant(Size value) {
    return intern({}, value);
}

Index IndexAlgebra::variable(const std::string& name, Size extent, Dependence dependence, int tag) {
    if (isProvablyAtMost(extent, 1))
        return {};
    const auto [entry, isNew] = m_variables.try_emplace({name, extent.key(), dependence});
    if (isNew)
        entry->second = addAtom({.name = name, .tag = tag, .largest = extent - 1, .dependence = dependence});
    return entry->second;
}

Index IndexAlgebra::add(Index a, Index b, Size factor) {
    if (b == Index{} || isSame(factor, 0))
        return a;
    if (a == Index{} && isSame(factor, 1))
        return b;
    std::vector<Term> terms = (*this)[a].terms;
    for (const Term& term : (*this)[b].terms) {
        const auto place = std::ranges::lower_bound(terms, term.atom, {}, &Term::atom);
        if (place == terms.end() || place->atom != term.atom)
            terms.insert(place, {term.atom, factor * term.coefficient});
        else if (place->coefficient += factor * term.coefficient; isSame(place->coefficient, 0))
            terms.erase(place);
    }
    return intern(std::move(terms), (*this)[a].constant + factor * (*this)[b].constant);
}

Index IndexAlgebra::shift(Index x, Size amount) {
    return isSame(amount, 0) ? x : intern((*this)[x].terms, (*this)[x].constant + amount);
}

Index IndexAlgebra::multiplesOf(Index x, Size factor) {
    Index sum;
    for (const Digit& digit : (*this)[x].digits) {
        const Index atom = m_atoms[digit.atom].self;
        if (const std::optional<Size> share = exactQuotient(digit.coefficient, factor))
            sum = add(sum, digit.isRemainder() ? add(digit.base, atom, -digit.modulus) : atom, *share);
    }
    return sum;
}

Index IndexAlgebra::floorDiv(Index x, Size divisor) {
    if (isSame(divisor, 1))
        return x;
    if (const auto known = m_divisions.find({x, divisor.key()}); known != m_divisions.end())
        return known->second;
    ensure(divisor > 0, "a positive divisor");
    return m_divisions[{x, divisor.key()}] = divide(x, divisor);
}

Index IndexAlgebra::divide(Index x, Size divisor) {
    // x div c = k, where k·c ≤ x < (k + 1)·c
    if (const std::optional<Size> only = onlyQuotient((*this)[x].bounds, divisor))
        return constant(*only);

    // (g·a + b) div (g·c) = (a + k) div c, where k·g ≤ b < (k + 1)·g
    std::map<SizeKey, Size, std::greater<>> factors;
    for (const Digit& digit : (*this)[x].digits)
        if (const Size factor = commonDivisor(digit.coefficient, divisor); !isSame(factor, 1))
            factors.emplace(factor.key(), factor);
    for (const auto& [key, factor] : factors) {
        const Index multiples = multiplesOf(x, factor);
        const std::optional<Size> rest = onlyQuotient((*this)[add(x, multiples, -factor)].bounds, factor);
        if (const std::optional<Size> smaller = exactQuotient(divisor, factor); rest && smaller)
            return floorDiv(shift(multiples, *rest), *smaller);
    }

    // (c·a + b) div c = a + b div c, for digits, then terms, then the constant
    Index whole = multiplesOf(x, divisor);
    for (const Term& term : (*this)[add(x, whole, -divisor)].terms)
        if (const std::optional<Size> share = exactQuotient(term.coefficient, divisor))
            whole = add(whole, m_atoms[term.atom].self, *share);
    whole = shift(whole, wholeStepsBelow((*this)[add(x, whole, -divisor)].bounds.low, divisor));
    const Index numerator = add(x, whole, -divisor);
    const Form& form = (*this)[numerator];
    if (isProvablyAtMost(form.bounds.high, divisor - 1))
        return whole;
    if (form.terms.empty())
        return shift(whole, fuselens::floorDiv(form.constant, divisor));

    // (y div b) div c = y div (b·c)
    if (const Atom& first = m_atoms[form.terms.front().atom]; first.self == numerator && first.isQuotient())
        return add(whole, floorDiv(first.numerator, first.divisor * divisor));

    const auto [entry, isNew] = m_quotientAtoms.try_emplace({numerator, divisor.key()});
    if (isNew) {
        int depth = 0;
        for (const Term& term : form.terms)
            depth = std::max(depth, m_atoms[term.atom].depth);
        entry->second = addAtom({.numerator = numerator,
                                 .divisor = divisor,
                                 .largest = fuselens::floorDiv(form.bounds.high, divisor),
                                 .dependence = form.dependence,
                                 .depth = depth + 1,
                                 .weight = form.weight});
    }
    return add(whole, entry->second);
}

bool IndexAlgebra::isAlwaysBelow(Index x, Size limit) const {
    return isNeverNegative(x) && isProvablyAtMost((*this)[x].bounds.high, limit - 1);
}

std::vector<int> IndexAlgebra::atomsOf(Index x) const {
    std::set<int> found;
    for (std::vector<Index> pending{x}; !pending.empty();) {
        const Form& form = (*this)[pending.back()];
        pending.pop_back();
        for (const Term& term : form.terms)
            if (found.insert(term.atom).second)
                pending.push_back(m_atoms[term.atom].numerator);
    }
    return {found.begin(), found.end()};
}

Index IndexAlgebra::substitute(Index x, Index variable, Index replacement) {
    // An atom is younger than those inside it, so ascending order meets numerators first.
    std::map<int, Index> replaced;
    const auto rebuild = [&](Index index) {
        Index sum = constant((*this)[index].constant);
        for (const Term& term : (*this)[index].terms)
            sum = add(sum, replaced.at(term.atom), term.coefficient);
        return sum;
    };
    for (const int id : atomsOf(x)) {
        const Atom& atom = m_atoms[id];
        if (atom.isQuotient())
            replaced[id] = floorDiv(rebuild(atom.numerator), atom.divisor);
        else
            replaced[id] = atom.self == variable ? replacement : atom.self;
    }
    return rebuild(x);
}

int64_t IndexAlgebra::commonFactor(Index x) const {
    int64_t factor = knownFactor((*this)[x].constant);
    for (const Term& term : (*this)[x].terms)
        factor = std::gcd(factor, knownFactor(term.coefficient));
    return factor;
}

int64_t IndexAlgebra::evaluate(Index x, const std::map<Index, int64_t>& values,
                               const std::function<int64_t(Size)>& valueOf) const {
    const auto number = [&](Size size) { return valueOf ? valueOf(size) : size.hint(); };
    int64_t sum = number((*this)[x].constant);
    for (const Term& term : (*this)[x].terms) {
        const Atom& atom = m_atoms[term.atom];
        if (atom.isQuotient())
            sum += number(term.coefficient) * floorOf(evaluate(atom.numerator, values, valueOf), number(atom.divisor));
        else if (const auto value = values.find(atom.self); value != values.end())
            sum += number(term.coefficient) * value->second;
    }
    return sum;
}

} // namespace fuselens
