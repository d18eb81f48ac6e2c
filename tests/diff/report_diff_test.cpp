#include "app/diff/report_diff.h"

#include "app/diff/changes.h"
#include "engine/report/compilers.h"
#include "tests/report/example_report.h"

#include <gmock/gmock.h>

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

} // namespace
} // namespace fuselens
