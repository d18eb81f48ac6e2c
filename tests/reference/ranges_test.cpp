// The rule of each elementwise op must hold the op's result for every choice of operands within their ranges.
#include "engine/reference/jobs.h"

#include <gtest/gtest.h>

#include <random>

namespace fuselens::portable {
namespace {

class Ranges : public testing::Test {
protected:
    template <class T>
    T oneOf(std::initializer_list<T> choices) {
        return choices.begin()[m_generator() % choices.size()];
    }

    double number() {
        const double fraction = std::uniform_real_distribution<double>(-1, 1)(m_generator);
        return float(oneOf({0.0, 1.0, -1.0, 2.0, fraction, fraction, 4 * fraction, std::round(9 * fraction),
                            100 * fraction, 3e38 * fraction, 1e-40 * fraction, infinite(), -infinite(), notANumber()}));
    }

    Real real() {
        const double low = number();
        const double high = float(oneOf({low, low, low + 1e-3, low + 0.7, low + 5, number()}));
        return low <= high ? Real{within(Real{low, low, high}), low, high} : exactly(low);
    }

    double within(Real x) {
        const double share = std::uniform_real_distribution<double>(0, 1)(m_generator);
        const double inner = float(x.low + share * (x.high - x.low));
        const double chosen = oneOf({x.low, x.high, inner, inner, std::round(inner), 0.0});
        return holds(x, chosen) ? chosen : x.low;
    }

    Whole whole() {
        const long long low = oneOf({0LL, 1LL, -1LL, -7LL, 30LL, 0x7ffffff0LL, -0x80000000LL});
        const long long high = low + oneOf({0, 1, 9});
        return {within(Whole{low, low, high}), low, high};
    }

    long long within(Whole x) { return x.low + m_generator() % (x.high - x.low + 1); }

    /// Every op that has a rule for the type.
    static std::vector<Op> opsOn(DType type) {
        std::vector<Op> ops = scriptOps();
        std::erase_if(ops, [&](Op op) { return op == Op::Where || !accepts(op, type); });
        return ops;
    }

private:
    std::mt19937 m_generator{1};
};

TEST_F(Ranges, HoldEveryFloatResult) {
    for (const Op op : opsOn(DType::Float)) {
        const bool isUnary = infoOf(op).arity == 1;
        const Operation operation = {.op = op, .type = DType::Float, .isUnary = isUnary};
        for (int round = 0; round < 3000; ++round) {
            const Real a = real(), b = isUnary ? a : real();
            const double x = within(a), y = isUnary ? x : within(b);
            Real range;
            double result = 0;
            if (infoOf(op).rule == TypeRule::Predicate) {
                cast(truthOf(operation, a, b), DType::Float, range);
                result = predicateResult(op, x, y);
            } else {
                range = settle({Arithmetic::Bounded, DType::Float}, rangeOf(operation, a, b), 0);
                result = float(realResult(op, DType::Float, x, y));
            }
            if (admits(range, result))
                continue;
            ADD_FAILURE() << infoOf(op).name << "(" << x << " in " << a.low << ".." << a.high << ", " << y << " in "
                          << b.low << ".." << b.high << ") is " << result << ", not in " << range.low << ".."
                          << range.high;
            break;
        }
    }
}

TEST_F(Ranges, HoldEveryIntegerResult) {
    for (const Op op : opsOn(DType::Int32)) {
        const Operation operation = {op, DType::Int32};
        const bool isUnary = infoOf(op).arity == 1, isPredicate = infoOf(op).rule == TypeRule::Predicate;
        for (int round = 0; round < 500; ++round) {
            const Whole a = whole(), b = isUnary ? a : whole();
            const long long x = within(a), y = isUnary ? x : within(b);
            const Whole range = isPredicate ? truthOf(operation, a, b) : rangeOf(operation, a, b);
            const long long result = isPredicate ? predicateResult(op, x, y) : int(wholeResult(op, DType::Int32, x, y));
            ASSERT_TRUE(range.low <= result && result <= range.high) << infoOf(op).name << "(" << x << ", " << y << ")";
        }
    }
}

TEST_F(Ranges, HoldEveryCast) {
    for (int type = 0; type <= int(DType::Double); ++type) {
        for (int round = 0; round < 2000; ++round) {
            const Real from = real();
            const double x = within(from);
            if (isWhole(DType(type))) {
                Whole range;
                cast(from, DType(type), range);
                const long long result = realToWhole(DType(type), x);
                ASSERT_TRUE(range.low <= result && result <= range.high) << x << " to " << nameOf(DType(type));
            } else {
                ASSERT_TRUE(admits(rounded(DType(type), from), roundReal(DType(type), x)))
                    << x << " in " << from.low << ".." << from.high << " to " << nameOf(DType(type));
            }
        }
    }
}

TEST_F(Ranges, AreNarrowForExactOperands) {
    for (const Op op : opsOn(DType::Float)) {
        if (infoOf(op).rule == TypeRule::Predicate)
            continue;
        const Real a = exactly(op == Op::Acosh ? 1.5 : 0.375);
        const Real range = rangeOf({op, DType::Float}, a, infoOf(op).arity == 1 ? a : exactly(0.25));
        EXPECT_LE(range.high - range.low, 2e-5 * std::abs(range.value)) << infoOf(op).name;
    }
}

} // namespace
} // namespace fuselens::portable
