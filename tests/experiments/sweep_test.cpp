#include "app/experiments/sweep.h"

#include "engine/platform/error.h"

#include <gtest/gtest.h>

namespace fuselens {
namespace {

TEST(Sweep, TheExponentIsThatOfTheLargestPoints) {
    std::vector<std::pair<double, double>> linear;
    std::vector<std::pair<double, double>> quadratic;
    for (const double x : {10, 30, 100, 300, 1000, 3000}) {
        linear.emplace_back(x, 5 + 2 * x);
        quadratic.emplace_back(x, 500 + x * x / 10);
    }
    EXPECT_NEAR(*growthExponent(linear), 1, 0.01);
    EXPECT_NEAR(*growthExponent(quadratic), 2, 0.03);
    EXPECT_FALSE(growthExponent({}));
    EXPECT_FALSE(growthExponent({{4, 1}, {4, 2}, {0, 3}, {2, 0}}));
}

TEST(Sweep, NoiseGetsNoExponent) {
    EXPECT_FALSE(growthExponent({{1000, 50}, {1010, 49}, {1020, 52}, {1030, 58}})) << "the range is too narrow";
    EXPECT_FALSE(growthExponent({{1, 5}, {2, 5}, {4, 5}, {8, 5}, {16, 40}, {32, 6}})) << "the points scatter";
    // The larger half alone would give an exponent of 1.9.
    EXPECT_NEAR(*growthExponent({{100, 100}, {120, 120}, {140, 140}, {160, 150}, {180, 180}, {200, 228}}), 1.1, 0.05);
}

TEST(Sweep, ValuesAreListsAndRanges) {
    using Values = std::vector<std::string>;
    EXPECT_EQ(variationFrom("n=3,10..50").values, (Values{"3", "10", "20", "40", "50"}));
    EXPECT_EQ(variationFrom("T0[1]=4..12+4").values, (Values{"4", "8", "12"}));
    EXPECT_LE(variationFrom("n=1..1000000000").values.size(), 11);
    for (const char* bad :
         {"n", "=1", "n=", "n=1,,2", "n=9..3", "n=0..4", "n=1..", "n=1..9+0", "n=1..99999+1", "n=1+2..9"})
        EXPECT_THROW(variationFrom(bad), Error) << bad;
}

} // namespace
} // namespace fuselens
