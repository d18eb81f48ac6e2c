#include "engine/report/counter_table.h"
#include "engine/report/experiment_text.h"
#include "engine/report/fusion_tables.h"
#include "engine/report/launch_counts.h"
#include "engine/report/overview_table.h"
#include "engine/report/sentences.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"
#include "tests/report/example_report.h"

#include <gmock/gmock.h>

namespace fuselens {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string> textsOf(const std::vector<Span>& spans) {
    std::vector<std::string> texts(spans.size());
    std::ranges::transform(spans, texts.begin(), &Span::text);
    return texts;
}

/// Gives the header and then each row, with "|" between the cells.
std::vector<std::string> linesOf(const Table& table) {
    std::vector<std::string> titles(table.columns.size());
    std::ranges::transform(table.columns, titles.begin(), &TableColumn::title);
    std::vector<std::string> lines = {joined(titles, "|")};
    for (const Line& row : table.rows)
        lines.push_back(joined(textsOf(row), "|"));
    return lines;
}

/// x → exp → cast → sum, which Fuselens fuses and nvFuser cuts after the cast.
FusionReport cutAfterCast() {
    FusionReport fusion;
    fusion.source.definition.valueNames = {"x", "y", "y", "total"};
    fusion.ops = {{"input", "", {}, {250}, DType::Float, 1, "x", 0},
                  {"exp", "", {0}, {250}, DType::Float, 2, "y", 1},
                  {"cast", "", {1}, {250}, DType::Half, 3, "y", 2},
                  {"sum", "", {2}, {}, DType::Half, 4, "total", 3}};
    fusion.segments = {{.scheduler = "full reduction", .ops = {1, 2, 3}}};
    fusion.launches = 1;
    OtherCompilation& nvfuser = fusion.others["nvfuser"];
    nvfuser.segments = {otherSegment("pointwise"), otherSegment("reduction")};
    nvfuser.segments[0].ops = {1, 2};
    nvfuser.segments[1].ops = {3};
    nvfuser.cuts = {otherCut(0, 1)};
    nvfuser.cuts[0].values = {2};
    return fusion;
}

TEST(Tables, CountersShowOnlyWhatWasCountedAndTheMainStalls) {
    FusionReport fusion = comparedFusion();
    EXPECT_THAT(counterTable(fusion).rows, IsEmpty());
    fusion.timings["fuselens"].activities[1].counters = {
        {"dram__throughput.avg.pct_of_peak_sustained_elapsed", 81.4},
        {"l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio", 16},
        {"l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_st.ratio", 0},
        {"smsp__average_warps_issue_stalled_barrier_per_issue_active.ratio", 3},
        {"smsp__average_warps_issue_stalled_long_scoreboard_per_issue_active.ratio", 6},
        {"smsp__average_warps_issue_stalled_wait_per_issue_active.ratio", 1}};
    EXPECT_THAT(linesOf(counterTable(fusion)),
                ElementsAre("Run by|Kernel|DRAM|Sectors/load|Warps wait for",
                            "Fuselens|divide|81%|16.0|global memory 60%, a barrier 30%"));
    EXPECT_EQ(counterFacts(fusion, ownCompiler, 1, 0).rows.size(), 1);
    EXPECT_THAT(counterFacts(fusion, ownCompiler, 0, 0).rows, IsEmpty());
}

TEST(Tables, ConditionsComeWithTheirReasons) {
    FusionReport fusion;
    EXPECT_THAT(conditionTable(fusion).rows, IsEmpty());
    fusion.conditions = {{"input0.size(1) <= 256", "rows of other lengths get another schedule"}};
    EXPECT_THAT(linesOf(conditionTable(fusion)),
                ElementsAre("Condition|Reason", "input0.size(1) <= 256|rows of other lengths get another schedule"));
}

TEST(Tables, TimesThatWereImportedAreNotSetAgainstThisRun) {
    const FusionReport fusion = comparedFusion();
    EXPECT_THAT(
        linesOf(timingTable(fusion, timingRows(fusion))),
        ElementsAre("Run by|Kernel|Time|Spread|× floor|Bytes|GB/s",
                    "Fuselens|2 launches|50.0 µs|1.0%|1.25×|3.07 kB|0.1", "copy|total|40.0 µs|1.0%|1.00×|3.07 kB|0.1",
                    "op-by-op replay|total|400 µs|1.0%|10.00×|3.07 kB|0.0",
                    "Inductor|2 launches on Far GPU|30.0 µs||||", "nvFuser|1 launch|100 µs|1.0%|2.50×|3.07 kB|0.0",
                    "Fuselens|sum|20.0 µs|1.0%|1.80×|1.28 kB|0.1", "Fuselens|divide|30.0 µs|1.0%|1.04×|3.33 kB|0.1",
                    "Inductor|triton_red_0|10.0 µs||||", "Inductor|triton_poi_1|20.0 µs||||",
                    "nvFuser|nvfuser_g0|100 µs|1.0%|2.50×||"));
    EXPECT_THAT(textsOf(headlinesOf(fusion, ownCompiler, "FILE")),
                ElementsAre(testing::StartsWith("2 launches, 2 segments"),
                            "50.0 µs, 1.25× the floor, 8.00× faster than op-by-op replay, 2.00× faster than nvFuser",
                            "nvFuser: 1 launch, 100 µs, wrong results. Fuselens: 2 launches, 50.0 µs. Only Fuselens "
                            "cuts after T1 (256 B).",
                            "nvFuser's output 0 is wrong: [0, 3] is 1, not 2",
                            "Inductor: 2 segments, 30.0 µs on Far GPU. Fuselens: 2 launches, 50.0 µs."));
}

TEST(Tables, FiguresThatAreNotKnownHaveNoColumn) {
    const FusionReport fusion = comparedFusion();
    EXPECT_THAT(linesOf(kernelTable(fusion, "nvfuser")), ElementsAre("Segment|Kernel|Grid", "0|nvfuser_g0|4×1×1"));
    EXPECT_THAT(linesOf(cutTable(fusion, "inductor")), ElementsAre("Cut|Reason", "0 → 1|No reason was recorded."));
    EXPECT_EQ(textOf(inlineFacts(segmentFacts(fusion, "nvfuser", 0))),
              "ops 2, unmatched ops 1, lines 4-5, time 100 µs");
}

TEST(Tables, HostTimesSayWhoseTheyAreAndListACompileOnce) {
    FusionReport fusion;
    fusion.hostMs = {{"read", 1}};
    fusion.callUs = {{"steady_state", {{"launch", 4}}}, {"nvfuser_first_call", {{"total", 8e5}}}};
    fusion.others["nvfuser"].hostMs = fusion.others["inductor"].hostMs = {{"compile", 800}};
    std::vector<std::string> titles;
    for (const HostTime& time : hostTimes(fusion))
        titles.push_back(time.title);
    EXPECT_THAT(titles, ElementsAre("From script to Fuselens's kernels", "A warm call of Fuselens",
                                    "The first call of nvFuser", "Compiling with Inductor"));
}

TEST(Tables, AShortenedCheckKeepsItsBadResults) {
    CheckReport check = {.outputs = std::vector<OutputCheck>(5, {"output 0"})};
    check.outputs.back() = {"input 7", Verdict::Wrong};
    Table table = checkTable(exampleFusion(), check);
    table.shorten(2);
    EXPECT_THAT(linesOf(table),
                ElementsAre("Result|Type|Verdict|Relative error", "input 7||wrong|0", "output 0|Float[8, 64]|exact|0"));
    EXPECT_THAT(table.caption, testing::StartsWith("… and 3 more."));
}

TEST(Comparison, ACutThatOnlyTheOtherCompilerMakesCanBeTried) {
    FusionReport fusion = cutAfterCast();
    EXPECT_EQ(describeDifference(fusion, "nvfuser"),
              "nvFuser: 2 segments. Fuselens: 1 launch. Only nvFuser cuts after y (500 B).");
    EXPECT_THAT(cutsToTry(fusion, "nvfuser"), ElementsAre(2));
    EXPECT_THAT(textsOf(headlinesOf(fusion, "nvfuser", "FILE")),
                Contains("Try these cuts: fuselens what-if FILE --cut y#2"));
    fusion.source.definition.valueNames[2] = "$(y)";
    EXPECT_THAT(textsOf(headlinesOf(fusion, "nvfuser", "FILE")),
                Contains("Try these cuts: fuselens what-if FILE --cut %2"));
}

TEST(Comparison, TheCommandThatTriesCutsPicksItsFusion) {
    Report report{.fusions = {cutAfterCast(), cutAfterCast()}};
    const auto lastHeadline = [&](int fusion, bool isNarrowed) {
        return headlinesOf(report.fusions[fusion], "nvfuser", argumentsOfFusion(report, fusion, isNarrowed))
            .back()
            .text;
    };
    EXPECT_EQ(lastHeadline(1, false), "Try these cuts: fuselens what-if FILE --fusion 1 --cut y#2");
    EXPECT_EQ(lastHeadline(0, true), "Try these cuts: fuselens what-if FILE --fusion NAME --cut y#2");
    report.fusions[1].source.whatIf.allowsTf32 = true;
    EXPECT_EQ(lastHeadline(0, false), "Try these cuts: fuselens what-if FILE --fusion NAME --cut y#2");
    EXPECT_THAT(lastHeadline(1, false), testing::Not(testing::HasSubstr("what-if")));
    report.fusions.pop_back();
    EXPECT_EQ(lastHeadline(0, false), "Try these cuts: fuselens what-if FILE --cut y#2");
}

TEST(Comparison, AStepGivesEachCompilersLaunchesOverAllItsCalls) {
    Report report = exampleReport();
    report.fusions[0].source.role = {"forward", 3};
    report.model.emplace().calls.resize(3, {.fusion = 0, .pass = "forward"});
    EXPECT_EQ(compareLaunchesOfStep(report), "");

    OtherCompilation& inductor = report.fusions[0].others["inductor"];
    inductor.origin = OtherCompilation::Origin::Planned;
    inductor.segments.resize(4, {.libraryCall = "extern_kernels.mm"});
    const auto plannedLaunches = [&] {
        const Table table = overviewTable(overviewOf({{"step.py", std::make_shared<Report>(report)}}), {0});
        const auto column = std::ranges::find(table.columns, "Inductor's launches", &TableColumn::title);
        return table.rows.at(0).at(column - table.columns.begin()).text;
    };
    EXPECT_THAT(compareLaunchesOfStep(report), testing::HasSubstr(": 6 by Fuselens, at least 12 by Inductor."));
    EXPECT_EQ(plannedLaunches(), "≥12");
    inductor.launches = 5;
    EXPECT_THAT(compareLaunchesOfStep(report), testing::HasSubstr(": 6 by Fuselens, 15 by Inductor."));
    EXPECT_EQ(plannedLaunches(), "15");
}

TEST(Comparison, ABroadcastAtACutStandsForWhatItRepeats) {
    FusionReport fusion = cutAfterCast();
    fusion.ops[1].shape = {25};
    fusion.ops[1].dtype = fusion.ops[2].dtype;
    fusion.ops[2].name = "broadcast";
    EXPECT_THAT(describeDifference(fusion, "nvfuser"), testing::EndsWith("cuts after y (50 B)."));
    EXPECT_EQ(bytesOfCut(fusion, fusion.others.at("nvfuser").cuts[0]), 50);
    EXPECT_THAT(cutsToTry(fusion, "nvfuser"), ElementsAre(1));
}

TEST(Comparison, CutsOnEitherSideOfACastAreTheSameCut) {
    FusionReport fusion = cutAfterCast();
    fusion.segments = {{.ops = {1}}, {.ops = {2, 3}}};
    fusion.cuts = {{.from = 0, .to = 1, .values = {1}}};
    EXPECT_THAT(compareCuts(fusion, ownCompiler).at(0).fusedBy, IsEmpty());
    EXPECT_THAT(compareCuts(fusion, "nvfuser").at(0).fusedBy, IsEmpty());
    EXPECT_THAT(cutsToTry(fusion, "nvfuser"), IsEmpty());
}

TEST(Comparison, CutsBeforeAndAfterTheScalingOfASumAreTheSameCut) {
    FusionReport fusion = cutAfterCast();
    fusion.ops = {{.name = "input", .shape = {8, 64}},
                  {.name = "sum", .operands = {0}, .shape = {64}},
                  {.name = "neg", .operands = {1}, .shape = {64}},
                  {.name = "broadcast", .operands = {2}, .shape = {8, 64}},
                  {.name = "add", .operands = {0, 3}, .shape = {8, 64}}};
    fusion.segments = {{.ops = {1, 2}}, {.ops = {3, 4}}};
    fusion.cuts = {{.from = 0, .to = 1, .values = {2}}};
    OtherCompilation& other = fusion.others.at("nvfuser");
    other.segments = {{.ops = {1}}, {.ops = {2, 3, 4}}};
    other.cuts = {{.from = 0, .to = 1, .values = {1}}};
    EXPECT_THAT(compareCuts(fusion, ownCompiler).at(0).fusedBy, IsEmpty());
    EXPECT_THAT(compareCuts(fusion, "nvfuser").at(0).fusedBy, IsEmpty());

    other.segments = {{.ops = {1, 2, 3, 4}}};
    other.cuts.clear();
    EXPECT_THAT(compareCuts(fusion, ownCompiler).at(0).fusedBy, ElementsAre("nvfuser"));
}

/// x → `first` → `second` → exp. Fuselens cuts after `second`, and nvFuser cuts after `first`.
FusionReport cutOneOpApart(const std::string& first, const std::string& second) {
    FusionReport fusion = cutAfterCast();
    fusion.ops = {{.name = "input", .shape = {8, 64}},
                  {.name = first, .operands = {0}, .shape = {64}},
                  {.name = second, .operands = {1}, .shape = {64}},
                  {.name = "exp", .operands = {2}, .shape = {64}}};
    fusion.segments = {{.ops = {1, 2}}, {.ops = {3}}};
    fusion.cuts = {{.from = 0, .to = 1, .values = {2}}};
    OtherCompilation& other = fusion.others.at("nvfuser");
    other.segments = {{.ops = {1}}, {.ops = {2, 3}}};
    other.cuts = {{.from = 0, .to = 1, .values = {1}}};
    return fusion;
}

TEST(Comparison, OnlyAReductionsScalingLeavesTwoCutsTheSame) {
    EXPECT_THAT(compareCuts(cutOneOpApart("sum", "rsqrt"), ownCompiler).at(0).fusedBy, IsEmpty());
    for (const FusionReport& fusion : {cutOneOpApart("matmul", "gelu"), cutOneOpApart("matmul", "neg"),
                                       cutOneOpApart("gather", "neg"), cutOneOpApart("sum", "gelu")}) {
        SCOPED_TRACE(fusion.ops[1].name + " and " + fusion.ops[2].name);
        EXPECT_THAT(compareCuts(fusion, ownCompiler).at(0).fusedBy, ElementsAre("nvfuser"));
        EXPECT_THAT(compareCuts(fusion, "nvfuser").at(0).fusedBy, ElementsAre(ownCompiler));
    }
}

TEST(Comparison, ASecondCutAfterAReductionIsADifference) {
    FusionReport fusion = cutOneOpApart("sum", "neg");
    fusion.segments = {{.ops = {1}}, {.ops = {2}}, {.ops = {3}}};
    fusion.cuts = {{.from = 0, .to = 1, .values = {1}}, {.from = 1, .to = 2, .values = {2}}};
    EXPECT_THAT(compareCuts(fusion, ownCompiler).at(0).fusedBy, IsEmpty());
    EXPECT_THAT(compareCuts(fusion, ownCompiler).at(1).fusedBy, ElementsAre("nvfuser"));
}

TEST(Comparison, UnmatchedOpsAreListedAndProveNoDifference) {
    const FusionReport fusion = comparedFusion();
    EXPECT_THAT(unmatchedOpsOf(fusion, "inductor"), ElementsAre(1, 2));
    EXPECT_THAT(unmatchedOpsOf(fusion, "nvfuser"), IsEmpty());
    EXPECT_THAT(compareCuts(fusion, ownCompiler).at(0).fusedBy, ElementsAre("nvfuser"));
}

TEST(Wording, ShortensSignaturesToTheirOperation) {
    const std::string at = "at::native::";
    EXPECT_EQ(shortKernelName("pointwise_1f2e"), "pointwise_1f2e");
    EXPECT_EQ(shortKernelName("Memset (Device)"), "Memset (Device)");
    EXPECT_EQ(shortKernelName("CudaCodeGen::kernel1(CudaCodeGen::Tensor<float, (int)4>, CudaCodeGen::Tenso…"),
              "kernel1");
    EXPECT_EQ(shortKernelName("void " + at + "(anonymous namespace)::Cat<int, 4>(int)"), "Cat");
    EXPECT_EQ(shortKernelName("void " + at + "each<4, " + at + "exp_kernel_cuda(at::Iterator&)::{lambda()#2}>(int)"),
              "exp (each)");
    EXPECT_EQ(
        shortKernelName("void each<" + at + "gpu_kernel_impl<" + at + "AUnaryFunctor<" + at + "MulFunctor<float>>>>()"),
        "MulFunctor (each)");
}

} // namespace
} // namespace fuselens
