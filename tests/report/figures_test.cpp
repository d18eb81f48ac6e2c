#include "engine/report/statistics.h"
#include "engine/report/wording.h"
#include "tests/report/example_report.h"

#include <gmock/gmock.h>

namespace fuselens {
namespace {

TEST(Statistics, SummariseSamples) {
    EXPECT_EQ(median(std::vector{9.0, 1.0, 2.0}), 2);
    EXPECT_EQ(median(std::vector{9.0, 1.0, 2.0, 4.0}), 3);
    EXPECT_DOUBLE_EQ(spread(std::vector{0.0, 9.0, 10.0, 11.0, 99.0}), 0.2);
    EXPECT_DOUBLE_EQ(geometricMean(std::vector{2.0, 8.0}), 4);
}

TEST(Statistics, DeriveOnlyWhatWasMeasured) {
    const FusionReport fusion = exampleFusion();
    EXPECT_EQ(multipleOfFloor(fusion, ownCompiler, medianUs(fusion)), 1.25);
    EXPECT_EQ(medianUs(fusion, "torch_compile"), std::nullopt);
    EXPECT_EQ(segmentUs(fusion, 1), 30);
    EXPECT_EQ(segmentUs(fusion, 2), std::nullopt);
    EXPECT_THAT(timingKeysOf(fusion), testing::ElementsAre("fuselens", "copy", "eager"));
}

TEST(Wording, KeepsThreeDigits) {
    EXPECT_EQ(formatBytes(999), "999 B");
    EXPECT_EQ(formatBytes(8320), "8.32 kB");
    EXPECT_EQ(formatBytes(999'600), "1.00 MB");
    EXPECT_EQ(formatTime(9.996), "10.0 µs");
    EXPECT_EQ(formatTime(2.5e6), "2.50 s");
    EXPECT_EQ(formatTensor(DType::BFloat16, {2, 4800}), "BFloat16[2, 4800]");
    EXPECT_EQ(formatCount(2, "launch", "launches"), "2 launches");
    EXPECT_THAT(bodyOf(exampleKernel("k", 0)), testing::StartsWith("__global__"));
}

} // namespace
} // namespace fuselens
