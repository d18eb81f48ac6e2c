#include "app/diff/report_diff.h"

#include "app/diff/changes.h"
#include "app/diff/diff_tables.h"
#include "engine/report/compilers.h"
#include "tests/report/example_report.h"

#include <gmock/gmock.h>

#include <iterator>

namespace fuselens {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

FusionDiff diffAfter(const std::function<void(FusionReport&)>& edit) {
    Report after = exampleReport();
    edit(after.fusions[0]);
    return diffReports(exampleReport(), after).fusions.at(0);
}

const FigureDiff& figure(const std::vector<FigureDiff>& figures, const std::string& label) {
    return figures.at(std::ranges::find(figures, label, &FigureDiff::label) - figures.begin());
}

std::vector<Change> changesOf(const std::vector<LineDiff>& rows) {
    std::vector<Change> changes(rows.size());
    std::ranges::transform(rows, changes.begin(), [](const LineDiff& row) { return row.match.change; });
    return changes;
}

TEST(ReportDiff, ACutOfUnknownSizeIsNoGain) {
    FusionReport fusion = comparedFusion();
    const auto digestWithCutOf = [&](int64_t bytes) {
        fusion.others["nvfuser"].segments.resize(2, otherSegment("pointwise"));
        fusion.others["nvfuser"].cuts = {{.from = 0, .to = 1, .bytes = bytes}};
        return digestOf(fusion, {}).others.back();
    };
    EXPECT_THAT(otherCompilersChanges(digestWithCutOf(1000), digestWithCutOf(10)).better, testing::SizeIs(1));
    EXPECT_THAT(otherCompilersChanges(digestWithCutOf(1000), digestWithCutOf(notKnown)).better, IsEmpty());
}

TEST(ReportDiff, AReportEqualsItself) {
    const FusionDiff diff = diffAfter([](FusionReport&) {});
    EXPECT_EQ(diff.match.change, Change::Same);
    EXPECT_THAT(diff.worse, IsEmpty());
    EXPECT_THAT(diff.remarks, ElementsAre("the code is identical, and so is the recorded environment"));
    EXPECT_EQ(figure(diff.figures, "Fuselens").remark, "+0.0%, within noise");
}

TEST(ReportDiff, ANewCutIsNamedWithItsLineAndReason) {
    Report fused = exampleReport();
    FusionReport& fusion = fused.fusions[0];
    fusion.segments.erase(fusion.segments.begin());
    fusion.cuts.clear();
    fusion.timings.clear();
    fusion.launches = fusion.distinctKernels = 1;
    const FusionDiff diff = diffReports(fused, exampleReport()).fusions.at(0);
    EXPECT_THAT(diff.worse,
                ElementsAre("2 launches, was 1: cut at line 4 because a column's sum feeds its elements again",
                            "256 B across cuts, was 0 B", "2 distinct kernels, was 1: a new outer reduction kernel"));
    EXPECT_EQ(diff.segments.at(0).match, (Match{Change::Added, std::nullopt, 0}));
    EXPECT_EQ(diff.segments.at(1).match, (Match{Change::Same, 0, 1}));
    EXPECT_EQ(diffReports(exampleReport(), fused).fusions.at(0).better.size(), 3);
}

TEST(ReportDiff, NarrowerVectorsAndSpillsAreWorse) {
    EXPECT_THAT(diffAfter([](FusionReport& fusion) {
                    fusion.segments[1].kernels[0].accesses[0] = {0, false, 1, 2, "The rows are odd."};
                }).worse,
                ElementsAre("vector width 8 to 1 for the load of T0: the rows are odd"));
    EXPECT_THAT(
        diffAfter([](FusionReport& fusion) { fusion.segments[1].kernels[0].accesses[0].vectorWidth = 4; }).worse,
        IsEmpty())
        << "a wider type moves as many bytes";
    EXPECT_THAT(diffAfter([](FusionReport& fusion) {
                    fusion.segments[1].kernels[0].spillBytes = 24;
                    fusion.segments[1].kernels[0].registers = 64;
                }).worse,
                ElementsAre("24 B spilled by each thread, was 0 B: kernel 1: registers 40 to 64"));
}

TEST(ReportDiff, CodeStandsSideBySideAndCommentsDoNotRun) {
    const FusionDiff diff = diffAfter([](FusionReport& fusion) {
        KernelReport& kernel = fusion.segments[0].kernels[0];
        kernel.source.insert(kernel.source.find("    work"), "    // line 5\n");
        fusion.timings["fuselens"] = exampleTiming(55);
    });
    EXPECT_THAT(changesOf(diff.segments[0].cuda), ElementsAre(Change::Same, Change::Added, Change::Same, Change::Same));
    EXPECT_THAT(diff.remarks, ElementsAre(testing::StartsWith("the code is identical")));
    EXPECT_EQ(figure(diff.figures, "Fuselens").remark, "+10.0%");
}

TEST(ReportDiff, RenumberingIsNoChangeButRewiringIs) {
    EXPECT_THAT(changesOf(diffAfter([](FusionReport& fusion) {
                              fusion.ops.insert(fusion.ops.begin() + 1, {"iota", "t1 = iota"});
                              fusion.ops[2].text = "t2 = sum t0";
                              fusion.ops[3] = {"div", "t3 = div t0, t2", {0, 2}};
                          }).ops),
                ElementsAre(Change::Same, Change::Added, Change::Same, Change::Same));
    EXPECT_THAT(
        changesOf(diffAfter([](FusionReport& fusion) { fusion.ops[2] = {"div", "t2 = div t1, t0", {1, 0}}; }).ops),
        ElementsAre(Change::Same, Change::Same, Change::Changed));
}

TEST(ReportDiff, FusionsPairByNameThenInOrderAndDevicesDoNotCompare) {
    Report before = exampleReport();
    Report after = exampleReport();
    before.fusions = {{.name = "old"}, exampleFusion(), {.name = "gone"}};
    after.fusions = {exampleFusion(), {.name = "new"}};
    after.fusions[1].source.definition.statements.emplace_back();
    after.environment["device"] = "Other GPU";
    const ReportDiff diff = diffReports(before, after);
    EXPECT_EQ(diff.fusions.at(0).match, (Match{Change::Same, 1, 0}));
    EXPECT_EQ(diff.fusions.at(1).name, "old → new");
    EXPECT_EQ(diff.fusions.at(2).match, (Match{Change::Removed, 2, std::nullopt}));
    EXPECT_EQ(figure(diff.fusions[0].figures, "Fuselens").remark, "different devices: not compared");
}

TEST(ReportDiff, BesideAnotherCompilerEveryFigureSaysWhoseItIs) {
    Report report = exampleReport();
    report.fusions = {comparedFusion()};
    const FusionDiff diff = diffReports(report, report).fusions.at(0);
    EXPECT_EQ(figure(diff.figures, "Fuselens: across cuts").after, "256 B");
    EXPECT_EQ(figure(diff.figures, "nvFuser: across cuts").after, "0 B");
    EXPECT_EQ(std::ranges::count(diff.figures, "Inductor: across cuts", &FigureDiff::label), 0) << "it is not known";
    EXPECT_EQ(titleOfSegment(diff.segments.at(0)), "Fuselens's segment 0");
}

TEST(ReportDiff, OnlyNoiseLeavesAFusionUnchanged) {
    const auto isUnchangedAt = [](double us) {
        return diffAfter([&](FusionReport& fusion) { fusion.timings["fuselens"] = exampleTiming(us); }).isUnchanged();
    };
    EXPECT_TRUE(isUnchangedAt(50.1));
    EXPECT_FALSE(isUnchangedAt(55));
}

/// A model whose step calls one fusion of 50 µs several times.
Report modelReport(int calls) {
    Report report = exampleReport();
    report.fusions[0].source.role = {"forward", calls};
    report.model.emplace().calls.resize(calls, {.fusion = 0, .pass = "forward"});
    return report;
}

std::vector<std::string> sentencesOnStep(const Report& before, const Report& after) {
    std::vector<std::string> texts;
    std::ranges::transform(diffReports(before, after).step, std::back_inserter(texts), &Span::text);
    return texts;
}

TEST(ReportDiff, AStepIsComparedOverAllItsCalls) {
    EXPECT_THAT(sentencesOnStep(modelReport(4), modelReport(3)),
                ElementsAre("Fuselens: Faster: 150 µs, was 200 µs (-25.0%).",
                            "Fuselens's launches in the fusions: 6, was 8.", "Calls left to PyTorch: 0, was 0."));
    EXPECT_THAT(sentencesOnStep(exampleReport(), modelReport(3)), IsEmpty());
}

TEST(ReportDiff, AStepsEstimateIsNotSetAgainstAMeasurement) {
    Report estimated = modelReport(3);
    estimated.fusions[0].timings.clear();
    estimated.fusions[0].cost.estimatedUs = 10;
    EXPECT_EQ(sentencesOnStep(modelReport(4), estimated).at(0),
              "Fuselens: The step takes ~30.0 µs, was 200 µs. These are not compared, since only one is an estimate.");
}

TEST(ReportDiff, AnEditedModelsUnrelatedFusionsAreNotPaired) {
    Report after = modelReport(1);
    after.fusions[0].name = "other";
    after.fusions[0].source.definition.statements.emplace_back();
    EXPECT_FALSE(diffReports(modelReport(1), after).isEditedModel);
    after.scriptText += "edit()\n";
    const ReportDiff diff = diffReports(modelReport(1), after);
    EXPECT_TRUE(diff.isEditedModel);
    EXPECT_EQ(diff.fusions.at(0).match.change, Change::Added);
    EXPECT_EQ(diff.fusions.at(1).match.change, Change::Removed);
    EXPECT_THAT(diff.fusions.at(0).worse, IsEmpty());
}

TEST(ReportDiff, ANewFusionIsWorseIfItsResultIsWrong) {
    Report after = exampleReport();
    FusionReport& added = after.fusions.emplace_back(exampleReport().fusions[0]);
    added.name = "other";
    added.source.definition.statements.emplace_back();
    added.check = CheckReport{.verdict = Verdict::Wrong};
    const FusionDiff fusion = diffReports(exampleReport(), after).fusions.back();
    EXPECT_EQ(fusion.match.change, Change::Added);
    EXPECT_THAT(fusion.worse, ElementsAre("it is new, and its result is wrong"));
}

} // namespace
} // namespace fuselens
