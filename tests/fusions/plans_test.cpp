// Fusions with a plan that is much better than the obvious one: its launches and bytes, and that its values are right.
#include "tests/emulator/device_test.h"
#include "tests/fusions/execution.h"
#include "tests/script/script.h"

#include <gmock/gmock.h>

#include <functional>

namespace fuselens {
namespace {

using enum DType;

/// The same fusion is planned at a `scale` of 64 for the default GPU, and run at a scale of 1.
struct GoodPlan {
    const char* name;
    size_t launches;
    double maxTraffic; ///< The segments' bytes are at most this multiple of the compulsory bytes.
    std::function<void(Script&, int64_t scale)> define;
};

Case caseOf(const GoodPlan& example, int64_t scale) {
    Script script;
    example.define(script, scale);
    return script.source;
}

/// Positions below `size`, which repeat in no short cycle.
ValueRef positionsBelow(Script& script, int size, const Shape& shape) {
    std::vector<double> numbers(101);
    for (size_t i = 0; i < numbers.size(); ++i)
        numbers[i] = static_cast<double>(i * i * 7 % 101 % size);
    return script.filled(Int, shape, numbers);
}

void updateCache(Script& s, int64_t scale) {
    const ValueRef cache = s.tensor(BFloat16, {3, 40 * scale, 8});
    const ValueRef index = s.op("broadcast_in_dim", {positionsBelow(s, 40, {3}), {3, 1, 8}, {0}});
    s.overwrite(cache, s.op("scatter", {cache, index, s.tensor(BFloat16, {3, 1, 8}), 1}));
}

void updateCacheAndSumIt(Script& s, int64_t scale) {
    const ValueRef cache = s.tensor(Float, {40 * scale, 8});
    const ValueRef updated = s.op("scatter", {cache, positionsBelow(s, 40, {1, 8}), s.tensor(Float, {1, 8}), 0});
    s.overwrite(cache, updated);
    s.output(s.op("sum", {updated, {1}}));
}

void updateCacheFromItself(Script& s, int64_t scale) {
    const ValueRef cache = s.tensor(Float, {40 * scale, 8});
    const ValueRef firstRow = s.op("slice", {cache, {0, 0}, {1, 8}});
    s.overwrite(cache, s.op("scatter", {cache, positionsBelow(s, 40, {1, 8}), firstRow, 0}));
}

void scatterIntoZeros(Script& s, int64_t scale) {
    const ValueRef zeros = s.op("full", {Shape{30 * scale, 50}, 0.0, Float});
    s.output(s.op("scatter", {zeros, positionsBelow(s, 50, {30 * scale, 1}), s.tensor(Float, {30 * scale, 1}), 1}));
}

void addToRows(Script& s, int64_t scale, int rows) {
    const ValueRef totals = s.tensor(BFloat16, {rows, 1});
    const ValueRef index = positionsBelow(s, rows, {2000 * scale});
    s.output(s.op("index_put_accumulate", {totals, index, s.tensor(BFloat16, {2000 * scale, 1})}));
}

void topOfLastToken(Script& s, int64_t scale) {
    const int64_t words = 2048 * scale;
    const ValueRef last = s.op("slice", {s.tensor(Float, {2, 3, words}), {0, 2, 0}, {2, 3, words}});
    const ValueRef values = s.op("topk", {last, 200, 2});
    s.output(values);
    s.output({values.id + 1});
}

void centreAndUpdateMean(Script& s, int64_t scale) {
    const Shape shape = {512 * scale, 64};
    const ValueRef x = s.tensor(Float, shape);
    const ValueRef running = s.tensor(Float, {64});
    const ValueRef total = s.op("sum", {x, {0}});
    s.overwrite(running, s.op("add", {running, total}));
    s.output(s.op("sub", {x, s.op("broadcast_in_dim", {total, shape, {1}})}));
}

void sumUpsampledGradient(Script& s, int64_t scale) {
    const ValueRef blocks = s.op("reshape", {s.tensor(Float, {scale, 6, 16, 16}), Shape{scale, 6, 8, 2, 8, 2}});
    const ValueRef gradient = s.op("sum", {s.op("sum", {blocks, {5}}), {3}});
    s.output(gradient);
    s.output(s.op("sum", {s.op("mul", {gradient, s.tensor(Float, {scale, 6, 8, 8})}), {0, 2, 3}}));
}

void sumGroupedHeadsAndSwapHalves(Script& s, int64_t scale) {
    const ValueRef sum = s.op("sum", {s.tensor(Float, {8 * scale, 4, 16}), {1}});
    const ValueRef low = s.op("slice", {sum, {0, 0}, {8 * scale, 8}});
    const ValueRef high = s.op("slice", {sum, {0, 8}, {8 * scale, 16}});
    s.output(s.op("sub", {s.op("pad", {high, {0, 8}}), s.op("pad", {low, {8, 0}})}));
}

void normaliseTinyMatrices(Script& s, int64_t scale) {
    ValueRef m = s.op("exp", {s.tensor(Float, {300 * scale, 3, 3})});
    for (int round = 0; round < 8; ++round)
        m = s.op("div", {m, s.op("sum", {m, {2 - round % 2}, true})});
    s.output(m);
}

/// The angles are transposed, and are too costly to compute again for every element.
void rotateByTable(Script& s, int64_t scale) {
    const Shape shape = {16 * scale, 256, 16};
    const ValueRef angles = s.op("permute", {s.tensor(Float, {16, 256}), {1, 0}});
    const ValueRef table = s.op("mul", {s.op("tan", {angles}), s.op("lgamma", {angles})});
    s.output(s.op("mul", {s.tensor(Float, shape), s.op("broadcast_in_dim", {table, shape, {1, 2}})}));
}

/// The table arrives transposed, and already expanded along the batch.
void scaleByTransposedTable(Script& s, int64_t scale) {
    const Shape shape = {16 * scale, 256, 16};
    s.output(s.op("mul", {s.tensor(Float, shape), s.tensor(Float, shape, {0, 1, 256})}));
}

/// The gaps of a cropped channels-last image keep its reshape from being a view.
void sumCroppedChannels(Script& s, int64_t scale) {
    const ValueRef image = s.op("permute", {s.tensor(Float, {4 * scale, 9, 9, 256}), {0, 3, 1, 2}});
    const ValueRef cropped = s.op("slice", {image, {0, 0, 1, 1}, Shape{4 * scale, 256, 8, 8}});
    s.output(s.op("sum", {s.op("reshape", {cropped, Shape{4 * scale, 256, 49}}), {0, 2}}));
}

/// A gradient is summed for its bias, and its odd rows are padded again for a matrix product.
void sumAndPadOddRows(Script& s, int64_t scale) {
    const int64_t rows = 150 * scale;
    const ValueRef gradient = s.op("exp", {s.op("slice", {s.tensor(Float, {rows, 256}), {0, 0}, Shape{rows, 250}})});
    s.output(s.op("sum", {gradient, {0}}));
    s.output(s.op("pad", {gradient, {0, 6}}));
}

/// The gradients of a table of positions, of a class token and of the patches' bias.
void sumTokensAndPatches(Script& s, int64_t scale) {
    const int64_t batch = 16 + 2 * scale;
    const ValueRef gradient = s.op("exp", {s.tensor(Float, {batch, 37, 512})});
    const ValueRef patches = s.op("permute", {s.op("slice", {gradient, {0, 1, 0}, Shape{batch, 37, 512}}), {0, 2, 1}});
    s.output(s.op("sum", {gradient, {0}}));
    s.output(s.op("sum", {s.op("slice", {gradient, {0, 0, 0}, Shape{batch, 1, 512}}), {0, 1}}));
    s.output(s.op("sum", {s.op("reshape", {patches, Shape{batch, 512, 6, 6}}), {0, 2, 3}}));
    s.output(patches);
}

/// These slices and reshapes cut into the batch, so their sums cannot start from sums over it.
void sumPartsOfBatch(Script& s, int64_t scale) {
    const int64_t batch = 16 + 2 * scale;
    const ValueRef x = s.tensor(Float, {batch, 37, 512});
    const ValueRef patches = s.op("slice", {x, {0, 1, 0}, Shape{batch, 37, 512}});
    s.output(s.op("sum", {x, {0}}));
    s.output(s.op("sum", {s.op("slice", {x, {1, 1, 0}, Shape{batch, 37, 512}}), {0, 1}}));
    s.output(s.op("sum", {s.op("reshape", {patches, Shape{36, batch, 512}}), {1}}));
    s.output(s.op("sum", {patches, {1}}));
}

/// A loss over logits that are first capped, which takes many instructions. Only the labels' logits are needed again.
void lossOfCappedLogits(Script& s, int64_t scale) {
    const int64_t rows = 8 * scale;
    ValueRef logits = s.tensor(Float, {rows, 1000});
    for (int i = 0; i < 3; ++i)
        logits = s.op("tanh", {s.op("div", {logits, 0.3})});
    const ValueRef picked = s.op("take_along_axis", {logits, positionsBelow(s, 1000, {rows, 1}), 1});
    const ValueRef totals = s.op("log", {s.op("sum", {s.op("exp", {logits}), {1}, true})});
    s.output(s.op("sum", {s.op("sub", {totals, picked}), {0, 1}}));
}

void sumRowsAndAll(Script& s, int64_t scale) {
    const ValueRef x = s.tensor(Float, {150 * scale, 256});
    s.output(s.op("sum", {x, {1}}));
    s.output(s.op("sum", {x, {0, 1}}));
}

/// The gradient of a norm over the channels of a channels-first image. Its first sum runs along the pixels.
void centreChannelsAndSumPixels(Script& s, int64_t scale) {
    const Shape shape = {2 * scale, 48, 196};
    const ValueRef x = s.tensor(Float, shape);
    s.output(s.op("sum", {x, {0, 2}}));
    s.output(s.op("sub", {x, s.op("broadcast_in_dim", {s.op("sum", {x, {1}}), shape, {0, 2}})}));
}

void decayAlongLongRows(Script& s, int64_t scale) {
    s.output(s.op("exp", {s.op("cumsum", {s.op("neg", {s.op("abs", {s.tensor(Float, {2 * scale, 4200})})}), 1})}));
}

void sumPaddedRows(Script& s, int64_t scale) {
    const ValueRef padded = s.op("pad", {s.tensor(Float, {20 * scale, 13, 64}), {0, 0, 2, 1}});
    s.output(s.op("sum", {s.op("add", {padded, s.tensor(Float, {20 * scale, 16, 64})}), {0, 1}}));
}

void countRunningTotals(Script& s, int64_t scale) {
    const ValueRef totals = s.op("cumsum", {s.op("exp", {s.tensor(Float, {21 * scale, 64})}), 1});
    s.output(s.op("sum", {s.op("lt", {totals, 40.0}), {1}}));
}

/// The rows take several warps, and the second scan waits for a reduction that waits for the first.
void scanTwice(Script& s, int64_t scale) {
    const ValueRef totals = s.op("cumsum", {s.tensor(Int, {5 * scale, 3, 166}), 2});
    s.output(s.op("cumsum", {s.op("sub", {totals, s.op("max", {totals, {2}, true})}), 2}));
}

/// Each row is centred, and the result is summed along `axis`, and also over all rows.
void sumCentredRows(Script& s, const Shape& shape, int axis) {
    const ValueRef x = s.tensor(Float, shape);
    const ValueRef scale =
        s.op("broadcast_in_dim", {s.tensor(Float, {shape[1 - axis], shape[2]}), shape, {1 - axis, 2}});
    const ValueRef scaled = s.op("mul", {x, scale});
    const ValueRef rowSums = s.op("sum", {scaled, {2}});
    const ValueRef centred = s.op("sub", {scaled, s.op("broadcast_in_dim", {rowSums, shape, {0, 1}})});
    for (const ValueRef result :
         {centred, rowSums, s.op("sum", {centred, {axis}}), s.op("sum", {x, {0, 1}}), s.op("sum", {scaled, {0, 1}})})
        s.output(result);
}

void sumUnrelatedTensors(Script& s, int64_t scale) {
    for (int i = 0; i < 3; ++i)
        s.output(s.op("sum", {s.tensor(Float, {100 * scale, 96}), {0}}));
}

void normaliseQueriesAndKeys(Script& s, int64_t scale) {
    for (int i = 0; i < 2; ++i) {
        const ValueRef x = s.tensor(Float, {9 * scale, 64});
        s.output(s.op("mul", {x, s.op("rsqrt", {s.op("sum", {s.op("mul", {x, x}), {1}, true})})}));
    }
}

const std::vector<GoodPlan> goodPlans = {
    {"a scatter in place", 1, 1, updateCache},
    {"a scatter in place whose result is read", 2, 10, updateCacheAndSumIt},
    {"a scatter that reads the input that it replaces", 3, 2.1, updateCacheFromItself},
    {"a scatter into a new tensor", 2, 1.1, scatterIntoZeros},
    {"a scatter-add to four rows", 2, 1.01, [](Script& s, int64_t scale) { addToRows(s, scale, 4); }},
    {"a scatter-add to twenty rows", 3, 2.7, [](Script& s, int64_t scale) { addToRows(s, scale, 20); }},
    {"a long top-k of a slice", 4, 1.1, topOfLastToken},
    {"running statistics", 3, 1.6, centreAndUpdateMean},
    {"sums over 2 before a channel's sum", 1, 1, sumUpsampledGradient},
    {"a sum over grouped heads whose halves swap", 1, 1, sumGroupedHeadsAndSwapHalves},
    {"alternating sums of tiny matrices", 1, 1, normaliseTinyMatrices},
    {"a table that is read again and again", 2, 1.01, rotateByTable},
    {"a transposed input that is read again and again", 2, 1.01, scaleByTransposedTable},
    {"channel sums of a cropped image", 2, 1, sumCroppedChannels},
    {"a sum of rows that are also padded", 3, 1.02, sumAndPadOddRows},
    {"sums of slices beside a sum over the batch", 3, 1.05, sumTokensAndPatches},
    {"sums of slices that do not keep the batch", 8, 4.1, sumPartsOfBatch},
    {"a loss over capped logits", 2, 1.05, lossOfCappedLogits},
    {"a total beside row sums", 2, 1.01, sumRowsAndAll},
    {"pixel and channel sums of a channels-first image", 2, 1.01, centreChannelsAndSumPixels},
    {"a long scan between its neighbours", 1, 1, decayAlongLongRows},
    {"a pad before a column sum", 2, 1, sumPaddedRows},
    {"a scan between its producer and a count", 1, 1, countRunningTotals},
    {"two scans and a maximum", 1, 1, scanTwice},
    {"sums for each sample beside row sums", 2, 1.05,
     [](Script& s, int64_t scale) { sumCentredRows(s, {2 * scale, 270, 128}, 1); }},
    {"sums for each position beside row sums", 3, 1.2,
     [](Script& s, int64_t scale) { sumCentredRows(s, {20, 35 * scale, 96}, 0); }},
    {"sums for each sample over long rows", 2, 1.2,
     [](Script& s, int64_t scale) { sumCentredRows(s, {2, 24 * scale, 1536}, 1); }},
    {"column sums that share no data", 2, 1, sumUnrelatedTensors},
    {"two small norms that share no data", 1, 1, normaliseQueriesAndKeys},
};

TEST(GoodPlans, HaveFewLaunchesAndMoveFewBytes) {
    for (const GoodPlan& example : goodPlans) {
        SCOPED_TRACE(example.name);
        const Plan plan = planOf(caseOf(example, 64));
        int64_t bytes = 0;
        for (const SegmentReport& segment : plan.segments)
            bytes += segment.bytes;
        EXPECT_LE(plan.steps.size(), example.launches);
        EXPECT_LE(bytes, example.maxTraffic * plan.compulsoryBytes);
    }
}

TEST(GoodPlans, AScatterInPlaceCountsOnlyTheElementsThatItWrites) {
    EXPECT_EQ(planOf(caseOf(goodPlans[0], 64)).compulsoryBytes, 3 * 8 + 2 * 3 * 8 * 2);
}

TEST(GoodPlans, ATemporaryIsLaidOutForTheKernelThatReadsItMost) {
    Script script;
    rotateByTable(script, 64);
    const Plan plan = planOf(script.source);
    ASSERT_EQ(plan.cuts.size(), 1);
    EXPECT_EQ(plan.locations.at(plan.cuts[0].values[0]).strides, (Shape{16, 1}));
}

TEST(GoodPlans, TheLargestKernelMovesWholeVectorsWhateverTheLayoutOfItsInputs) {
    for (const auto define : {scaleByTransposedTable, sumCroppedChannels}) {
        Script script;
        define(script, 64);
        const Plan plan = planOf(script.source);
        const auto largest = std::ranges::max_element(plan.segments, {}, &SegmentReport::bytes);
        EXPECT_THAT(largest->kernels.at(0).accesses, testing::Each(testing::Field(&AccessReport::vectorBytes, 16)));
    }
}

TEST(GoodPlans, OnlyASliceThatIsNearlyAllOfAReducedTensorStaysInIt) {
    const auto stridesOfSlice = [](int64_t start, bool isReduced) {
        Script s;
        const ValueRef whole = s.op("exp", {s.tensor(Float, {4, 16, 32})});
        s.output(s.op("slice", {whole, Shape{0, start, 0}, {4, 16, 32}}));
        if (isReduced)
            s.output(s.op("sum", {whole, {0}}));
        return planOf(s.source).outputs.at(0).strides;
    };
    EXPECT_EQ(stridesOfSlice(1, true), (Shape{16 * 32, 32, 1}));
    EXPECT_EQ(stridesOfSlice(1, false), (Shape{15 * 32, 32, 1}));
    EXPECT_EQ(stridesOfSlice(8, true), (Shape{8 * 32, 32, 1}));
}

TEST(GoodPlans, ATokenBeforeTransposedPatchesGivesARowMajorResult) {
    Script s;
    const ValueRef patches = s.op("permute", {s.tensor(Half, {2, 64, 196}), {0, 2, 1}});
    const ValueRef token = s.tensor(Half, {2, 1, 64}, {0, 64, 1});
    s.output(s.op("cat", {{token, patches}, 1}));
    EXPECT_EQ(planOf(s.source).outputs.at(0).strides, (Shape{197 * 64, 64, 1}));
}

class GoodPlanValues : public DeviceTest {};

TEST_P(GoodPlanValues, AreRight) {
    std::vector<Case> sources;
    sources.reserve(goodPlans.size());
    for (const GoodPlan& example : goodPlans)
        sources.push_back(caseOf(example, GetParam() == Backend::Gpu ? 64 : 1));
    auto example = goodPlans.begin();
    for (Execution& execution : prepare(device(), sources, {false})) {
        SCOPED_TRACE(example++->name);
        EXPECT_LE(execution.check().verdict, Verdict::Rounding);
    }
}

FUSELENS_ON_EVERY_DEVICE(GoodPlanValues);

} // namespace
} // namespace fuselens
