#include "engine/ir/ops.h"

#include "engine/ir/rounding.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>

namespace fuselens {
namespace {

TEST(ReferenceFunction, DefinesIntegerEdgeCases) {
    const auto result = [](Op op, int64_t a, int64_t b) {
        return integerOf(evaluate(op, DType::Int32, std::array<Scalar, 2>{a, b}));
    };
    EXPECT_EQ(result(Op::Div, -7, 2), -3);
    EXPECT_EQ(result(Op::Div, 7, 0), 0);
    EXPECT_EQ(result(Op::Div, INT32_MIN, -1), INT32_MIN);
    EXPECT_EQ(result(Op::Fmod, -7, 2), -1);
    EXPECT_EQ(result(Op::Remainder, -7, 2), 1);
    EXPECT_EQ(result(Op::Pow, -1, -3), -1);
    EXPECT_EQ(result(Op::Pow, 2, -1), 0);
    EXPECT_EQ(result(Op::RightShift, -8, 40), -1);
    EXPECT_EQ(result(Op::LogicalRightShift, -8, 28), 15);
    EXPECT_EQ(result(Op::Gcd, -12, 18), 6);
}

TEST(ReferenceFunction, InvertsTheErrorFunctions) {
    const auto result = [](Op op, double x) { return realOf(evaluate(op, DType::Double, std::array<Scalar, 1>{x})); };
    for (const double x : {1e-200, 1e-9, 0.3, -0.6, 1.5})
        EXPECT_NEAR(result(Op::Erfinv, std::erf(x)) / x, 1, 1e-14) << x;
    for (const double x : {-1.0, 0.3, 0.5, 3.0, 25.0})
        EXPECT_NEAR(result(Op::Erfcinv, std::erfc(x)) / x, 1, 1e-14) << x;
    EXPECT_EQ(result(Op::Erfinv, -1), -HUGE_VAL);
    EXPECT_TRUE(std::isnan(result(Op::Erfinv, 1.5)));
}

} // namespace
} // namespace fuselens
