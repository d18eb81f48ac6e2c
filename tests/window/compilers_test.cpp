// The switch between compilers, and what each panel shows of another compiler's work.
#include "tests/report/example_report.h"
#include "tests/window/window_driver.h"

#include <QTabBar>

namespace fuselens {
namespace {

class Compilers : public WindowDriver {
protected:
    void switchTo(int tab) {
        auto* const tabs = named<QTabBar>("Compiler");
        click(tabs, tabs->tabRect(tab).center());
        settle();
    }
    void openCompared() { open(Report{.scriptText = "1\n2\n3\n4\n5\n", .fusions = {comparedFusion()}}); }
};

TEST_F(Compilers, TheSwitchRegroupsTheSameOpsAndSaysWhoseKernelsTheyAre) {
    openCompared();
    EXPECT_THAT(textOf("Whose kernels"), Has("Fuselens's own"));
    EXPECT_THAT(textOf("Difference"), Has("Only Fuselens cuts after T1 (256 B)."));
    EXPECT_THAT(textOf("Fault of the other compiler"), Has("nvFuser's output 0 is wrong"));
    EXPECT_THAT(graph()->scene().edges,
                testing::Contains(testing::Field(&SceneEdge::bytes, Has(" · 256 B, fused by nvFuser"))));

    clickLine("Script", 4);
    switchTo(1);
    EXPECT_THAT(textOf("Whose kernels"), Has("those of nvFuser 0.2.36"));
    EXPECT_EQ(selection(), (Selection{.segment = 0, .ops = {1}}));
    EXPECT_THAT(titles(SceneNode::Kind::Op), testing::ElementsAre("T1 = sum Fuselens cuts", "T2 = div"));
    EXPECT_THAT(textOf("Details"), testing::AllOf(Has("Fuselens cuts here (256 B)"), Has("T9 = broadcast(T8)")));
    EXPECT_THAT(textOf("Code"), Has("void nvfuser_g0("));
    EXPECT_THAT(textOf("Fuselens's code"), Has("void sum("));
    EXPECT_EQ(textOf("Verdict"), "✗ wrong");
    EXPECT_EQ(textOf("Time"), "100 µs");
}

TEST_F(Compilers, ALongReasonIsWrappedOnItsCutsLabel) {
    Report report = {.fusions = {comparedFusion()}};
    const QString reason = QString("This reason is too long for one line. ").repeated(4).trimmed();
    for (CutReport& cut : report.fusions[0].cuts)
        cut.reason = reason.toStdString();
    open(report);
    const auto& edges = graph()->scene().edges;
    const auto edge = std::ranges::find_if(edges, [](const SceneEdge& each) { return !each.reason.isEmpty(); });
    ASSERT_NE(edge, edges.end());
    EXPECT_EQ(edge->reason.count('\n'), 2);
    EXPECT_EQ(edge->reason.simplified(), reason);
    EXPECT_GE(edge->label.height(), 5 * sceneStyle::smallLineHeight);
}

TEST_F(Compilers, AnyCompilersTimingRowSelectsItsSegment) {
    openCompared();
    clickRow("Kernel times", static_cast<int>(column("Kernel times", 1).indexOf("triton_poi_1")));
    settle();
    EXPECT_EQ(window->panels().shown()->compiler(), "inductor");
    EXPECT_EQ(selection(), Selection{1});
    EXPECT_THAT(titles(SceneNode::Kind::Port), testing::ElementsAre("2 unmatched ops"));
    raise("code");
    EXPECT_TRUE(says("No Triton in this Report"));
    EXPECT_EQ(textOf("Floor"), "") << "these times come from another GPU";

    clickRow("Kernel times", static_cast<int>(column("Kernel times", 1).indexOf("sum")));
    settle();
    EXPECT_THAT(textOf("Whose kernels"), Has("Fuselens's own"));
    EXPECT_THAT(textOf("Code"), Has("void sum("));
}

TEST_F(Compilers, ACompilerWithNoDataGivesTheCommandThatRecordsIt) {
    open(chainReport());
    press(QKeySequence("Ctrl+K"));
    settle();
    EXPECT_TRUE(says("--against nvfuser"));
    EXPECT_THAT(textOf("Whose kernels"), Has("No segments or kernels of nvFuser"));
    switchTo(0);
    EXPECT_EQ(titles(SceneNode::Kind::Card).size(), 3);
}

TEST_F(Compilers, NvFuserIsProfiledFromItsEmptyTab) {
    open(writeScript("#"));
    switchTo(1);
    click(named("Profile beside nvFuser"));
    settle();
    EXPECT_THAT(titles(SceneNode::Kind::Card), testing::ElementsAre("pretend"));
}

TEST_F(Compilers, InductorPlansFromItsEmptyTabWithNoGpu) {
    surroundings.hasGpu = false;
    start();
    open(writeScript("#"));
    switchTo(2);
    click(named("Plan with Inductor"));
    settle();
    EXPECT_THAT(titles(SceneNode::Kind::Card), testing::ElementsAre("planned"));
    EXPECT_THAT(textOf("Whose kernels"), Has("Inductor"));
}

TEST_F(Compilers, ADumpWithNoScriptOpensOnItsOwnCompiler) {
    FusionReport dump = {.name = "trace"};
    dump.others["inductor"] = comparedFusion().others.at("inductor");
    open(Report{.fusions = {dump}});
    EXPECT_THAT(titles(SceneNode::Kind::Card), testing::ElementsAre("triton_red_0", "triton_poi_1"));
    EXPECT_THAT(textOf("Whose kernels"), Has("those of Inductor, as read from trace.json"));
    switchTo(0);
    EXPECT_TRUE(says("Fuselens has not planned this fusion"));
}

} // namespace
} // namespace fuselens
