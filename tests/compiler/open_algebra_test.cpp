// Open sizes, and the index algebra on them, are compared with plain integers at values other than the hints.
#include "engine/index/coordinates.h"
#include "engine/index/text.h"
#include "engine/ir/symbols.h"
#include "engine/platform/error.h"

#include <gmock/gmock.h>

#include <random>

namespace fuselens {
namespace {

using testing::ElementsAre;

class OpenAlgebra : public testing::Test {
protected:
    std::vector<std::string> conditions() {
        std::vector<std::string> texts;
        for (const SizeCondition& condition : symbols.seal())
            if (condition.text() != "b >= 2" && condition.text() != "n >= 2")
                texts.push_back(condition.text());
        return texts;
    }

    Symbols symbols;
    Size b = symbols.add("b", 6);
    Size n = symbols.add("n", 40);
    IndexAlgebra algebra;
};

TEST_F(OpenAlgebra, ProvesWhatHoldsForEverySizeWithoutACondition) {
    EXPECT_TRUE(b * n > n && n != 1 && (n + 1) * b - b == n * b && 2 * n != 7);
    EXPECT_EQ(sizeText(b * n * 768 / (64 * n)), "12 * b");
    EXPECT_EQ(sizeText(ceilDiv(8 * n + 3, 8)), "n + 1");
    EXPECT_THAT(conditions(), ElementsAre());
}

TEST_F(OpenAlgebra, RecordsEveryOtherAnswer) {
    EXPECT_TRUE(3 * n < 200 && isMultipleOf(n, 8) && b != n && b * n <= 1000 && b * n <= 2000);
    EXPECT_EQ(sizeText(n / 8), "n / 8");
    EXPECT_THAT(conditions(), ElementsAre("n <= 66", "n is a multiple of 8", "b != n", "b * n <= 1000"));
    EXPECT_THROW(static_cast<void>(n < 50), Error);
}

TEST_F(OpenAlgebra, ReadingAShapeAsIntegersFixesWhatIsRead) {
    const Shape shape{b, n};
    EXPECT_EQ(shape[1], 40);
    EXPECT_TRUE(symbols.restart());
    EXPECT_TRUE(symbols.current(0).isOpen());
    EXPECT_FALSE(symbols.current(1).isOpen());
    EXPECT_THAT(conditions(), ElementsAre("n == 40"));
}

TEST_F(OpenAlgebra, SolvesAnEquationForOneSymbol) {
    const Size rows = symbols.add("rows", 240);
    EXPECT_TRUE(rows * 768 == b * n * 768);
    EXPECT_EQ(sizeText(symbols.current(2)), "b * n");
}

TEST_F(OpenAlgebra, ReshapesCancelAndVectorsSeparate) {
    const Index x = algebra.variable("x", b * (n + 1) * 12, 1);
    const Shape first{b, n + 1, 12};
    const Shape second{3 * (n + 1), 4 * b};
    const Coordinates there = reshaped(algebra, {x}, {symbolicCount(first)}, first);
    EXPECT_EQ(reshaped(algebra, reshaped(algebra, there, first, second), second, first), there);
    EXPECT_EQ(offsetOf(algebra, there, denseStrides(first)), x);

    ASSERT_TRUE(isMultipleOf(n, 8));
    const Index column = algebra.add(algebra.variable("lane", 8, 2), algebra.variable("vector", b * n / 8, 1), 8);
    EXPECT_EQ(indexText(algebra, algebra.mod(column, n)), "vector % (n / 8) * 8 + lane");
}

/// One call's symbols, and then the two variables.
using Point = std::array<int64_t, 4>;
using AtPoint = std::function<int64_t(const Point&)>;

int64_t flooredQuotient(int64_t value, int64_t divisor) {
    return (value - ((value % divisor) + divisor) % divisor) / divisor;
}

TEST(OpenAlgebraProperty, AgreesWithIntegersWhereverTheConditionsHold) {
    int otherCalls = 0;
    constexpr int seeds = 150;
    for (uint64_t seed = 0; seed < seeds; ++seed) {
        std::mt19937_64 random(seed);
        const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
        Symbols symbols;
        const Size m = symbols.add("m", 2 + below(7));
        const Size n = symbols.add("n", 2 + below(11));
        if (below(2) == 0)
            isMultipleOf(n, 4);
        const std::vector<std::pair<Size, AtPoint>> sizes = {
            {m, [](const Point& p) { return p[0]; }},
            {n, [](const Point& p) { return p[1]; }},
            {n + 1, [](const Point& p) { return p[1] + 1; }},
            {m * n, [](const Point& p) { return p[0] * p[1]; }},
            {2 * n, [](const Point& p) { return 2 * p[1]; }},
            {ceilDiv(n, 4), [](const Point& p) { return (p[1] + 3) / 4; }},
            {m + n, [](const Point& p) { return p[0] + p[1]; }},
            {2, [](const Point&) { return 2; }},
            {3, [](const Point&) { return 3; }},
            {4, [](const Point&) { return 4; }}};
        IndexAlgebra algebra;
        const Index a = algebra.variable("a", m, 1);
        const Index c = algebra.variable("c", n, 2);
        std::vector<std::pair<Index, AtPoint>> pool{{a, [](const Point& p) { return p[2]; }},
                                                    {c, [](const Point& p) { return p[3]; }}};
        for (int step = 0; step < 6; ++step) {
            const auto [x, f] = pool[pool.size() - 1 - below(2)];
            const auto [y, g] = pool[below(std::ssize(pool))];
            const auto& [size, s] = sizes[below(std::ssize(sizes))];
            const int sign = below(4) == 0 ? -1 : 1;
            switch (below(5)) {
            case 0:
                pool.emplace_back(algebra.add(x, y, size * sign),
                                  [f = f, g = g, s = s, sign](const Point& p) { return f(p) + sign * s(p) * g(p); });
                break;
            case 1:
                pool.emplace_back(algebra.shift(x, size * sign),
                                  [f = f, s = s, sign](const Point& p) { return f(p) + sign * s(p); });
                break;
            case 2:
                pool.emplace_back(algebra.floorDiv(x, size),
                                  [f = f, s = s](const Point& p) { return flooredQuotient(f(p), s(p)); });
                break;
            case 3:
                pool.emplace_back(algebra.mod(x, size),
                                  [f = f, s = s](const Point& p) { return f(p) - s(p) * flooredQuotient(f(p), s(p)); });
                break;
            default:
                pool.emplace_back(
                    algebra.substitute(x, c, algebra.mod(algebra.add(c, a, size), n)),
                    [f = f, s = s](const Point& p) { return f({p[0], p[1], p[2], (p[3] + s(p) * p[2]) % p[1]}); });
            }
        }

        const std::vector<SizeCondition> conditions = symbols.seal();
        for (int call = 0; call < 8; ++call) {
            const std::array given{call == 0 ? m.hint() : 2 + below(9), call == 0 ? n.hint() : 2 + below(15)};
            SizeValues values;
            symbols.evaluate(given, values);
            if (!std::ranges::all_of(conditions, [&](const SizeCondition& each) { return each.holds(values); })) {
                ASSERT_NE(call, 0) << "seed " << seed;
                continue;
            }
            otherCalls += call > 0 ? 1 : 0;
            for (int trial = 0; trial < 6; ++trial) {
                // The corners are where a bound is most likely to be wrong.
                const auto pick = [&](int64_t extent, int end) {
                    return trial < 4 ? end * (extent - 1) : below(extent);
                };
                const Point point{given[0], given[1], pick(given[0], trial % 2), pick(given[1], trial / 2)};
                const auto evaluate = [&](Index index) {
                    return algebra.evaluate(index, {{a, point[2]}, {c, point[3]}}, std::cref(values));
                };
                for (const auto& [index, function] : pool) {
                    const int64_t expected = function(point);
                    ASSERT_EQ(evaluate(index), expected) << "seed " << seed;
                    const Bounds bounds = algebra[index].bounds;
                    ASSERT_TRUE(values(bounds.low) <= expected && expected <= values(bounds.high)) << "seed " << seed;
                    for (const int atom : algebra.atomsOf(index))
                        ASSERT_GE(evaluate(algebra.atom(atom).numerator), 0) << "seed " << seed;
                }
            }
        }
    }
    EXPECT_GT(otherCalls, 3 * seeds);
}

} // namespace
} // namespace fuselens
