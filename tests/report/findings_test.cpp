#include "engine/report/findings.h"

#include "engine/report/json.h"
#include "engine/report/statistics.h"
#include "tests/report/example_report.h"

#include <gmock/gmock.h>

namespace fuselens {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

auto isFinding(const std::string& kind, double gainUs) {
    return testing::AllOf(Field(&Finding::kind, kind), Field(&Finding::gainUs, testing::DoubleNear(gainUs, 0.1)));
}

/// It takes 50 µs, and its floor is 20.
FusionReport pricedFusion(FusionReport fusion = exampleFusion()) {
    fusion.peak = PeakRates{3e6, 6e7, 5e8, 1e9, 132};
    fusion.cost = {.estimatedUs = 45, .floorUs = 20};
    return fusion;
}

TEST(Findings, ShareTheTimeLostAndLeaveTheRestUnexplained) {
    FusionReport fusion = pricedFusion();
    fusion.plannedFindings = {
        {.kind = "cut", .gainUs = 6}, {.kind = "uncoalesced", .gainUs = 14}, {.kind = "cut", .gainUs = 1}};
    const std::vector<Finding> findings = rankFindings(fusion);
    EXPECT_THAT(findings, ElementsAre(isFinding("uncoalesced", 14), isFinding("cut", 6)));
    EXPECT_EQ(closingSentence(fusion, findings), "10.0 µs above the floor is unexplained.");

    fusion.plannedFindings[1].gainUs = 100;
    EXPECT_THAT(rankFindings(fusion), ElementsAre(isFinding("uncoalesced", 30)));
    fusion.timings.clear();
    EXPECT_THAT(rankFindings(fusion), ElementsAre(isFinding("uncoalesced", 25)));
    EXPECT_TRUE(timeLost(fusion)->isEstimate);
}

TEST(Findings, AFusionAtItsFloorHasNone) {
    FusionReport fusion = pricedFusion();
    fusion.cost.floorUs = 46;
    fusion.plannedFindings = {{.kind = "uncoalesced", .gainUs = 20}};
    EXPECT_THAT(rankFindings(fusion), IsEmpty());
    EXPECT_EQ(closingSentence(fusion, {}), "Within 10% of the floor.");
}

TEST(Findings, OnlyARightResultThatWasTimedHereCountsAsFaster) {
    FusionReport fusion = pricedFusion(comparedFusion());
    fusion.timings["nvfuser"] = exampleTiming(35);
    EXPECT_THAT(rankFindings(fusion), IsEmpty());

    fusion.others["nvfuser"].check.reset();
    fusion.ops[1].value = 1;
    const std::vector<Finding> findings = rankFindings(fusion);
    ASSERT_THAT(findings, ElementsAre(isFinding("other_compiler", 15)));
    EXPECT_EQ(findings[0].text, "nvFuser takes 35.0 µs against 50.0 µs.");
    EXPECT_EQ(findings[0].experiment.whatIf, WhatIf{.merges = {1}});
}

TEST(Findings, CoverAnotherCompilersKernels) {
    FusionReport fusion = pricedFusion(comparedFusion());
    fusion.others["nvfuser"].check.reset();
    const std::vector<Finding> findings = rankFindings(fusion, "nvfuser");
    ASSERT_THAT(findings, ElementsAre(isFinding("idle_sms", 80), isFinding("other_compiler", 50)));
    EXPECT_EQ(findings[0].compiler, "nvfuser");
    EXPECT_THAT(findings[0].text, HasSubstr("4 blocks leave 128 SMs idle"));
}

TEST(Findings, ACutInADumpAloneIsPricedByItsBytesUnlessItBordersAProduct) {
    FusionReport fusion;
    Compilation& dump = fusion.others["nvfuser"];
    dump.segments = {{.scheduler = "resize"}, {.scheduler = "reduction"}};
    dump.cuts = {{.from = 0, .to = 1, .bytes = 150'000'000}};
    const std::vector<Finding> findings = rankFindings(fusion, "nvfuser");
    ASSERT_THAT(findings, ElementsAre(isFinding("cut", 102)));
    EXPECT_THAT(findings[0].evidence, HasSubstr("The gain assumes 3 TB/s."));

    dump.segments[1].libraryCall = "mm";
    EXPECT_THAT(rankFindings(fusion, "nvfuser"), IsEmpty());
}

TEST(Findings, OnlyASoftmaxBeforeABatchedProductIsAttentionWrittenOut) {
    const auto findingsWith = [](const std::string& reduction) {
        FusionReport fusion;
        const Shape scores = {96, 1024, 1024};
        const Shape values = {96, 1024, 64};
        fusion.ops = {{"input", "", {}, scores},   {"input", "", {}, values},
                      {"exp", "", {0}, scores},    {reduction, "", {2}, {96, 1024, 1}},
                      {"div", "", {2, 3}, scores}, {"matmul", "", {4, 1}, values, DType::BFloat16}};
        fusion.segments = {{.scheduler = "inner persistent", .ops = {2, 3, 4}, .writes = {4}},
                           {.scheduler = "tensor core", .ops = {5}, .writes = {5}}};
        fusion.segments[0].cost.estimatedUs = 140;
        fusion.segments[1].cost.estimatedUs = 80;
        fusion.source.pytorchCalls = "{}";
        fusion = pricedFusion(std::move(fusion));
        fusion.cost = {.estimatedUs = 220, .floorUs = 140};
        return rankFindings(fusion);
    };
    const std::vector<Finding> findings = findingsWith("sum");
    ASSERT_THAT(findings, ElementsAre(isFinding("stored_scores", 80)));
    EXPECT_THAT(findings[0].experiment.title, HasSubstr("F.scaled_dot_product_attention"));
    EXPECT_THAT(findingsWith("max"), IsEmpty());
}

TEST(Findings, TheGpusWaitForTheHostIsTimeLost) {
    FusionReport fusion = pricedFusion();
    fusion.callUs["steady_state"] = {{"arguments", 20}, {"launch", 35}};
    EXPECT_THAT(rankFindings(fusion), IsEmpty());
    fusion.callUs["steady_state"]["launch"] = 100;
    EXPECT_THAT(rankFindings(fusion), ElementsAre(isFinding("host_bound", 70)));
    EXPECT_NEAR(timeLost(fusion)->us, 100, 0.1);
}

TEST(Findings, AnOlderReportShowsAnOutputThatWasStoredTwice) {
    FusionReport fusion = exampleFusion();
    fusion.cuts.clear();
    Definition& definition = fusion.source.definition;
    definition.statements.push_back({"permute", {{"arg", {ValueRef{2}}}}, {3}, 7});
    definition.statements.push_back({"add_output", {{"output", {ValueRef{3}}}}, {}, 8});
    definition.valueNames.emplace_back("T3");
    fusion.ops.push_back({"set", "", {2}, {64, 8}, DType::Float, 7});
    fusion.outputs.push_back({.op = 3});
    fusion.compulsoryBytes = 5120;
    // The copy took 40 µs, of which 16 were for the second output.
    EXPECT_NEAR(*floorUs(fusion), 24, 0.1);
    const std::vector<Finding> findings = rankFindings(fusion);
    ASSERT_THAT(findings, ElementsAre(isFinding("stored_twice", 16)));
    EXPECT_EQ(findings[0].text, "T3 only transposes T2, yet 2.05 kB is stored again.");

    fusion.outputs[1].op = 2;
    EXPECT_THAT(rankFindings(fusion), IsEmpty());
}

TEST(Findings, SurviveInJsonAndAreCheckedThere) {
    FusionReport fusion = pricedFusion();
    fusion.plannedFindings = {{.kind = "cut", .text = "Why.", .gainUs = 6, .line = 4, .segment = 1, .ops = {1}}};
    const std::string text = toJson(fusion);
    EXPECT_THAT(text, HasSubstr(R"("estimated_us":45.0,"floor_us":20.0,"findings":[{"kind":"cut","text":"Why.")"));
    EXPECT_EQ(toJson(fusionFromJson(text)), text);
    fusion.plannedFindings[0].segment = 2;
    EXPECT_THROW(fusionFromJson(toJson(fusion)), Error);
}

} // namespace
} // namespace fuselens
