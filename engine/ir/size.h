// A size, a stride or a count. It is a constant, or it is open: a formula of symbols whose values change from call to
// call. An open size also has a hint, which is its value in the call that is being planned.
//
// Code that knows nothing of symbols stays right. Arithmetic gives formulas. A comparison answers for the hints, and
// records that answer as a condition of the Plan unless it can be proved. Converting to an integer records the
// condition that the size equals its hint. So only `hint()` lets a number escape unchecked, and only choices that are
// right either way may use it. engine/ir/symbols.h holds the symbols and the conditions.
#pragma once

#include <fmt/format.h>

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace fuselens {

struct Formula;
class Size;

template <typename T>
concept SizeOrInteger = std::same_as<T, Size> || std::integral<T>;
template <typename A, typename B>
concept SizeOperands = SizeOrInteger<A> && SizeOrInteger<B> && !(std::integral<A> && std::integral<B>);

class Size {
public:
    constexpr Size() = default;
    template <std::integral T>
    constexpr Size(T value) : m_hint(static_cast<int64_t>(value)) {}
    constexpr Size(int64_t hint, const Formula* formula) : m_hint(hint), m_formula(formula) {}

    constexpr bool isOpen() const { return m_formula != nullptr; }
    constexpr int64_t hint() const { return m_hint; }
    const Formula* formula() const { return m_formula; }
    /// Equal formulas have equal keys. Ordering by key records nothing, and so suits a map.
    std::pair<int64_t, int> key() const { return {m_hint, m_formula != nullptr ? formulaNumber() : -1}; }
    /// Returns the hint, and records that each symbol in the formula must keep its own.
    int64_t fixed() const { return m_formula != nullptr ? fixSymbols() : m_hint; }
    operator int64_t() const { return fixed(); }

    // clang-format off
    template <typename A, typename B> requires SizeOperands<A, B>
    friend Size operator+(A a, B b) { return combine(a, b, 1); }
    template <typename A, typename B> requires SizeOperands<A, B>
    friend Size operator-(A a, B b) { return combine(a, b, -1); }
    template <typename A, typename B> requires SizeOperands<A, B>
    friend Size operator*(A a, B b) { return multiply(a, b); }
    /// It rounds towards zero, as for integers.
    template <typename A, typename B> requires SizeOperands<A, B>
    friend Size operator/(A a, B b) { return divide(a, b); }
    template <typename A, typename B> requires SizeOperands<A, B>
    friend Size operator%(A a, B b) { return combine(a, multiply(b, divide(a, b)), -1); }
    template <typename A, typename B> requires SizeOperands<A, B>
    friend bool operator==(A a, B b) { return equal(a, b); }
    template <typename A, typename B> requires SizeOperands<A, B>
    friend bool operator<=(A a, B b) { return atMost(a, b); }
    template <typename A, typename B> requires SizeOperands<A, B>
    friend bool operator>=(A a, B b) { return atMost(b, a); }
    template <typename A, typename B> requires SizeOperands<A, B>
    friend bool operator<(A a, B b) { return !atMost(b, a); }
    template <typename A, typename B> requires SizeOperands<A, B>
    friend bool operator>(A a, B b) { return !atMost(a, b); }
    // clang-format on
    Size operator-() const { return combine(0, *this, -1); }
    Size& operator+=(Size other) { return *this = combine(*this, other, 1); }
    Size& operator-=(Size other) { return *this = combine(*this, other, -1); }
    Size& operator*=(Size other) { return *this = multiply(*this, other); }
    Size& operator/=(Size other) { return *this = divide(*this, other); }

private:
    static Size combine(Size a, Size b, int sign) {
        return a.m_formula != nullptr || b.m_formula != nullptr ? combineOpen(a, b, sign)
                                                                : Size(a.m_hint + sign * b.m_hint, nullptr);
    }
    static Size multiply(Size a, Size b) {
        return a.m_formula != nullptr || b.m_formula != nullptr ? multiplyOpen(a, b)
                                                                : Size(a.m_hint * b.m_hint, nullptr);
    }
    static Size divide(Size a, Size b) {
        return a.m_formula != nullptr || b.m_formula != nullptr ? divideOpen(a, b) : Size(a.m_hint / b.m_hint, nullptr);
    }
    static bool equal(Size a, Size b) { return a.m_formula != b.m_formula ? equalOpen(a, b) : a.m_hint == b.m_hint; }
    static bool atMost(Size a, Size b) { return a.m_formula != b.m_formula ? atMostOpen(a, b) : a.m_hint <= b.m_hint; }

    static Size combineOpen(Size a, Size b, int sign);
    static Size multiplyOpen(Size a, Size b);
    static Size divideOpen(Size a, Size b);
    static bool equalOpen(Size a, Size b);
    static bool atMostOpen(Size a, Size b);
    int formulaNumber() const;
    int64_t fixSymbols() const;

    int64_t m_hint = 0;
    const Formula* m_formula = nullptr; ///< It belongs to the Symbols, which must outlive this.
};

/// It rounds down. The divisor is positive.
Size floorDiv(Size a, Size divisor);
/// Where the answer is yes, it is recorded as a known divisor of a symbol if it can be, which makes `a / divisor`
/// exact.
bool isMultipleOf(Size a, Size divisor);
/// Answers like `size <= limit`, but for a yes it may record a stricter condition that is simpler to read and to check.
bool fitsWithin(Size size, int64_t limit);

// These record nothing. They answer only what holds for every call that meets the conditions so far.

inline bool isSame(Size a, Size b) {
    return a.hint() == b.hint() && a.formula() == b.formula();
}
bool isProvablyAtMost(Size a, Size b);
/// Returns a / divisor if it always leaves no remainder.
std::optional<Size> exactQuotient(Size a, Size divisor);
/// Returns `floorDiv(a, divisor)` if that needs no division when it is evaluated, as in (8·n + 3) div 8.
std::optional<Size> plainQuotient(Size a, Size divisor);
/// Returns the largest number that is known to divide the size, or 0 for the constant 0.
int64_t knownFactor(Size size);
/// Returns a positive size that divides both. For constants it is their greatest common divisor.
Size commonDivisor(Size a, Size b);
/// Returns a number or a formula, as in "768 * input0.size(1) - 1".
std::string sizeText(Size size);

} // namespace fuselens

/// Printing a size as a number fixes it, like any other conversion.
template <>
struct fmt::formatter<fuselens::Size> : fmt::formatter<int64_t> {
    template <typename Context>
    auto format(const fuselens::Size& size, Context& context) const {
        return fmt::formatter<int64_t>::format(size.fixed(), context);
    }
};
