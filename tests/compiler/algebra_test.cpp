#include "engine/index/coordinates.h"
#include "engine/index/text.h"

#include <gtest/gtest.h>

#include <functional>
#include <random>

namespace fuselens {
namespace {

class Algebra : public testing::Test {
protected:
    std::string text(Index index) const { return indexText(algebra, index); }
    Index div(Index index, int64_t divisor) { return algebra.floorDiv(index, divisor); }
    Index mod(Index index, int64_t modulus) { return algebra.mod(index, modulus); }

    IndexAlgebra algebra;
    Index x = algebra.variable("x", 840, 1);
    Index lane = algebra.variable("lane", 8, 2);
    Index vector = algebra.add(lane, x, 8);
};

TEST_F(Algebra, Simplifies) {
    EXPECT_EQ(text(algebra.add(mod(x, 12), div(x, 12), 12)), "x");
    EXPECT_EQ(text(div(div(x, 5), 7)), "x / 35");
    EXPECT_EQ(text(mod(mod(x, 12), 4)), "x % 4");
    EXPECT_EQ(text(div(mod(x, 12), 4)), "x / 4 % 3");
    EXPECT_EQ(text(div(x, 840)), "0");
    EXPECT_EQ(text(div(vector, 64)), "x / 8");
    EXPECT_EQ(text(mod(vector, 64)), "x % 8 * 8 + lane");
    EXPECT_EQ(text(div(algebra.shift(x, -20), 10)), "x / 10 - 2");
    EXPECT_EQ(text(div(algebra.shift(x, -3), 10)), "(x + 7) / 10 - 1");
    EXPECT_EQ(conditionText(algebra, algebra.shift(x, -3)), "x >= 3");
    EXPECT_EQ(conditionText(algebra, algebra.add(algebra.constant(63), mod(x, 128), -1)), "x % 128 <= 63");
}

TEST_F(Algebra, ReshapeRoundTripsCancel) {
    const Shape first{4, 6, 35};
    const Shape second{10, 7, 12};
    const Coordinates there = reshaped(algebra, {x}, {840}, first);
    EXPECT_EQ(reshaped(algebra, reshaped(algebra, there, first, second), second, first), there);
    EXPECT_EQ(offsetOf(algebra, there, denseStrides(first)), x);
}

using Function = std::function<int64_t(int64_t, int64_t)>;

int64_t floorOf(int64_t value, int64_t divisor) {
    return (value - ((value % divisor) + divisor) % divisor) / divisor;
}

TEST(AlgebraProperty, AgreesWithBruteForce) {
    for (uint64_t seed = 0; seed < 400; ++seed) {
        std::mt19937_64 random(seed);
        const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
        const int64_t rows = 2 + below(11);
        const int64_t columns = 2 + below(23);
        IndexAlgebra algebra;
        const Index a = algebra.variable("a", rows, 1);
        const Index b = algebra.variable("b", columns, 2);
        std::vector<std::pair<Index, Function>> pool{{a, [](int64_t i, int64_t) { return i; }},
                                                     {b, [](int64_t, int64_t j) { return j; }}};
        for (int step = 0; step < 9; ++step) {
            const auto [x, f] = pool[pool.size() - 1 - below(2)];
            const auto [y, g] = pool[below(std::ssize(pool))];
            const int64_t n = below(3) == 0 ? columns : 1 + below(12);
            const int64_t k = below(4) == 0 ? -n : n;
            switch (below(5)) {
            case 0:
                pool.emplace_back(algebra.add(x, y, k),
                                  [f = f, g = g, k](int64_t i, int64_t j) { return f(i, j) + k * g(i, j); });
                break;
            case 1:
                pool.emplace_back(algebra.shift(x, k), [f = f, k](int64_t i, int64_t j) { return f(i, j) + k; });
                break;
            case 2:
                pool.emplace_back(algebra.floorDiv(x, n),
                                  [f = f, n](int64_t i, int64_t j) { return floorOf(f(i, j), n); });
                break;
            case 3:
                pool.emplace_back(algebra.mod(x, n),
                                  [f = f, n](int64_t i, int64_t j) { return f(i, j) - n * floorOf(f(i, j), n); });
                break;
            default:
                pool.emplace_back(algebra.substitute(x, b, algebra.mod(algebra.add(b, a, n), columns)),
                                  [f = f, n, columns](int64_t i, int64_t j) { return f(i, (j + n * i) % columns); });
            }
            const auto& [index, function] = pool.back();
            const Range range = algebra[index].range;
            for (int64_t i = 0; i < rows * columns; ++i) {
                const int64_t expected = function(i / columns, i % columns);
                const std::map<Index, int64_t> point{{a, i / columns}, {b, i % columns}};
                ASSERT_EQ(algebra.evaluate(index, point), expected)
                    << "seed " << seed << ": " << indexText(algebra, index);
                ASSERT_TRUE(range.low <= expected && expected <= range.high) << "seed " << seed;
                for (const int atom : algebra.atomsOf(index))
                    ASSERT_GE(algebra.evaluate(algebra.atom(atom).numerator, point), 0) << "seed " << seed;
            }
        }
    }
}

} // namespace
} // namespace fuselens
