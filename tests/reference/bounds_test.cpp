// Honest float arithmetic must lie within the reference's bounds, and faulty arithmetic outside them.
#include "engine/ir/rounding.h"
#include "tests/reference/claims.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

namespace fuselens {
namespace {

using testing::HasSubstr;

float roundedTo(DType type, double x) {
    return static_cast<float>(realOf(convert(x, type)));
}

/// Term i goes to accumulator i mod `lanes`, and the accumulators are added in a tree.
float sumInLanes(std::span<const float> terms, size_t lanes, DType accumulator = DType::Float) {
    Floats sums(lanes);
    for (size_t i = 0; i < terms.size(); ++i) {
        float& sum = sums[i % lanes];
        sum = accumulator == DType::Float ? sum + terms[i] : roundedTo(accumulator, sum + terms[i]);
    }
    for (size_t half = lanes / 2; half > 0; half /= 2)
        for (size_t i = 0; i < half; ++i)
            sums[i] += sums[i + half];
    return sums[0];
}

OutputCheck judgeSum(const Floats& terms, float claimed) {
    Graph graph;
    const NodeId sum = graph.reduce(Reduction::Sum, graph.input(DType::Float, {std::ssize(terms)}), {0});
    return judgeClaim(graph, {argumentFor(terms)}, sum, Floats{claimed});
}

std::map<std::string, Floats> awkwardTerms(size_t count, unsigned seed) {
    std::map<std::string, Floats> kinds = {{"signed", uniformFloats(count, -9, 9, seed)},
                                           {"positive", uniformFloats(count, 0, 1, seed)},
                                           {"constant", Floats(count, 0.1F * static_cast<float>(seed))}};
    for (const char* name : {"sorted", "alternating", "exponential", "masked"})
        kinds[name] = kinds["signed"];
    std::ranges::sort(kinds["sorted"]);
    for (size_t i = 0; i < count; ++i) {
        kinds["alternating"][i] = kinds["positive"][i] * (i % 2 ? 1.0F : -1.0F);
        kinds["exponential"][i] = std::exp(roundedTo(DType::BFloat16, kinds["signed"][i]) - 9);
        kinds["masked"][i] = kinds["positive"][i] < 0.9 ? 1 / 0.9F : 0;
    }
    return kinds;
}

TEST(Bounds, AdmitSumsInAnyOrder) {
    for (const size_t count : {2, 7, 100, 768, 4096, 16384})
        for (unsigned seed = 1; seed <= 4; ++seed)
            for (const auto& [kind, terms] : awkwardTerms(count, seed))
                for (const size_t lanes : {1, 4, 32, 256})
                    EXPECT_LT(judgeSum(terms, sumInLanes(terms, lanes)).verdict, Verdict::Wrong)
                        << count << " " << kind << " terms in " << lanes << " lanes, seed " << seed;
}

TEST(Bounds, AdmitLongSums) {
    for (const auto& [kind, terms] : awkwardTerms(400'000, 1))
        for (const size_t lanes : {32, 1024})
            EXPECT_LT(judgeSum(terms, sumInLanes(terms, lanes)).verdict, Verdict::Wrong) << kind << " in " << lanes;
    for (const Floats& terms : {uniformFloats(400'000, -9, 9), uniformFloats(400'000, 0, 1)})
        EXPECT_LT(judgeSum(terms, sumInLanes(terms, 1)).verdict, Verdict::Wrong);
}

TEST(Bounds, CatchADroppedTerm) {
    const auto verdictWithoutLast = [](Floats terms, float last) {
        const float claimed = sumInLanes(terms, 256);
        terms.push_back(last);
        return judgeSum(terms, claimed).verdict;
    };
    EXPECT_EQ(verdictWithoutLast(uniformFloats(100, -9, 9), 0.001F), Verdict::Wrong);
    EXPECT_EQ(verdictWithoutLast(uniformFloats(1'000'000, -9, 9), 4.5F), Verdict::Wrong);
    EXPECT_EQ(verdictWithoutLast(uniformFloats(30'000, 0, 1), 0.5F), Verdict::Wrong);
    EXPECT_EQ(verdictWithoutLast(Floats(1'000'000, 1), 1), Verdict::Wrong);
}

TEST(Bounds, CatchAHalfPrecisionAccumulator) {
    for (const size_t count : {64, 4096, 400'000}) {
        const Floats terms = uniformFloats(count, -9, 9);
        EXPECT_EQ(judgeSum(terms, sumInLanes(terms, 32, DType::Half)).verdict, Verdict::Wrong) << count;
    }
}

TEST(Bounds, AdmitAnOnlineSoftmax) {
    constexpr int64_t count = 20'000;
    Graph graph;
    const NodeId x = graph.input(DType::Float, {count});
    const NodeId powers =
        graph.elementwise(Op::Exp, {graph.elementwise(Op::Sub, {x, graph.reduce(Reduction::Max, x, {0})})});
    const NodeId softmax = graph.elementwise(Op::Div, {powers, graph.reduce(Reduction::Sum, powers, {0})});

    const auto fastExp = [](float power) { return std::exp2(power * 1.44269504F); };
    Floats values = uniformFloats(count, -40, 40);
    for (const bool isRising : {false, true}) {
        if (isRising)
            std::ranges::sort(values);
        float peak = values[0], sum = 0;
        for (const float value : values) {
            const float higher = std::max(peak, value);
            sum = sum * fastExp(peak - higher) + fastExp(value - higher);
            peak = higher;
        }
        Floats results;
        for (const float value : values)
            results.push_back(fastExp(value - peak) * (1 / sum));
        EXPECT_EQ(judgeClaim(graph, {argumentFor(values)}, softmax, results).verdict, Verdict::Rounding);
        std::swap(results[100], results[101]);
        EXPECT_THAT(judgeClaim(graph, {argumentFor(values)}, softmax, results).detail, HasSubstr("element [100] is"));
    }
}

TEST(Bounds, AdmitOnePassVariancesButNotTheTextbookOne) {
    constexpr int64_t count = 768;
    Graph graph;
    const NodeId x = graph.input(DType::Float, {count});
    const NodeId mean =
        graph.elementwise(Op::Div, {graph.reduce(Reduction::Sum, x, {0}), graph.constant(DType::Float, double{count})});
    const NodeId deviation = graph.elementwise(Op::Sub, {x, mean});
    const NodeId squares = graph.reduce(Reduction::Sum, graph.elementwise(Op::Mul, {deviation, deviation}), {0});

    const auto shiftedBy = [](Floats values, float shift) {
        Floats squared;
        for (float& value : values) {
            value -= shift;
            squared.push_back(value * value);
        }
        const float sum = sumInLanes(values, 32);
        return sumInLanes(squared, 32) - sum * sum / count;
    };
    for (unsigned seed = 0; seed < 40; ++seed) {
        const float centre = seed % 2 ? 10'000 : 0;
        const Floats values = uniformFloats(count, centre - 1, centre + 1, seed);
        const auto verdictOn = [&](float claimed) {
            return judgeClaim(graph, {argumentFor(values)}, squares, Floats{claimed}).verdict;
        };
        float runningMean = 0, welford = 0, seen = 0;
        for (const float value : values) {
            const float step = value - runningMean;
            runningMean += step / ++seen;
            welford += step * (value - runningMean);
        }
        EXPECT_LT(verdictOn(welford), Verdict::Wrong) << seed;
        EXPECT_LT(verdictOn(shiftedBy(values, values[0])), Verdict::Wrong) << seed;
        EXPECT_EQ(verdictOn(shiftedBy(values, 0)) == Verdict::Wrong, centre != 0) << seed;
    }
}

TEST(Bounds, HoldAVarianceToItsDigitsHoweverLargeTheMean) {
    constexpr int64_t count = 768;
    Graph graph;
    const NodeId squares = graph.reduce(Reduction::SquaredDeviations, graph.input(DType::Float, {count}), {0});
    for (const float centre : {0.0F, 1e6F}) {
        const Floats values = uniformFloats(count, centre - 1, centre + 1);
        const auto verdictAbout = [&](auto mean) {
            double sum = 0;
            for (const float value : values)
                sum += (value - mean) * (value - mean);
            return judgeClaim(graph, {argumentFor(values)}, squares, Floats{static_cast<float>(sum)}).verdict;
        };
        const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
        EXPECT_LT(verdictAbout(mean), Verdict::Wrong);
        // A mean that is off by one unit in the last place spoils the variance only where the mean is large.
        EXPECT_EQ(verdictAbout(std::nextafter(static_cast<float>(mean), HUGE_VALF)) == Verdict::Wrong, centre != 0);
    }
}

TEST(Bounds, LetAComparisonGoEitherWayOnlyNearItsThreshold) {
    Graph graph;
    const NodeId x = graph.input(DType::Float, {4});
    const NodeId third = graph.elementwise(Op::Div, {x, graph.constant(DType::Float, 3.0)});
    const NodeId above = graph.elementwise(Op::Gt, {third, graph.constant(DType::Float, 1.0)});
    const NodeId chosen = graph.elementwise(Op::Where, {above, x, graph.constant(DType::Float, 0.0)});
    const Floats values = {3, 3.001F, 2, 4};
    const auto verdictOn = [&](const Floats& claimed) {
        return judgeClaim(graph, {argumentFor(values)}, chosen, claimed).verdict;
    };
    EXPECT_EQ(verdictOn({0, 3.001F, 0, 4}), Verdict::Exact);
    EXPECT_EQ(verdictOn({3, 3.001F, 0, 4}), Verdict::Rounding);
    EXPECT_EQ(verdictOn({0, 0, 0, 4}), Verdict::Wrong);
}

TEST(Bounds, KeepWrittenCasts) {
    const Floats factors = {3.125F, 1.328125F, -2.515625F, 1.6484375F};
    for (const bool castsProducts : {false, true}) {
        Graph graph;
        const NodeId x = graph.input(DType::Float, {4});
        const auto product = [&](int64_t first) {
            const NodeId exact =
                graph.elementwise(Op::Mul, {graph.slice(x, {first}, {1}), graph.slice(x, {first + 1}, {1})});
            return castsProducts ? graph.cast(graph.cast(exact, DType::BFloat16), DType::Float) : exact;
        };
        const NodeId sum = graph.elementwise(Op::Add, {product(0), product(2)});
        const auto verdictOn = [&](float claimed) {
            return judgeClaim(graph, {argumentFor(factors)}, sum, Floats{claimed}).verdict;
        };
        EXPECT_EQ(verdictOn(0), castsProducts ? Verdict::Exact : Verdict::Wrong);
        EXPECT_EQ(verdictOn(0.0035400390625F), castsProducts ? Verdict::Wrong : Verdict::Exact);
    }
}

/// Layers of x · W and ReLU, as a Graph and in float arithmetic.
class Perceptron {
public:
    Perceptron(int layers, int64_t width, DType type, float scale, unsigned seed) : m_width(width), m_type(type) {
        const auto input = [&](int64_t height, float size) {
            m_inputs.push_back(uniformFloats(height * width, -size, size, seed * 100 + m_inputs.size()));
            return m_graph.cast(m_graph.input(DType::Float, {height, width}), type);
        };
        NodeId x = input(rows, 1);
        for (int layer = 0; layer < layers; ++layer) {
            const NodeId product = m_graph.matmul(x, input(width, scale)), zero = m_graph.constant(type, 0.0);
            m_mask = m_graph.elementwise(Op::Gt, {product, zero});
            x = m_graph.elementwise(Op::Where, {m_mask, product, zero});
        }
        m_result = m_graph.cast(x, DType::Float);
    }

    /// The last layer adds only `lastTerms` terms.
    Floats compute(size_t lanes, DType accumulator, int64_t lastTerms) const {
        std::vector<Floats> inputs = m_inputs;
        for (Floats& input : inputs)
            for (float& value : input)
                value = roundedTo(m_type, value);
        Floats x = inputs[0];
        for (size_t layer = 1; layer < inputs.size(); ++layer) {
            Floats next, terms(layer + 1 == inputs.size() ? lastTerms : m_width);
            for (int64_t i = 0; i < rows * m_width; ++i) {
                for (size_t k = 0; k < terms.size(); ++k)
                    terms[k] = x[i - i % m_width + k] * inputs[layer][k * m_width + i % m_width];
                next.push_back(std::max(roundedTo(m_type, sumInLanes(terms, lanes, accumulator)), 0.0F));
            }
            x = next;
        }
        return x;
    }

    OutputCheck checkResult(const Floats& claimed) const { return judgeClaim(m_graph, arguments(), m_result, claimed); }
    OutputCheck checkMask(const Floats& result) const {
        std::vector<uint8_t> mask;
        for (const float value : result)
            mask.push_back(value > 0);
        return judgeClaim(m_graph, arguments(), m_mask, mask);
    }

private:
    static constexpr int64_t rows = 16;

    std::vector<CallArgument> arguments() const {
        std::vector<CallArgument> all;
        all.reserve(m_inputs.size());
        for (const Floats& input : m_inputs)
            all.push_back(argumentFor(input));
        return all;
    }

    int64_t m_width;
    DType m_type;
    Graph m_graph;
    std::vector<Floats> m_inputs;
    NodeId m_mask = noNode;
    NodeId m_result = noNode;
};

TEST(Trials, JudgeThirtyLayersNearOverflow) {
    for (unsigned seed = 0; seed < 6; ++seed) {
        // With the larger weights, some values overflow.
        const Perceptron net(30, 16, DType::Float, seed < 3 ? 10 : 13, seed);
        for (const size_t lanes : {1, 4}) {
            const Floats honest = net.compute(lanes, DType::Float, 16);
            EXPECT_EQ(net.checkResult(honest).detail, "") << seed;
            EXPECT_EQ(net.checkMask(honest).detail, "") << seed;
        }
        if (seed >= 3)
            continue;
        EXPECT_EQ(net.checkResult(net.compute(1, DType::BFloat16, 16)).verdict, Verdict::Wrong) << seed;
        EXPECT_EQ(net.checkResult(net.compute(1, DType::Float, 8)).verdict, Verdict::Wrong) << seed;
        Floats shifted = net.compute(1, DType::Float, 16);
        std::rotate(shifted.begin(), shifted.begin() + 1, shifted.end());
        EXPECT_EQ(net.checkMask(shifted).verdict, Verdict::Wrong) << seed;
    }
}

TEST(Trials, JudgeWideLayersInBFloat16) {
    const Perceptron net(4, 256, DType::BFloat16, 0.153F, 1);
    const Floats honest = net.compute(1, DType::Float, 256);
    EXPECT_EQ(net.checkResult(honest).detail, "");
    EXPECT_EQ(net.checkMask(honest).detail, "");
    EXPECT_EQ(net.checkResult(net.compute(4, DType::Float, 254)).verdict, Verdict::Wrong);
}

TEST(Trials, JudgeAThousandRoundsOfSineAndCosine) {
    Graph graph;
    NodeId a = graph.input(DType::Float, {8});
    const Floats start = uniformFloats(8, -9, 9);
    Floats values = start;
    for (int round = 0; round < 1000; ++round) {
        a = graph.elementwise(Op::Add, {graph.elementwise(Op::Cos, {a}), graph.elementwise(Op::Sin, {a})});
        for (float& value : values)
            value = std::cos(value) + std::sin(value);
    }
    EXPECT_LT(judgeClaim(graph, {argumentFor(start)}, a, values).verdict, Verdict::Wrong);
    values[5] += 0.001F;
    EXPECT_THAT(judgeClaim(graph, {argumentFor(start)}, a, values).detail, HasSubstr("element [5]"));
}

} // namespace
} // namespace fuselens
