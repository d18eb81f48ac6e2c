// Patterns behind public bug reports against other fusers, each fused and with every op cut apart. A GPU runs them at
// the sizes that show a race or an overflow; the emulator runs them small, and the decisions are checked at full size.
#include "engine/bind/bind.h"
#include "engine/platform/error.h"
#include "engine/tuning/compile_plan.h"
#include "tests/emulator/device_test.h"
#include "tests/fusions/execution.h"
#include "tests/script/script.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

namespace fuselens {
namespace {

using enum DType;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

class HardCase : public DeviceTest {
protected:
    int64_t sized(int64_t small, int64_t full) const { return GetParam() == Backend::Gpu ? full : small; }

    template <typename Check>
    void bothWays(const std::vector<Case>& sources, Check check) {
        for (Execution& execution : fusedAndCut(device(), sources)) {
            SCOPED_TRACE(execution.label());
            check(execution);
        }
    }
};
FUSELENS_ON_EVERY_DEVICE(HardCase);

Numbers times(Numbers numbers, double factor) {
    for (double& number : numbers)
        number = static_cast<float>(number * factor);
    return numbers;
}

void expectRight(Execution& execution) {
    const CheckReport report = execution.check();
    for (const OutputCheck& output : report.outputs)
        EXPECT_LE(output.verdict, Verdict::Rounding) << output.label << ": " << output.detail;
    EXPECT_LE(report.verdict, Verdict::Rounding);
}

TEST_P(HardCase, AScalarWrittenInPlaceIsReadByEveryBlockFirst) {
    Script script;
    const ValueRef s = script.filled(Float, {}, {2});
    const ValueRef t = script.op("add", {s, 1.0});
    script.overwrite(s, t);
    script.output(script.op("mul", {script.tensor(Float, {sized(20000, 4194304)}), t}));
    EXPECT_EQ(returnedTensors(script.source).size(), 1);
    bothWays({script.source}, [](Execution& execution) {
        for (const double factor : {3, 4}) {
            execution.run();
            EXPECT_TRUE(execution.output(0) == times(execution.input(1), factor));
            EXPECT_THAT(execution.input(0), ElementsAre(factor));
        }
    });
}

TEST_P(HardCase, ATransposeIntoItsOwnInputIsExact) {
    Script script;
    const ValueRef x = script.tensor(Float, {sized(150, 80000), 5, 5});
    script.overwrite(x, script.op("permute", {x, {0, 2, 1}}));
    bothWays({script.source}, [](Execution& execution) {
        Numbers expected = execution.input(0);
        for (int call = 0; call < 20; ++call) {
            for (size_t at = 0; at < expected.size(); ++at)
                if (const size_t mirrored = at - at % 25 + at % 5 * 5 + at % 25 / 5; mirrored > at)
                    std::swap(expected[at], expected[mirrored]);
            execution.run();
            ASSERT_TRUE(execution.input(0) == expected) << "call " << call;
        }
    });

    Script misfit;
    const ValueRef tall = misfit.tensor(Float, {4, 2});
    misfit.overwrite(tall, misfit.op("permute", {tall, {1, 0}}));
    EXPECT_THAT([&] { bind(misfit.source); },
                testing::ThrowsMessage<Error>(testing::AllOf(HasSubstr("[2, 4]"), HasSubstr("[4, 2]"))));
}

TEST_P(HardCase, ReshapesOfAnExpandedAxisStayAligned) {
    constexpr int n = 8;
    std::vector<Case> sources;
    for (const auto& [m, k] : {std::pair{2, 3}, {6, 10}, {12, 20}, {24, 40}}) {
        for (const int offset : {0, 1}) {
            Script script;
            const ValueRef expanded =
                script.op("broadcast_in_dim", {script.tensor(Half, {n, m}, {}, offset), {n, k, m}, {0, 2}});
            const ValueRef swapped = script.op("permute", {script.op("reshape", {expanded, {n, m, k}}), {1, 0, 2}});
            script.output(script.op("reshape", {swapped, {m * n, k}}));
            sources.push_back(script.source);
        }
    }
    bothWays(sources, [](Execution& execution) {
        const Numbers in = execution.input(0);
        const int64_t m = std::ssize(in) / n;
        const int64_t k = execution.plan().outputs[0].sizes[1];
        Numbers expected;
        for (int64_t j = 0; j < m; ++j)
            for (int64_t i = 0; i < n; ++i)
                for (int64_t c = 0; c < k; ++c)
                    expected.push_back(in[i * m + (j * k + c) % m]);
        execution.run();
        EXPECT_EQ(execution.output(0), expected);
    });
}

/// x cos + (−x₂, x₁) sin in Float, for x of `sizes` whose last axis is the halves x₁ and x₂.
ValueRef rotate(Script& script, ValueRef x, const Shape& sizes, ValueRef cosines, ValueRef sines) {
    const int64_t half = sizes[3] / 2;
    const ValueRef wide = script.op("cast", {x, Float});
    const ValueRef first = script.op("slice", {wide, {0, 0, 0, 0}, {sizes[0], sizes[1], sizes[2], half}});
    const ValueRef second = script.op("slice", {wide, {0, 0, 0, half}, sizes});
    const ValueRef turned = script.op("cat", {{script.op("neg", {second}), first}, -1});
    const ValueRef straight = script.op("mul", {wide, cosines});
    return script.op("cast", {script.op("add", {straight, script.op("mul", {turned, sines})}), BFloat16});
}

Case partialRotation(int64_t heads, int64_t length) {
    Script script;
    const ValueRef q = script.tensor(BFloat16, {1, heads, length, 80}, {length * heads * 80, 80, heads * 80, 1});
    const ValueRef p = script.op("iota", {length});
    const ValueRef column = script.op("broadcast", {script.op("cast", {p, Float}), {false, true}});
    const ValueRef angles = script.op("mul", {column, script.tensor(Float, {16})});
    const ValueRef joined = script.op("cat", {{angles, angles}, 1});
    const ValueRef cosines = script.op("index_select", {script.op("cos", {joined}), p, 0});
    const ValueRef sines = script.op("index_select", {script.op("sin", {joined}), p, 0});
    const Shape front = {1, heads, length, 32};
    const ValueRef rotated = rotate(script, script.op("slice", {q, {0, 0, 0, 0}, front}), front, cosines, sines);
    script.output(script.op("cat", {{rotated, script.op("slice", {q, {0, 0, 0, 32}, {1, heads, length, 80}})}, 3}));
    return script.source;
}

TEST_P(HardCase, AnIotaBuildsTablesAndSelectsTheirRows) {
    EXPECT_LE(planOf(partialRotation(32, 4096)).steps.size(), 2);
    bothWays({partialRotation(sized(3, 32), sized(20, 4096))}, expectRight);
}

Case chain(int depth) {
    Script script;
    ValueRef a = script.tensor(Float, {64});
    for (int i = 0; i < depth; ++i) {
        const ValueRef cosine = script.op("cos", {a});
        a = script.op("add", {cosine, script.op("sin", {a})});
    }
    script.output(a);
    return script.source;
}

TEST_P(HardCase, ADeepChainOfSharedValuesIsOneKernelOfLinearSize) {
    double bytesPerLevel = INFINITY;
    for (const int depth : {22, 128, 1000}) {
        const Plan plan = planOf(chain(depth));
        ASSERT_EQ(plan.steps.size(), 1) << "depth " << depth;
        // Names grow by a digit.
        const double bytes = double(kernelsOf(plan)[0]->source.size()) / depth;
        EXPECT_LT(bytes, 1.2 * bytesPerLevel);
        bytesPerLevel = bytes;
    }
    std::vector<Case> sources = {chain(22), chain(128)};
    if (GetParam() == Backend::Gpu)
        sources.push_back(chain(1000));
    bothWays(sources, [](Execution& execution) {
        // The fixed point of cos a + sin a, which attracts every start.
        execution.run();
        EXPECT_THAT(execution.output(0), Each(testing::DoubleNear(1.2587282, 1e-2)));
        expectRight(execution);
    });
}

Case splitHeads(int64_t length, int64_t heads) {
    Script script;
    const int64_t width = heads * 128;
    const ValueRef x = script.tensor(BFloat16, {2, length, 3 * width});
    const ValueRef cosines = script.tensor(Float, {length, 128});
    const ValueRef sines = script.tensor(Float, {length, 128});
    for (int part = 0; part < 3; ++part) {
        const ValueRef cut = script.op("slice", {x, {0, 0, part * width}, {2, length, (part + 1) * width}});
        const ValueRef y = script.op("permute", {script.op("reshape", {cut, {2, length, heads, 128}}), {0, 2, 1, 3}});
        script.output(part < 2 ? rotate(script, y, {2, heads, length, 128}, cosines, sines) : y);
    }
    return script.source;
}

TEST_P(HardCase, TwoOfThreeSlicesAreRotatedInOneLaunch) {
    const Plan plan = planOf(splitHeads(1024, 8));
    EXPECT_EQ(plan.steps.size(), 1);
    EXPECT_EQ(std::ranges::count(plan.buffers, Buffer::Role::Scratch, &Buffer::role), 0);
    EXPECT_EQ(plan.buffers[plan.outputs[2].buffer].role, Buffer::Role::Input);
    bothWays({splitHeads(sized(6, 1024), sized(2, 8))}, expectRight);
}

Case outerComparison(int64_t rows, int64_t columns) {
    Script script;
    const ValueRef column = script.tensor(Half, {rows, 1});
    script.output(script.op("gt", {column, script.tensor(Half, {1, columns})}));
    return script.source;
}

Case farRows(int64_t stride) {
    Script script;
    script.output(script.op("add", {script.tensor(Half, {3, 16}, {stride, 1}), 1.0}));
    return script.source;
}

Case sumOfOnes(int64_t rows, int64_t columns) {
    Script script;
    script.output(script.op("sum", {script.op("expand", {script.filled(Int, {1, 1}, {1}), {rows, columns}})}));
    return script.source;
}

constexpr int64_t farStride = (int64_t{1} << 30) + 8;

TEST(HardCaseDecisions, OffsetsPastTwoToThe31AreWide) {
    for (const bool cut : {false, true}) {
        const auto widest = [&](const Case& source) {
            const Plan plan = planOf(source, cut);
            int bits = 0;
            for (const KernelReport* kernel : kernelsOf(plan))
                bits = std::max(bits, kernel->indexBits);
            return bits;
        };
        EXPECT_EQ(widest(outerComparison(64, 64)), 32);
        EXPECT_EQ(widest(outerComparison(65537, 32768)), 64);
        EXPECT_EQ(widest(farRows(farStride)), 64);
        EXPECT_EQ(widest(sumOfOnes(65537, 32768)), 64);
    }
}

TEST_P(HardCase, TheLastRowOfAHugeTensorIsRight) {
    const int64_t rows = sized(129, 65537);
    const int64_t columns = sized(256, 32768);
    bothWays({outerComparison(64, 64), outerComparison(rows, columns)}, [](Execution& execution) {
        execution.run();
        TensorRef lastRow = execution.plan().outputs[0];
        lastRow.offset += (std::exchange(lastRow.sizes[0], 1) - 1) * lastRow.strides[0];
        Numbers expected = execution.input(1);
        std::ranges::transform(expected, expected.begin(),
                               [last = execution.input(0).back()](double number) { return last > number; });
        EXPECT_TRUE(execution.read(lastRow) == expected);
    });
    bothWays({farRows(sized(1032, farStride))}, expectRight);
    bothWays({sumOfOnes(rows, columns)}, [&](Execution& execution) {
        execution.run();
        EXPECT_THAT(execution.output(0), ElementsAre(sized(33024, 2147516416)));
    });
}

TEST_P(HardCase, EmptyTensorsLaunchNothing) {
    Script script;
    const int64_t length = sized(4, 2048);
    const ValueRef piece = script.tensor(BFloat16, {1, 32, length, 8});
    script.output(script.op("cat", {{piece, script.tensor(BFloat16, {1, 32, length, 0})}, -1}));
    const ValueRef nothing = script.tensor(Float, {5, 0});
    script.output(script.op("sum", {nothing, 1}));
    script.output(script.op("sum", {nothing, 0}));
    script.output(script.op("pad", {script.tensor(Float, {3, 3, 4, 2}), {-1, -1}}));
    bothWays({script.source}, [](Execution& execution) {
        execution.run();
        EXPECT_TRUE(execution.output(0) == execution.input(0));
        EXPECT_EQ(execution.output(1), Numbers(5, 0));
        EXPECT_EQ(execution.plan().outputs[2].sizes, Shape{0});
        EXPECT_EQ(execution.plan().outputs[3].sizes, (Shape{3, 3, 4, 0}));
        for (const SegmentReport& segment : execution.plan().segments)
            EXPECT_GT(segment.bytes, 0);
        for (const OutputCheck& output : execution.check().outputs)
            EXPECT_EQ(output.error, 0) << output.label;
    });
}

TEST_P(HardCase, AnInputsRealStridesAreUsedWhateverIsDeclared) {
    std::vector<Case> sources;
    for (const Given& contiguity : {Given{Given(), Given()}, Given{true, true}}) {
        Script script;
        const ValueRef x = script.filled(Float, {2, 3}, {1.5}, {0, 0});
        script.amend("contiguity", contiguity);
        script.output(script.op("sum", {x, 0}));
        sources.push_back(script.source);
    }
    bothWays(sources, [](Execution& execution) {
        execution.run();
        EXPECT_THAT(execution.output(0), ElementsAre(3, 3, 3));
    });
}

TEST_P(HardCase, ADrawIsTheSameWhereverItIsUsed) {
    Script script;
    const int64_t rows = sized(3, 512);
    const ValueRef mask = script.op("lt", {script.op("uniform", {0.0, 1.0, {4096}}), 0.5});
    script.output(mask);
    script.output(script.op("mul", {script.filled(Float, {rows, 4096}, {1}), mask}));
    script.output(script.op("uniform", {0.0, 1.0, {4096}, BFloat16}));
    std::optional<Numbers> firstMask;
    bothWays({script.source}, [&](Execution& execution) {
        execution.run({5, 0});
        const Numbers drawn = execution.output(0);
        EXPECT_NEAR(std::ranges::count(drawn, 1.0), 2048, 200);
        EXPECT_TRUE(drawn == firstMask.value_or(drawn));
        firstMask = drawn;
        const Numbers spread = execution.output(1);
        for (int64_t row = 0; row < rows; ++row)
            ASSERT_TRUE(std::equal(drawn.begin(), drawn.end(), spread.begin() + row * 4096)) << "row " << row;
        // One draw in 512 rounds up to 1.
        EXPECT_EQ(std::ranges::max(execution.output(2)), 255.0 / 256);

        execution.run({5, static_cast<uint64_t>(execution.plan().graph.generatorDraws())});
        EXPECT_FALSE(execution.output(0) == drawn);
        execution.run({5, 0});
        EXPECT_TRUE(execution.output(0) == drawn);

        // An offset in memory, as in a captured call, replaces the one that is passed.
        const DeviceMemory offset(device(), sizeof(int64_t));
        device().fill(offset.address(), 0, offset.bytes());
        execution.run({.seed = 5, .offset = 77, .offsetAddress = offset.address()});
        EXPECT_TRUE(execution.output(0) == drawn);
    });
}

TEST_P(HardCase, OnlyWrittenCastsRound) {
    Script script;
    const auto product = [&](double a, double b) {
        const ValueRef left = script.filled(BFloat16, {8}, {a});
        return script.op("mul", {left, script.filled(BFloat16, {8}, {b})});
    };
    const ValueRef first = product(3.125, 1.328125);
    const ValueRef second = product(-2.515625, 1.6484375);
    const auto sumAfter = [&](auto step) {
        const ValueRef left = step(first);
        script.output(script.op("cast", {script.op("add", {left, step(second)}), BFloat16}));
    };
    sumAfter([](ValueRef x) { return x; });
    sumAfter([&](ValueRef x) { return script.op("segment_set", {x}); });
    sumAfter([&](ValueRef x) { return script.op("cast", {script.op("cast", {x, BFloat16}), Float}); });
    bothWays({script.source}, [](Execution& execution) {
        execution.run();
        EXPECT_THAT(execution.output(0), Each(0.0035400390625));
        EXPECT_THAT(execution.output(1), Each(0.0035400390625));
        EXPECT_THAT(execution.output(2), Each(0));
    });
}

} // namespace
} // namespace fuselens
