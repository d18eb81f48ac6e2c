// Small scripts beside the text that the compiler's stages make of them.
#include "engine/bind/bind.h"
#include "engine/compiler/stages.h"
#include "tests/script/script.h"

#include <gmock/gmock.h>

namespace fuselens {
namespace {

/// The text starts on a new line, as the raw strings below do. The last line, with the estimate, is left out.
std::string onlySegmentOf(const Script& script) {
    const SegmentedGraph segmented = segmentGraph(fuselens::bind(script.source), {});
    EXPECT_EQ(segmented.segmentation.segments.size(), 1);
    const std::string text = "\n" + segmentText(segmented, 0);
    return text.substr(0, text.rfind("estimated "));
}

TEST(Stages, ViewsFoldIntoOffsetsAndAPadBecomesAGuard) {
    Script script;
    const ValueRef turned = script.op("permute", {script.tensor(DType::Float, {6, 8}), {1, 0}});
    script.output(script.op("pad", {script.op("neg", {turned}), {0, 0, 1, 1}}));
    EXPECT_EQ(onlySegmentOf(script), R"(
rows 1, columns 60
in0: Float[6, 8], strides [8, 1], aligned to 16
out0: Float[10, 6], strides [1, 10], aligned to 16
t0: Float = in0[column / 10 * 8 + column % 10 - 1] if column % 10 <= 8 && column % 10 >= 1
t1: Float = neg(t0)
t2: Float = 0
t3: Float = t1 if column % 10 <= 8 && column % 10 >= 1 else t2
out0[column] = t3
)");
}

TEST(Stages, AShortSumIsUnrolledAndAMaskedLoadNeedsNoChoiceToPadItWithZeros) {
    Script script;
    script.output(script.op("sum", {script.op("pad", {script.tensor(DType::Float, {2, 6}), {0, 2}}), {0}}));
    EXPECT_EQ(onlySegmentOf(script), R"(
rows 1, columns 8
in0: Float[2, 6], strides [6, 1], aligned to 16
out0: Float[8], strides [1], aligned to 16
t0: Float = in0[column] if column <= 5
t1: Float = in0[column + 6] if column <= 5
t2: Float = add(t0, t1)
out0[column] = t2
)");
}

TEST(Stages, SumsAlongBothAxesShareOneReadingOfTheirOperand) {
    Script script;
    const ValueRef x = script.tensor(DType::Float, {8192, 1024});
    script.output(script.op("sum", {x, {1}}));
    script.output(script.op("sum", {x, {0}}));
    EXPECT_EQ(onlySegmentOf(script), R"(
rows 8192, columns 1024
in0: Float[8192, 1024], strides [1024, 1], aligned to 16
out0: Float[8192], strides [1], aligned to 16
out1: Float[1024], strides [1], aligned to 16
t0: Float = in0[row * 1024 + column]
t1: Float = sum(t0) over columns
t2: Float = sum(t0) over rows
out0[row] = t1
out1[column] = t2
)");
}

TEST(Stages, EqualLayersPrintEqualText) {
    Script script;
    ValueRef x = script.tensor(DType::Float, {512, 128});
    for (int layer = 0; layer < 3; ++layer) {
        x = script.op("matmul", {x, script.tensor(DType::Float, {128, 128})});
        x = script.op("mul", {script.op("relu", {x}), script.scalar(DType::Double, 0.5)});
    }
    script.output(x);
    const SegmentedGraph segmented = segmentGraph(fuselens::bind(script.source), {});
    ASSERT_EQ(segmented.segmentation.segments.size(), 6);
    EXPECT_EQ(segmentText(segmented, 0), "library: matmul(Float[512, 128], Float[128, 128])\n");
    EXPECT_THAT(segmentText(segmented, 1), testing::HasSubstr("relu(t0)"));
    for (int number = 2; number < 6; ++number)
        EXPECT_EQ(segmentText(segmented, number), segmentText(segmented, number % 2));
}

TEST(Stages, TheGraphIsPrintedAfterEachPass) {
    Script script;
    const ValueRef x = script.tensor(DType::Float, {6, 8});
    script.output(script.op("add", {script.op("exp", {x}), script.op("exp", {x})}));
    const std::map<std::string, std::string> files = stageFiles(fuselens::bind(script.source), {});
    EXPECT_THAT(files.at("00_bind.txt"), testing::HasSubstr("add(t1, t2)"));
    EXPECT_EQ("\n" + files.at("01_simplify.txt"), R"(
t0: Float[6, 8] = input(0)
t1: Float[6, 8] = exp(t0)
t2: Float[6, 8] = add(t1, t1)
return t2
)");
    EXPECT_THAT(files.rbegin()->second, testing::StartsWith("segment 0 reads nodes [0] and writes [2]\n"));
}

} // namespace
} // namespace fuselens
