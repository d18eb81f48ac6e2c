#include "engine/index/algebra.h"

#include "engine/index/digits.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace fuselens {
namespace {

int64_t floorOf(int64_t value, int64_t divisor) {
    return value / divisor - (value % divisor < 0 ? 1 : 0);
}

bool staysInOneStep(Range range, int64_t divisor) {
    return floorOf(range.low, divisor) == floorOf(range.high, divisor);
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

Index IndexAlgebra::intern(std::vector<Term> terms, int64_t constant) {
    const auto [entry, isNew] = m_interned.try_emplace({std::move(terms), constant}, Index{int(m_forms.size())});
    if (isNew) {
        Form form{.terms = entry->first.first, .constant = constant, .fingerprint = mixed(0, constant)};
        for (const Term& term : form.terms) {
            form.dependence |= m_atoms[term.atom].dependence;
            form.weight += m_atoms[term.atom].weight;
            // The terms are in the order in which their atoms were made, so only a sum of their hashes will do.
            form.fingerprint += mixed(m_atoms[term.atom].fingerprint, term.coefficient);
        }
        findDigits(*this, form);
        m_forms.push_back(std::move(form));
    }
    return entry->second;
}

Index IndexAlgebra::addAtom(Atom atom) {
    atom.fingerprint = mixed(mixed((*this)[atom.numerator].fingerprint, atom.divisor), atom.range.high);
    for (const char letter : atom.name)
        atom.fingerprint = mixed(atom.fingerprint, letter);
    m_atoms.push_back(std::move(atom));
    return m_atoms.back().self = intern({{int(m_atoms.size()) - 1, 1}}, 0);
}

Index IndexAlgebra::constant(int64_t value) {
    return intern({}, value);
}

Index IndexAlgebra::variable(const std::string& name, int64_t extent, Dependence dependence, int tag) {
    if (extent <= 1)
        return {};
    const auto [entry, isNew] = m_variables.try_emplace({name, extent, dependence});
    if (isNew)
        entry->second = addAtom({.name = name, .tag = tag, .range = {0, extent - 1}, .dependence = dependence});
    return entry->second;
}

Index IndexAlgebra::add(Index a, Index b, int64_t factor) {
    if (b == Index{} || factor == 0)
        return a;
    if (a == Index{} && factor == 1)
        return b;
    std::vector<Term> terms = (*this)[a].terms;
    for (const Term& term : (*this)[b].terms) {
        const auto place = std::ranges::lower_bound(terms, term.atom, {}, &Term::atom);
        if (place == terms.end() || place->atom != term.atom)
            terms.insert(place, {term.atom, factor * term.coefficient});
        else if (place->coefficient += factor * term.coefficient; place->coefficient == 0)
            terms.erase(place);
    }
    return intern(std::move(terms), (*this)[a].constant + factor * (*this)[b].constant);
}

Index IndexAlgebra::shift(Index x, int64_t amount) {
    return amount == 0 ? x : intern((*this)[x].terms, (*this)[x].constant + amount);
}

Index IndexAlgebra::multiplesOf(Index x, int64_t factor) {
    Index sum;
    for (const Digit& digit : (*this)[x].digits) {
        if (digit.coefficient % factor != 0)
            continue;
        const Index atom = m_atoms[digit.atom].self;
        sum = add(sum, digit.modulus != 0 ? add(digit.base, atom, -digit.modulus) : atom, digit.coefficient / factor);
    }
    return sum;
}

Index IndexAlgebra::floorDiv(Index x, int64_t divisor) {
    if (divisor == 1)
        return x;
    if (const auto known = m_divisions.find({x, divisor}); known != m_divisions.end())
        return known->second;
    return m_divisions[{x, divisor}] = divide(x, divisor);
}

Index IndexAlgebra::divide(Index x, int64_t divisor) {
    // x div c = k, where k·c ≤ x < (k + 1)·c
    if (const Range range = (*this)[x].range; staysInOneStep(range, divisor))
        return constant(floorOf(range.low, divisor));

    // (g·a + b) div (g·c) = (a + k) div c, where k·g ≤ b < (k + 1)·g
    std::set<int64_t, std::greater<>> factors;
    for (const Digit& digit : (*this)[x].digits)
        factors.insert(std::gcd(digit.coefficient, divisor));
    factors.erase(1);
    for (const int64_t factor : factors) {
        const Index multiples = multiplesOf(x, factor);
        if (const Range rest = (*this)[add(x, multiples, -factor)].range; staysInOneStep(rest, factor))
            return floorDiv(shift(multiples, floorOf(rest.low, factor)), divisor / factor);
    }

    // (c·a + b) div c = a + b div c, for digits, then terms, then the constant
    Index whole = multiplesOf(x, divisor);
    for (const Term& term : (*this)[add(x, whole, -divisor)].terms)
        if (term.coefficient % divisor == 0)
            whole = add(whole, m_atoms[term.atom].self, term.coefficient / divisor);
    whole = shift(whole, floorOf((*this)[add(x, whole, -divisor)].range.low, divisor));
    const Index numerator = add(x, whole, -divisor);
    const Form& form = (*this)[numerator];
    if (form.range.high < divisor)
        return whole;

    // (y div b) div c = y div (b·c)
    if (const Atom& first = m_atoms[form.terms.front().atom]; first.self == numerator && first.divisor != 0)
        return add(whole, floorDiv(first.numerator, first.divisor * divisor));

    const auto [entry, isNew] = m_quotientAtoms.try_emplace({numerator, divisor});
    if (isNew) {
        int depth = 0;
        for (const Term& term : form.terms)
            depth = std::max(depth, m_atoms[term.atom].depth);
        entry->second = addAtom({.numerator = numerator,
                                 .divisor = divisor,
                                 .range = {0, form.range.high / divisor},
                                 .dependence = form.dependence,
                                 .depth = depth + 1,
                                 .weight = form.weight});
    }
    return add(whole, entry->second);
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
        if (atom.divisor != 0)
            replaced[id] = floorDiv(rebuild(atom.numerator), atom.divisor);
        else
            replaced[id] = atom.self == variable ? replacement : atom.self;
    }
    return rebuild(x);
}

int64_t IndexAlgebra::commonFactor(Index x) const {
    int64_t factor = std::abs((*this)[x].constant);
    for (const Term& term : (*this)[x].terms)
        factor = std::gcd(factor, term.coefficient);
    return factor;
}

int64_t IndexAlgebra::evaluate(Index x, const std::map<Index, int64_t>& values) const {
    int64_t sum = (*this)[x].constant;
    for (const Term& term : (*this)[x].terms) {
        const Atom& atom = m_atoms[term.atom];
        if (atom.divisor != 0)
            sum += term.coefficient * floorOf(evaluate(atom.numerator, values), atom.divisor);
        else if (const auto value = values.find(atom.self); value != values.end())
            sum += term.coefficient * value->second;
    }
    return sum;
}

} // namespace fuselens
