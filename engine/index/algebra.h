// Integer index expressions in one interned normal form: a constant plus multiples of atoms, an atom being a bounded
// variable or floordiv(index, constant). A remainder is written x − c·(x div c), so reshape round trips cancel by plain
// addition. Equal forms have equal ids, and a quotient's numerator is never negative.
#pragma once

#include <compare>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace fuselens {

/// An Index names a form of one IndexAlgebra. The default is the constant 0.
struct Index {
    int id = 0;
    auto operator<=>(const Index&) const = default;
};

/// Both ends are included.
struct Range {
    int64_t low = 0;
    int64_t high = 0;
};

/// A variable is given these bits, and every index that is built from it inherits them. The caller decides their
/// meaning.
using Dependence = unsigned;

struct Term {
    int atom = 0;
    int64_t coefficient = 0;
    auto operator<=>(const Term&) const = default;
};

/// A digit is a term whose remainder has been recovered: coefficient · (base mod modulus), where `atom` is base div
/// modulus. With a modulus of 0 it is coefficient · atom.
struct Digit {
    int atom = 0;
    int64_t coefficient = 0;
    Index base;
    int64_t modulus = 0;
};

struct Atom {
    std::string name; ///< Only a variable has one.
    int tag = -1;     ///< The caller may number its variables.
    Index numerator;
    int64_t divisor = 0; ///< It is 0 for a variable.
    Index self;
    Range range;
    Dependence dependence = 0;
    int depth = 0;            ///< Quotients nest this deep in it.
    int64_t weight = 1;       ///< Its printed form names this many variables.
    uint64_t fingerprint = 0; ///< See Form.
};

struct Form {
    std::vector<Term> terms; ///< They ascend by atom, and no coefficient is 0.
    int64_t constant = 0;
    /// These spell the same value as mixed-radix digits, which give tight ranges and readable text.
    std::vector<Digit> digits;
    int64_t digitConstant = 0;
    Range range;
    Dependence dependence = 0;
    int64_t weight = 0;
    /// This is a hash of its structure. Unlike its id, it does not depend on which indices were made before it.
    uint64_t fingerprint = 0;
};

class IndexAlgebra {
public:
    IndexAlgebra();

    Index constant(int64_t value);
    /// A variable takes the values 0 to extent − 1. With an extent of 1 it is the constant 0.
    Index variable(const std::string& name, int64_t extent, Dependence dependence, int tag = -1);
    /// Returns a + factor · b.
    Index add(Index a, Index b, int64_t factor = 1);
    Index shift(Index x, int64_t amount);
    Index scale(Index x, int64_t factor) { return add({}, x, factor); }
    /// It rounds down. The divisor is positive.
    Index floorDiv(Index x, int64_t divisor);
    Index mod(Index x, int64_t modulus) { return add(x, floorDiv(x, modulus), -modulus); }
    Index substitute(Index x, Index variable, Index replacement);

    const Form& operator[](Index x) const { return m_forms[x.id]; }
    const Atom& atom(int id) const { return m_atoms[id]; }
    /// Returns the largest number that divides the constant and every coefficient, or 0 for the constant 0.
    int64_t commonFactor(Index x) const;
    /// Variables that are not listed count as 0.
    int64_t evaluate(Index x, const std::map<Index, int64_t>& values) const;
    /// Returns the atoms in `x` in ascending order, including those inside quotients.
    std::vector<int> atomsOf(Index x) const;

private:
    Index intern(std::vector<Term> terms, int64_t constant);
    Index addAtom(Atom atom);
    Index divide(Index x, int64_t divisor);
    /// Takes the digits of `x` whose coefficients are multiples of `factor`, and divides them by it.
    Index multiplesOf(Index x, int64_t factor);

    std::deque<Form> m_forms;
    std::deque<Atom> m_atoms;
    std::map<std::pair<std::vector<Term>, int64_t>, Index> m_interned;
    std::map<std::tuple<std::string, int64_t, Dependence>, Index> m_variables;
    std::map<std::pair<Index, int64_t>, Index> m_quotientAtoms;
    std::map<std::pair<Index, int64_t>, Index> m_divisions;
};

} // namespace fuselens
