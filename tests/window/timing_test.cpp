#include "app/window/inspector.h"
#include "tests/window/window_driver.h"
#include "views/timing/history_plot.h"
#include "views/timing/timeline.h"

#include <QAbstractItemModelTester>
#include <QClipboard>
#include <QComboBox>
#include <QDialog>
#include <QFileInfo>
#include <QHeaderView>

namespace fuselens {
namespace {

using testing::ElementsAre;

Report timedReport(double scale = 1, const std::string& device = "Pretend GPU", int day = 1) {
    Report report = chainReport();
    report.environment["device"] = device;
    report.createdAt = "2026-01-0" + std::to_string(day) + "T12:00:00Z";
    addCheck(report.fusions[0], Verdict::Rounding);
    addTimings(report.fusions[0], scale);
    return report;
}

class Times : public WindowDriver {
protected:
    QStringList header() {
        QStringList values;
        for (const char* name : {"Launches", "Time", "Floor", "Beside PyTorch", "Verdict", "Device"})
            values << textOf(name);
        return values;
    }
    QString writeDatabase() {
        Store store(home.filePath("server.db").toStdString(), Store::Mode::CreateIfMissing);
        store.saveAsRun(timedReport(1, "First GPU", 1));
        store.saveAsRun(timedReport(2, "Second GPU", 2));
        store.saveAsRun(timedReport(3, "First GPU", 3));
        return home.filePath("server.db");
    }
};

TEST_F(Times, TheHeaderGivesTheAnswerAndNothingThatWasNotMeasured) {
    open(timedReport());
    EXPECT_THAT(header(), ElementsAre("3 launches", "60.0 µs", "3.00× the floor of 20.0 µs", "op-by-op replay 300 µs",
                                      "✓ correct, within rounding", Has("Pretend GPU, 2026")));
    open(chainReport(), "untimed.json");
    EXPECT_THAT(header(), ElementsAre("3 launches", "", "", "", "", "planned for sm_90"));
    for (const char* empty : {"timing", "check", "history", "output", "roofline"})
        EXPECT_FALSE(window->inspector().isAvailable(empty)) << empty;
}

TEST_F(Times, TheTableSortsByFiguresAndItsRowsStillSelect) {
    open(timedReport());
    EXPECT_THAT(column("Kernel times", 1), ElementsAre("3 launches", "1 launch", "2 launches", "kernel_0", "kernel_1",
                                                       "kernel_2", "elementwise", "reduce<float>"));
    EXPECT_EQ(column("Kernel times", 3)[3], "3.0%");
    EXPECT_EQ(column("Kernel times", 6)[3], "79");
    EXPECT_EQ(column("Kernel times", 6)[6], "") << "the replay's bytes are not known";

    press(QKeySequence("Alt+6, Ctrl+C"));
    EXPECT_THAT(QApplication::clipboard()->text(), Has("kernel_0\t10.0 µs\t3.0%"));

    auto* const table = named<TableView>("Kernel times");
    click(table->header()->viewport(), QPointF(table->header()->sectionViewportPosition(2) + 20, 8));
    EXPECT_THAT(column("Kernel times", 2).mid(0, 3), ElementsAre("5.00 µs", "10.0 µs", "20.0 µs"));
    EXPECT_EQ(table->currentIndex().siblingAtColumn(1).data().toString(), "kernel_2");
    clickRow("Kernel times", 1);
    EXPECT_EQ(selection(), Selection{0});
    EXPECT_THAT(textOf("Code"), Has("void kernel_0("));
}

TEST_F(Times, AProductHasItsRateAndALibrarysOwnLaunchesAreCountedApart) {
    Report report = timedReport();
    FusionReport& fusion = report.fusions[0];
    addEstimates(fusion);
    OpReport& product = fusion.ops[fusion.segments[2].ops[0]];
    product.name = "matmul";
    fusion.ops[product.operands[0]].dtype = DType::BFloat16;
    fusion.segments[2].cost.flops = 1.5e10;
    fusion.timings["fuselens"].activities.push_back({"memset", 2, {0.0}});
    open(report);
    EXPECT_EQ(textOf("Launches"), "3 launches");
    EXPECT_EQ(column("Kernel times", 1)[0], "3 launches, and 1 more inside library calls");
    EXPECT_THAT(column("Kernel times", 4).mid(3, 4), ElementsAre("1.00×", "2.00×", "3.00×", ""));
    EXPECT_EQ(column("Kernel times", 7)[5], "500 TFLOP/s");
    EXPECT_EQ(column("Kernel times", 8)[5], "50%");
    EXPECT_THAT(textOf("Details"), Has("500 TFLOP/s · 50% of peak"));
}

TEST_F(Times, ALossAboveTheKernelsTimeNamesTheHost) {
    Report report = timedReport();
    addEstimates(report.fusions[0]);
    report.fusions[0].callUs["steady_state"] = {{"launch", 200}};
    open(report);
    EXPECT_EQ(textOf("Time lost"), "170 µs lost, with waits for the host");
}

TEST_F(Times, TimelinesShareAScaleMagnifyAndSelect) {
    open(timedReport());
    auto* const timeline = named<Timeline>("Timelines");
    EXPECT_EQ(timeline->spanUs(), 300);
    EXPECT_NEAR(timeline->rectOfSegment(2).width(), 3 * timeline->rectOfSegment(0).width(), 1e-6);
    turnWheel(timeline, {300, 30}, 2);
    EXPECT_LT(timeline->spanUs(), 150);
    click(timeline, timeline->rectOfSegment(1).center());
    EXPECT_EQ(selection(), Selection{1});
}

TEST_F(Times, HostPhasesAndEachOutputsVerdictAreShown) {
    Report report = chainReport();
    addCheck(report.fusions[0], Verdict::Wrong, "interpreter");
    open(report);
    EXPECT_EQ(textOf("Verdict"), "✗ wrong, on the interpreter");
    press(QKeySequence("Alt+8"));
    settle();
    EXPECT_TRUE(says("From script to kernels: 100 ms"));
    press(QKeySequence("Alt+7"));
    settle();
    EXPECT_TRUE(says("CPU interpreter"));
    EXPECT_THAT(column("Verdicts", 5), ElementsAre("[3, 7] is 1, not 2"));
    clickRow("Verdicts", 0);
    EXPECT_EQ(selection(), (Selection{.segment = 2, .ops = {14}}));
}

TEST_F(Times, ADatabaseOpensAtItsNewestRunAndAnyPointOpensAnother) {
    surroundings.hasGpu = false;
    open(writeDatabase());
    EXPECT_EQ(textOf("Time"), "180 µs");
    press(QKeySequence("Alt+9"));
    settle();
    auto* const plot = named<HistoryPlot>("Plot of stored runs");
    ASSERT_EQ(plot->points().size(), 3);
    EXPECT_EQ(plot->points()[0].series, plot->points()[2].series);
    EXPECT_NE(plot->points()[0].series, plot->points()[1].series);

    click(plot, plot->positionOf(1));
    settle();
    EXPECT_THAT(textOf("Device"), Has("Second GPU"));
    press(QKeySequence("Left, Return"));
    settle();
    EXPECT_EQ(textOf("Time"), "60.0 µs");
    press(QKeySequence("Alt+F, U, Return"));
    settle();
    EXPECT_EQ(textOf("Time"), "180 µs");
    EXPECT_EQ(window->workspace().documents().size(), 3);
}

TEST_F(Times, ProfilingStoresARunThatTheNextSessionLists) {
    open(writeScript("#"));
    EXPECT_FALSE(QFileInfo::exists(surroundings.database));
    press(Qt::Key_F7);
    settle();
    EXPECT_EQ(textOf("Time"), "60.0 µs");
    EXPECT_EQ(named<HistoryPlot>("Plot of stored runs")->points().size(), 1);
    start();
    clickRow("Runs", 0);
    settle();
    EXPECT_EQ(textOf("Time"), "60.0 µs");
}

TEST_F(Times, CountersAreReadOnRequestAndShownWithTheKernel) {
    open(writeScript("#"));
    press(Qt::Key_F7);
    settle();
    EXPECT_THAT(textOf("Details"), testing::Not(Has("Hardware counters")));
    press(QKeySequence("Ctrl+Shift+F7"));
    settle();
    EXPECT_THAT(textOf("Details"), testing::AllOf(Has("Hardware counters"), Has("DRAM 87%")));
}

TEST_F(Times, HostTimeGivesAPlansConditionsAndWhyItCompiledAgain) {
    Report report = chainReport();
    report.fusions[0].conditions = {{"input0.size(1) <= 256", "a row must fit in registers"}};
    report.fusions[0].recompileReason = "input0.size(1) is 300";
    open(report);
    raise("host");
    EXPECT_TRUE(says("input0.size(1) <= 256, since a row must fit in registers"));
    EXPECT_TRUE(says("input0.size(1) is 300"));
}

TEST_F(Times, WithNoGpuProfilingSaysSoAndCheckUsesTheInterpreter) {
    surroundings.hasGpu = false;
    open(writeScript("#"));
    press(Qt::Key_F7);
    settle();
    EXPECT_TRUE(says("Timing needs an NVIDIA GPU"));
    EXPECT_TRUE(window->workspace().current()->failures.empty());
    click(named("Check"));
    settle();
    EXPECT_THAT(textOf("Verdict"), Has("on the interpreter"));
}

TEST_F(Times, TheWelcomePageOffersARecordedRun) {
    start();
    click(named("Open a sample run recorded on an H100"));
    settle();
    EXPECT_THAT(textOf("Device"), Has("H100"));
    EXPECT_THAT(column("Kernel times", 0).mid(0, 3), ElementsAre("Fuselens", "copy", "op-by-op replay"));
    press(QKeySequence("Alt+8"));
    settle();
    EXPECT_TRUE(says("The first call of Fuselens: "));
}

TEST_F(Times, RunningARecordAgainLeavesTheRecordAlone) {
    open(timedReport(2, "Far GPU"));
    press(Qt::Key_F6);
    settle();
    EXPECT_THAT(header(), ElementsAre("3 launches", "", "", "", "✓ correct, within rounding", "planned for sm_90"));
    press(QKeySequence("Ctrl+Tab"));
    settle();
    EXPECT_EQ(textOf("Time"), "120 µs");
}

TEST_F(Times, TwoRunsAreComparedSideBySide) {
    open(timedReport(), "before.json");
    Report after = timedReport(2);
    KernelReport& kernel = after.fusions[0].segments[1].kernels[0];
    kernel.block = {128, 1, 1};
    kernel.source.replace(kernel.source.find("tanh"), 4, "sinh");
    open(after, "after.json");
    press(QKeySequence("Alt+R, O, Return"));
    settle();
    EXPECT_THAT(column("Figures compared", 1), testing::Contains("60.0 µs"));
    EXPECT_THAT(column("Figures compared", 2), testing::Contains("120 µs"));
    auto* pages = named<QComboBox>("Page of the result");
    pages->setCurrentText("segment 1, changed: figures");
    EXPECT_THAT(column("Figures compared", 2), testing::Contains("128×1×1"));
    pages->setCurrentText("segment 1, changed: code");
    QApplication::processEvents();
    EXPECT_THAT(textOf("Code before"), Has("tanh"));
    EXPECT_THAT(textOf("Code after"), Has("sinh"));
    EXPECT_THAT(named<CodeView>("Code after")->markedLines(), ElementsAre(4));
}

} // namespace
} // namespace fuselens
