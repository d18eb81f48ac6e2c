// The symbols of one Plan's open sizes, and the conditions under which that Plan is right. Each symbol has a hint, a
// range and a known divisor. Planning narrows the range and raises the divisor as it asks questions about sizes.
#pragma once

#include "engine/ir/polynomial.h"
#include "engine/ir/size.h"

#include <span>

namespace fuselens {

/// An axis of one element broadcasts, and an empty one computes nothing, so either needs a Plan of its own.
constexpr int64_t smallestOpenSize = 2;

class Symbols;

struct Formula {
    Symbols* symbols = nullptr;
    int number = 0;
    Polynomial polynomial;
};

/// The values of the symbols in one call.
class SizeValues {
public:
    int64_t operator()(Size size) const { return size.isOpen() ? evaluate(size.formula()->polynomial) : size.hint(); }
    int64_t ofSymbol(int symbol) const { return m_factors[symbol]; }
    bool operator==(const SizeValues&) const = default;

private:
    friend class Symbols;

    int64_t evaluate(const Polynomial& polynomial) const;

    std::vector<int64_t> m_factors;
};

struct SizeCondition {
    enum class Test { NotNegative, Zero, NotZero, Multiple, NotMultiple };
    Test test = Test::NotNegative;
    Size value;
    Size divisor;       ///< Only the tests for a multiple have one.
    std::string reason; ///< It says what needs the condition, as in "the reshape at line 7".

    bool holds(const SizeValues& values) const;
    /// Returns text such as "input0.size(1) <= 256".
    std::string text() const;
};

/// Sizes point into this object, so it never moves.
class Symbols {
public:
    Symbols() = default;
    Symbols(const Symbols&) = delete;
    Symbols& operator=(const Symbols&) = delete;

    /// All symbols are added before any arithmetic is done on them. No hint is below `smallestOpenSize`.
    Size add(std::string name, int64_t hint);
    int count() const { return m_symbolCount; }
    const std::string& nameOf(int symbol) const { return m_factors[symbol].name; }
    int64_t hintOf(int symbol) const { return m_factors[symbol].hint; }
    /// Returns the symbol itself, or the formula or constant to which an equation has tied it.
    Size current(int symbol);

    /// The conditions that are recorded from now on carry this reason.
    void setReason(std::string reason) { m_reason = std::move(reason); }
    /// A Plan is better if it is made knowing that two sizes are equal, or that one is fixed. So if any equation has
    /// been solved since the last call, this forgets all other conditions and returns true. The caller then plans
    /// again, from the `current` sizes.
    bool restart();
    /// Ends planning, and returns the conditions, less those that others imply. Any later question that would need one
    /// more is an internal error.
    std::vector<SizeCondition> seal();
    const SizeValues& hints() const { return m_hints; }
    /// `symbols` holds a value for each. The memory of `values` is reused.
    void evaluate(std::span<const int64_t> symbols, SizeValues& values) const;

    // The rest implements the operations of Size.

    Size sizeOf(const Polynomial& polynomial);
    /// Returns a factor that stands for numerator div divisor. Neither is negative.
    Size quotient(Size numerator, Size divisor);
    bool provesNotNegative(const Polynomial& polynomial) const;
    /// Returns the numerator of a fraction that is known to divide the polynomial, and has its denominator.
    WideInteger knownMultiple(const Polynomial& polynomial) const;
    bool isWhole(const Polynomial& polynomial) const { return knownMultiple(polynomial) % polynomial.denominator == 0; }
    /// Returns a polynomial that is never smaller, and has as few terms and quotients as it can.
    Polynomial simpleUpperBound(const Polynomial& polynomial) const;
    std::string text(const Polynomial& polynomial) const;

    // Each of these must hold for the hints.
    void requireNotNegative(const Polynomial& polynomial);
    void requireZero(const Polynomial& polynomial);
    void requireNotZero(const Polynomial& polynomial);
    void requireHints(const Polynomial& polynomial);
    /// Raises the known divisors of symbols until the polynomial is whole. It returns false if that cannot be done.
    bool makeWhole(const Polynomial& polynomial);
    void record(SizeCondition::Test test, Size value, Size divisor = 0);

    /// Asks whether the size is a multiple of `width` by asking that of one symbol in each term, unless one of them has
    /// been asked about before. So each symbol falls into one of two classes, however many sizes it appears in.
    void classifyAlignment(Size size, int64_t width);

private:
    /// A factor is a symbol, or else a quotient of two sizes.
    struct Factor {
        std::string name;
        int64_t hint = 0;
        Size numerator;
        Size divisor;
        std::optional<Polynomial> solution;
    };
    /// What the conditions say of one symbol.
    struct Knowledge {
        int64_t low = smallestOpenSize;
        int64_t high = 0;
        int64_t divisor = 1;
        bool isClassified = false;
        std::string lowReason;
        std::string highReason;
        std::string divisorReason;
    };
    struct Interval {
        WideInteger low = 0;
        WideInteger high = 0;
    };

    bool isSymbol(int factor) const { return factor < m_symbolCount; }
    Interval boundsOf(int factor) const;
    Interval boundsOf(const Polynomial& polynomial) const;
    bool followsFromRanges(const Polynomial& notNegative) const;
    static Knowledge nothingKnown();
    Polynomial withSolutions(const Polynomial& polynomial) const;
    bool solve(const Polynomial& equation);
    void tie(int symbol, const Polynomial& solution);
    void requirePlanning() const;

    std::vector<Factor> m_factors; ///< The symbols come first.
    std::vector<Knowledge> m_known;
    int m_symbolCount = 0;
    SizeValues m_hints;
    std::map<Polynomial, Formula> m_formulas;
    std::map<std::pair<std::pair<int64_t, int>, std::pair<int64_t, int>>, int> m_quotients;
    std::vector<SizeCondition> m_equations; ///< Each ties one symbol, and outlasts a restart.
    std::vector<SizeCondition> m_conditions;
    size_t m_equationsAtStart = 0;
    std::string m_reason;
    bool m_isSealed = false;
};

/// The polynomial of any size, open or not.
Polynomial polynomialOf(Size size);

} // namespace fuselens
