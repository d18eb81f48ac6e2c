// Integer index expressions in one interned normal form: a constant plus multiples of atoms, an atom being a bounded
// variable or floordiv(index, divisor). A remainder is written x − c·(x div c), so reshape round trips cancel by plain
// addition. Equal forms have equal ids, and a quotient's numerator is never negative.
//
// Extents, coefficients, constants and divisors may be open sizes. A rule then applies only where it can be proved for
// every call, so an index is right at all sizes, and at worst less simple than it would be for one.
#pragma once

#include "engine/ir/size.h"

#include <compare>
#include <cstdint>
#include <deque>
#include <functional>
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

/// The same for every call, where a Range holds only for the hints.
struct Bounds {
    Size low;
    Size high;
};

/// A variable is given these bits, and every index that is built from it inherits them. The caller decides their
/// meaning.
using Dependence = unsigned;

struct Term {
    int atom = 0;
    Size coefficient;
};

/// A digit is a term whose remainder has been recovered: coefficient · (base mod modulus), where `atom` is base div
/// modulus. With a modulus of 0 it is coefficient · atom.
struct Digit {
    int atom = 0;
    Size coefficient;
    Index base;
    Size modulus;

    bool isRemainder() const { return modulus.hint() != 0; }
};

struct Atom {
    std::string name; ///< Only a variable has one.
    int tag = -1;     ///< The caller may number its variables.
    Index numerator;
    Size divisor; ///< It is 0 for a variable.
    Index self;
    Size largest; ///< The smallest value is 0.
    Dependence dependence = 0;
    int depth = 0;            ///< Quotients nest this deep in it.
    int64_t weight = 1;       ///< Its printed form names this many variables.
    uint64_t fingerprint = 0; ///< See Form.

    bool isQuotient() const { return divisor.hint() != 0; }
};

struct Form {
    std::vector<Term> terms; ///< They ascend by atom, and no coefficient is 0.
    Size constant;
    /// These spell the same value as mixed-radix digits, which give tight ranges and readable text.
    std::vector<Digit> digits;
    Size digitConstant;
    Bounds bounds;
    Range range; ///< These are the hints of `bounds`, for choices that are right either way.
    Dependence dependence = 0;
    int64_t weight = 0;
    bool isOpen = false; ///< An open size is among its coefficients, constants, divisors or extents.
    /// This is a hash of its structure. Unlike its id, it does not depend on which indices were made before it.
    uint64_t fingerprint = 0;
};

class IndexAlgebra {
public:
    IndexAlgebra();

    Index constant(Size value);
    /// A variable takes the values 0 to extent − 1. With an extent of 1 it is the constant 0.
    Index variable(const std::string& name, Size extent, Dependence dependence, int tag = -1);
    /// Returns a + factor · b.
    Index add(Index a, Index b, Size factor = 1);
    Index shift(Index x, Size amount);
    Index scale(Index x, Size factor) { return add({}, x, factor); }
    /// It rounds down. The divisor is positive.
    Index floorDiv(Index x, Size divisor);
    Index mod(Index x, Size modulus) { return add(x, floorDiv(x, modulus), -modulus); }
    Index substitute(Index x, Index variable, Index replacement);

    const Form& operator[](Index x) const { return m_forms[x.id]; }
    const Atom& atom(int id) const { return m_atoms[id]; }
    /// Whether 0 ≤ x < limit can be proved for every call.
    bool isAlwaysBelow(Index x, Size limit) const;
    bool isNeverNegative(Index x) const { return isProvablyAtMost(0, (*this)[x].bounds.low); }
    bool isAlwaysNegative(Index x) const { return isProvablyAtMost((*this)[x].bounds.high, -1); }
    /// Returns the largest number known to divide the constant and every coefficient, or 0 for the constant 0.
    int64_t commonFactor(Index x) const;
    /// Variables that are not listed count as 0. Open sizes take their hints, unless `valueOf` is given.
    int64_t evaluate(Index x, const std::map<Index, int64_t>& values,
                     const std::function<int64_t(Size)>& valueOf = {}) const;
    /// Returns the atoms in `x` in ascending order, including those inside quotients.
    std::vector<int> atomsOf(Index x) const;

private:
    using SizeKey = std::pair<int64_t, int>;

    Index intern(std::vector<Term> terms, Size constant);
    Index addAtom(Atom atom);
    Index divide(Index x, Size divisor);
    /// Takes the digits of `x` whose coefficients are multiples of `factor`, and divides them by it.
    Index multiplesOf(Index x, Size factor);

    std::deque<Form> m_forms;
    std::deque<Atom> m_atoms;
    std::map<std::vector<int64_t>, Index> m_interned; ///< The key lists the constant, and each atom and coefficient.
    std::map<std::tuple<std::string, SizeKey, Dependence>, Index> m_variables;
    std::map<std::pair<Index, SizeKey>, Index> m_quotientAtoms;
    std::map<std::pair<Index, SizeKey>, Index> m_divisions;
};

} // namespace fuselens
