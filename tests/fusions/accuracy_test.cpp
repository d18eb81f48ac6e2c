// Results whose last bits matter: values that a kernel computes twice, moments of large values, and narrowing casts.
#include "engine/bind/bind.h"
#include "tests/emulator/device_test.h"
#include "tests/fusions/execution.h"
#include "tests/script/script.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

namespace fuselens {
namespace {

using enum DType;
using testing::Each;
using testing::ElementsAre;

class Accuracy : public DeviceTest {};
FUSELENS_ON_EVERY_DEVICE(Accuracy);

TEST_P(Accuracy, AMaskedRowIsUniformAndEveryRowHoldsItsMaximum) {
    Script masked;
    const ValueRef logits = masked.op("mul", {masked.filled(Float, {4, 1024}, {-1e9}), 1 / std::sqrt(128.0)});
    const ValueRef powers = masked.op("exp", {masked.op("sub", {logits, masked.op("max", {logits, {1}, true})})});
    masked.output(masked.op("div", {powers, masked.op("sum", {powers, {1}, true})}));

    Script blend;
    const int64_t columns = GetParam() == Backend::Gpu ? 500'000 : 40'000;
    const ValueRef x = blend.op("mul", {blend.tensor(Float, {2, columns}), 0.3});
    const ValueRef y = blend.op("add", {blend.op("mul", {blend.tensor(Float, {columns}), 0.7}), x});
    blend.output(blend.op("max", {blend.op("eq", {y, blend.op("max", {y, {1}, true})}), {1}}));

    for (Execution& execution : prepare(device(), {masked.source, blend.source}, {false})) {
        execution.run();
        EXPECT_THAT(execution.output(0), Each(execution.plan().outputs[0].type == Bool ? 1.0 : 1.0 / 1024));
    }
}

/// The variance and mean of each channel of a tensor of sizes [outer, channels, inner]. `var_mean` gives the first two
/// outputs, and the same formulas spelled out give the others.
Case momentsCase(const Shape& sizes, const Numbers& values) {
    Script script;
    const Given axes{0, 2};
    const ValueRef variance = script.op("var_mean", {script.filled(Float, sizes, values), axes, 0});
    script.output(variance);
    script.output(ValueRef{variance.id + 1});

    const ValueRef x = script.filled(Float, sizes, values);
    const auto count = static_cast<double>(sizes[0] * sizes[2]);
    const ValueRef mean = script.op("div", {script.op("sum", {x, axes, true}), count});
    script.output(
        script.op("div", {script.op("sum", {script.op("pow", {script.op("sub", {x, mean}), 2.0}), axes}), count}));
    script.output(mean);
    return script.source;
}

// Whole rows, ragged rows, rows shared by blocks, few terms, columns, and short runs that are reduced in two steps.
const std::vector<Shape> momentShapes = {{1, 6, 768}, {1, 6, 333},  {1, 1, 30'000},
                                         {1, 40, 3},  {700, 12, 1}, {200, 8, 49}};

TEST_P(Accuracy, MomentsOfLargeNearlyEqualValuesKeepTheirDigits) {
    // Floats near 10⁷ are whole numbers, so the spread is a few units in the last place.
    std::mt19937 generator(1);
    Numbers values(1009);
    for (double& value : values)
        value = 1e7 + static_cast<double>(generator() % 4);
    std::vector<Case> sources;
    sources.reserve(momentShapes.size());
    for (const Shape& sizes : momentShapes)
        sources.push_back(momentsCase(sizes, values));

    auto sizes = momentShapes.begin();
    for (Execution& execution : prepare(device(), sources, {false})) {
        const int64_t channels = (*sizes)[1], inner = (*sizes)[2], count = elementCount(*sizes++) / channels;
        SCOPED_TRACE(count);
        Numbers sums(channels), squares(channels);
        for (int64_t i = 0; i < count * channels; ++i) {
            const double offset = values[i % values.size()] - 1e7;
            sums[i / inner % channels] += offset / count;
            squares[i / inner % channels] += offset * offset / count;
        }
        execution.run();
        for (const int first : {0, 2}) {
            const Numbers variances = execution.output(first), means = execution.output(first + 1);
            for (int64_t channel = 0; channel < channels; ++channel) {
                EXPECT_NEAR(variances[channel], squares[channel] - sums[channel] * sums[channel], 3e-6);
                EXPECT_NEAR(means[channel], 1e7 + sums[channel], 0.5 + 1e-5);
            }
        }
        EXPECT_LE(execution.check().verdict, Verdict::Rounding);
    }
}

TEST_P(Accuracy, EqualValuesHaveNoVarianceAndAnInfiniteOneKeepsItsMean) {
    const double large = static_cast<float>(1e9 / 3);
    std::vector<Case> sources;
    for (const Shape& sizes : momentShapes)
        for (const double value : {large, HUGE_VAL})
            sources.push_back(momentsCase(sizes, {value, value}));
    for (Execution& execution : prepare(device(), sources, {false})) {
        execution.run();
        const double value = execution.input(0)[0];
        for (const int first : {0, 2}) {
            EXPECT_THAT(execution.output(first), Each(testing::NanSensitiveDoubleEq(value - value)));
            EXPECT_THAT(execution.output(first + 1), Each(value));
        }
    }
}

TEST_P(Accuracy, NarrowingCastsRoundOnceAndSaturate) {
    Script script;
    const auto cast = [&](DType from, const Numbers& values, DType to) {
        script.output(script.op("cast", {script.filled(from, {std::ssize(values)}, values), to}));
    };
    cast(Double, {1 + 0x1p-11 + 0x1p-30, -1 - 0x3p-11 + 0x1p-30}, Half);
    cast(Double, {1 + 0x1p-8 + 0x1p-40, 1e300}, BFloat16);
    cast(Int, {0x1p30 + 0x1p22 + 1, -0x1p60 - 0x1p52 - 256}, BFloat16);
    cast(Float, {1e6, -HUGE_VAL, 3}, Float8E5M2);
    cast(Float, {1.1, 4, 0.3, 0, 3e38}, Float8E8M0);
    Execution execution(device(), script.source, false);
    execution.run();
    EXPECT_THAT(execution.output(0), ElementsAre(1 + 0x1p-10, -1 - 0x1p-10));
    EXPECT_THAT(execution.output(1), ElementsAre(1 + 0x1p-7, HUGE_VAL));
    EXPECT_THAT(execution.output(2), ElementsAre(0x1p30 + 0x1p23, -0x1p60 - 0x1p53));
    EXPECT_THAT(execution.output(3), ElementsAre(57344, -57344, 3));
    EXPECT_THAT(execution.output(4), ElementsAre(2, 4, 0.5, 0x1p-127, 0x1p127));
    EXPECT_EQ(execution.check().verdict, Verdict::Exact);
}

} // namespace
} // namespace fuselens
