// The Overview and the panels that follow its row, for one fusion, a folder and a model's step.
#include "app/system/files.h"
#include "app/window/inspector.h"
#include "engine/report/json.h"
#include "tests/window/window_driver.h"
#include "views/overview/findings_panel.h"
#include "views/overview/memory_panel.h"
#include "views/overview/overview_tree.h"
#include "views/overview/roofline_panel.h"
#include "views/overview/step_panel.h"

#include <QClipboard>
#include <QComboBox>
#include <QFile>
#include <QHeaderView>
#include <QLineEdit>
#include <QMenu>
#include <QPushButton>

namespace fuselens {
namespace {

using testing::AllOf;
using testing::ElementsAre;

class Ranking : public WindowDriver {
protected:
    /// Its scripts take 60, 300 and 120 µs against a floor of 30, and a fourth has an error.
    void openFolder() {
        writeScript("# takes 1", "suite/a.py");
        writeScript("# takes 5", "suite/b.py");
        writeScript("# takes 2", "suite/inner/c.py");
        writeScript("# error", "suite/d.py");
        open(home.filePath("suite"));
    }
    OverviewTree* tree() { return named<OverviewTree>("Overview"); }
    int columnOf(const QString& title) {
        for (int column = 0; column < tree()->model()->columnCount(); ++column)
            if (tree()->model()->headerData(column, Qt::Horizontal).toString().startsWith(title))
                return column;
        throw std::runtime_error("no column is titled " + title.toStdString());
    }
    QStringList cells(const QString& title) { return column("Overview", columnOf(title)); }
    void pick(const QString& name) {
        clickRow("Overview", static_cast<int>(cells("Name").indexOf(name)));
        settle();
    }
    QString marked() { return tree()->currentIndex().siblingAtColumn(0).data().toString(); }
};

TEST_F(Ranking, AFusionsRowsAreItsKernelsAndFollowTheSelection) {
    Report report = chainReport();
    addEstimates(report.fusions[0]);
    open(report);
    EXPECT_THAT(cells("Time"), ElementsAre("~60.0 µs", "~30.0 µs", "~20.0 µs", "~10.0 µs"));
    EXPECT_THAT(cells("Lost"), ElementsAre("~30.0 µs", "~20.0 µs", "~10.0 µs", "0"));
    EXPECT_EQ(textOf("Floor"), "2.00× the floor of ~30.0 µs");
    EXPECT_EQ(selection(), Selection{2});
    press(Qt::Key_Down);
    settle();
    EXPECT_EQ(selection(), Selection{1});
    click(graph(), pointOf({0}));
    EXPECT_EQ(tree()->currentIndex().row(), 2);

    addTimings(report.fusions[0], 2);
    open(report, "timed.json");
    EXPECT_EQ(cells("Time").front(), "120 µs") << "a measured time replaces the estimate";
}

TEST_F(Ranking, AFolderIsRankedByTimeLostAndStartsOnItsWorstScript) {
    openFolder();
    EXPECT_THAT(cells("Name"), ElementsAre("suite", "d", "b", "inner/c", "a"));
    EXPECT_THAT(cells("Lost"), ElementsAre("~390 µs", "", "~270 µs", "~90.0 µs", "~30.0 µs"));
    EXPECT_THAT(cells("Share"), ElementsAre("100%", "", "62%", "25%", "12%"));
    EXPECT_EQ(cells("Check")[1], "failed");
    EXPECT_EQ(marked(), "b");
    EXPECT_THAT(textOf("Script"), Has("# takes 5"));
    EXPECT_THAT(textOf("Details"), Has("Registers 40")) << "the chosen script has been compiled";

    pick("d");
    EXPECT_THAT(textOf("Message"), Has("d.py:5: unknown op"));
    pick("a");
    EXPECT_EQ(textOf("Message"), "");
    EXPECT_EQ(textOf("Time"), "~60.0 µs");
    click(named("Go up to suite"));
    settle();
    EXPECT_EQ(textOf("Time"), "~480 µs");
    press(QKeySequence("Ctrl+W"));
    EXPECT_TRUE(window->workspace().documents().empty());
}

TEST_F(Ranking, SortsFiltersCopiesAndOffersMoreColumns) {
    openFolder();
    QHeaderView* const header = tree()->header();
    click(header->viewport(), QPointF(30, 8));
    EXPECT_THAT(cells("Name"), ElementsAre("suite", "a", "b", "d", "inner/c"));
    click(header->viewport(), QPointF(header->sectionViewportPosition(columnOf("Time")) + 20, 8));
    EXPECT_THAT(cells("Name"), ElementsAre("suite", "b", "inner/c", "a", "d")) << "figures start with the largest";

    press(QKeySequence("Alt+1, Ctrl+C, Ctrl+F"));
    EXPECT_THAT(QApplication::clipboard()->text(), Has("inner/c\tf32 64×1024\t~120 µs"));
    type("inner/");
    EXPECT_THAT(cells("Name"), ElementsAre("suite", "inner/c"));
    press(QKeySequence::SelectAll);
    press(Qt::Key_Delete);
    EXPECT_EQ(cells("Name").size(), 5);

    EXPECT_TRUE(tree()->isColumnHidden(columnOf("FLOPs")));
    Q_EMIT header->customContextMenuRequested({5, 5});
    auto* const menu = qobject_cast<QMenu*>(QApplication::activePopupWidget());
    ASSERT_NE(menu, nullptr);
    click(menu, menu->actionGeometry(menu->actions().at(columnOf("FLOPs") - 1)).center());
    EXPECT_FALSE(tree()->isColumnHidden(columnOf("FLOPs")));
}

TEST_F(Ranking, TenRowsFitASmallScreenWithNoSidewaysScrolling) {
    for (int script = 1; script <= 12; ++script)
        writeScript("# takes 2", QString("suite/script_%1.py").arg(script));
    start();
    window->resize(1366, 768);
    open(home.filePath("suite"));
    EXPECT_GE(tree()->viewport()->height(), 11 * tree()->visualRect(tree()->currentIndex()).height());
    EXPECT_LE(tree()->header()->length(), tree()->viewport()->width());
}

TEST_F(Ranking, WhatASmallScreenHasNoRoomForIsGivenInWords) {
    Report report = chainReport();
    FusionReport& fusion = report.fusions[0];
    addEstimates(fusion);
    addTimings(fusion);
    addCheck(fusion, Verdict::Wrong);
    fusion.timings["nvfuser"] = fusion.timings["torch_compile"] = fusion.timings["eager"];
    fusion.segments[2].scheduler = "a scheduler whose name is far too long to stand beside";
    fusion.segments[2].kernels[0].accesses[0] = {
        .op = 10, .strides = {311904, 12996, 114, 1}, .layout = "channels-last", .bytes = 77'000'000, .sectorUse = 1};
    fusion.ops[10].shape = {128, 24, 114, 114};
    fusion.check->outputs[0].detail = "[3, 7] is 1.0000001, but the reference has 2.0000002, with an error of 1e-7";
    start();
    window->resize(1366, 768);
    open(report);
    const auto heightOfRow = [&](int row) { return tree()->visualRect(tree()->indexOfRow(row)).height(); };
    EXPECT_GT(heightOfRow(1), heightOfRow(2)) << "the long subtitle takes a second line";
    EXPECT_LE(tree()->header()->length(), tree()->viewport()->width());
    EXPECT_EQ(cells("Fuselens").front(), "60.0 µs") << "beside other compilers, the time says whose it is";
    EXPECT_THAT(textOf("Columns with no room"), Has("Shape f32 128×24×114×114"));
    click(named("Columns…"));
    auto* const menu = qobject_cast<QMenu*>(QApplication::activePopupWidget());
    ASSERT_NE(menu, nullptr);
    click(menu, menu->actionGeometry(menu->actions().at(columnOf("Shape") - 1)).center());
    settle();
    EXPECT_FALSE(tree()->isColumnHidden(columnOf("Shape")));
    EXPECT_THAT(textOf("Columns with no room"), testing::Not(Has("Shape")));

    const auto overflowOfFirstRow = [&](const QString& name) {
        const auto* const table = named<TableView>(name);
        settle();
        return table->overflowOf(table->model()->index(0, 0));
    };
    EXPECT_THAT(overflowOfFirstRow("Tensors"), Has("Strides [311904, 12996, 114, 1]"));
    EXPECT_THAT(overflowOfFirstRow("Verdicts"), Has("with an error of 1e-7"));
    window->resize(2560, 1200);
    EXPECT_EQ(overflowOfFirstRow("Tensors"), "");
    EXPECT_EQ(textOf("Columns with no room"), "");
}

TEST_F(Ranking, ATotalInMillisecondsIsNotClippedAmongMicroseconds) {
    Report report = chainReport();
    addEstimates(report.fusions[0]);
    report.fusions.resize(40, report.fusions[0]);
    open(report);
    const QString total = cells("Time").front();
    ASSERT_EQ(total, "~2.40 ms");
    constexpr int padding = 12;
    EXPECT_GE(tree()->columnWidth(columnOf("Time")), tree()->fontMetrics().horizontalAdvance(total) + padding);
}

TEST_F(Ranking, CallsOfOneOpInOneModuleAreToldApartByShapeAndThenByLine) {
    Report report = stepReport({.layers = 1, .blocks = 3});
    std::vector<PyTorchWork>& variants = report.model->leftToPytorch[0].variants;
    variants.resize(3, variants[0]);
    variants[2].shape = {8, 16};
    for (int turn = 0; StepCall & call : report.model->calls) {
        call.variant = call.left ? turn++ % 3 : 0;
        call.location = {"model.py", 1 + call.variant};
    }
    open(report);
    EXPECT_THAT(cells("Name"), testing::IsSupersetOf({"mm 64×1024, line 1", "mm 64×1024, line 2", "mm 8×16"}));
}

TEST_F(Ranking, AFolderSavesExportsAndIsProfiledAsOne) {
    openFolder();
    const QStringList ranking = cells("Lost");
    window->workspace().saveReport(home.filePath("saved.json"));
    press(QKeySequence("Ctrl+E"));
    named<QComboBox>("Format")->setCurrentText("A summary, as Markdown for an issue");
    named<QLineEdit>("Into the folder")->setText(home.filePath("out"));
    click(named("&Export"));
    settle();
    const std::string summary = readFile(home.filePath("out/suite.md").toStdString());
    EXPECT_LT(summary.find("Stored twice"), summary.find("## Fusion of b.py"));
    EXPECT_LT(summary.find("## Fusion of b.py"), summary.find("## Fusion of a.py"));
    named("Outcome")->window()->close();

    start();
    open(home.filePath("saved.json"));
    EXPECT_THAT(cells("Lost"), testing::UnorderedElementsAreArray(ranking));
    EXPECT_EQ(marked(), "b");

    open(home.filePath("suite"));
    pick("suite");
    press(Qt::Key_F7);
    settle();
    start();
    EXPECT_THAT(column("Runs", 0), ElementsAre(Has("and 2 more")));
    clickRow("Runs", 0);
    settle();
    EXPECT_THAT(cells("Time"), ElementsAre("180 µs", "60.0 µs", "60.0 µs", "60.0 µs"));
}

TEST_F(Ranking, ReloadingAFolderFindsNewScriptsAndKeepsTheRow) {
    openFolder();
    pick("a");
    QFile::remove(home.filePath("suite/d.py"));
    writeScript("# takes 9", "suite/e.py");
    press(Qt::Key_F5);
    ASSERT_TRUE(waitFor([&] { return cells("Name") == QStringList{"suite", "e", "b", "inner/c", "a"}; }));
    settle();
    EXPECT_EQ(marked(), "a");

    QDir(home.path()).mkdir("empty");
    open(home.filePath("empty"));
    EXPECT_THAT(textOf("Message"), Has("empty: it holds no *.py files"));
}

TEST_F(Ranking, AFindingIsShownTriedAndTotalled) {
    openFolder();
    EXPECT_EQ(textOf("Difference"), "");
    pick("suite");
    EXPECT_EQ(textOf("Difference"), "This is b, the fusion here that loses the most.");
    EXPECT_THAT(textOf("Finding"), Has("Stored twice, ~"));
    EXPECT_TRUE(says("b, line 17") && says("For the model's author: return a view.") && says("3 places"));
    click(named("Show"));
    settle();
    EXPECT_EQ(marked(), "b");
    EXPECT_EQ(selection(), (Selection{.segment = 2, .ops = {14}}));
    EXPECT_TRUE(window->inspector().isInFront("tensors"));
    EXPECT_THAT(textOf("The selected access"), Has("T14 is Float[64, 1024]. The kernel stores"));

    QStringList tried;
    QObject::connect(window->inspector().findings, &FindingsPanel::tryWanted, [&](const Finding& finding) {
        tried << window->workspace().current()->title + ": " + finding.experiment.title.c_str();
    });
    pick("a");
    click(named("Try"));
    EXPECT_THAT(tried, ElementsAre("a.py: Return a view"));

    settle();
    click(named("Stored twice"));
    EXPECT_FALSE(cells("Name").contains("d"));
}

TEST_F(Ranking, AStepGroupsItsCallsByModuleAndItsSharesAddUp) {
    open(stepReport({.layers = 4, .isRecorded = true}));
    EXPECT_EQ(textOf("Name"), "block0");
    EXPECT_EQ(textOf("Time"), "280 µs in 4 calls");
    EXPECT_THAT(cells("Name"),
                ElementsAre("model", "backward", "layers.0–3", "block0", "linear0", "GPU idle", "forward"));
    EXPECT_THAT(cells("Share"), ElementsAre("100%", "56%", "50%", "39%", "11%", "5.6%", "44%"));

    pick("linear0");
    EXPECT_TRUE(says("This op is left to PyTorch. cuBLAS is faster."));
    EXPECT_TRUE(window->inspector().isInFront("step"));
    EXPECT_THAT(named<CodeView>("Script")->markedLines(), ElementsAre(2));
    EXPECT_THAT(textOf("Details"), AllOf(Has("FLOP/s 100 TFLOP/s"), Has("10% of peak")));
    pick("model");
    EXPECT_THAT(textOf("Details"), AllOf(Has("Graph breaks"), Has("Peak memory is 8.00 MB")));

    click(named("By module"));
    settle();
    EXPECT_THAT(cells("Time"), ElementsAre("720 µs", "280 µs", "200 µs", "80.0 µs", "80.0 µs", "80.0 µs"));
}

TEST_F(Ranking, NumberedModulesShareOneRowThatNamesTheirRange) {
    Report report = stepReport({.layers = 3});
    for (StepCall& call : report.model->calls)
        call.location.module.erase(0, std::string_view("layers.").size());
    // A fusion that spans two layers belongs to their list, which here is the model itself.
    report.model->calls.back().location.module = "";
    open(report);
    EXPECT_THAT(cells("Name"), ElementsAre("model", "backward", "layers 0–2", "block0", "linear0", "mm", "forward"));
    pick("forward");
    EXPECT_TRUE(says("in layers 0–2"));
}

TEST_F(Ranking, TheStepsCardsFoldLayersGiveReasonsAndLeadToGraphs) {
    open(stepReport({.layers = 32}));
    QWidget* const canvas = named("Calls of the step");
    const std::vector<StepCard> cards = window->inspector().step->cards();
    ASSERT_EQ(cards.size(), 5);
    EXPECT_EQ(cards[1].title + ": " + cards[1].detail, "mm · linear0: cuBLAS is faster.");
    EXPECT_EQ(cards[1].repeats, 32);
    EXPECT_EQ(cards[4].section, "graph breaks");
    click(canvas, cards[1].rect.center());
    settle();
    EXPECT_EQ(textOf("Name"), "linear0");
    press(Qt::Key_Left);
    settle();
    EXPECT_TRUE(window->inspector().isInFront("step"));
    press(Qt::Key_Return);
    settle();
    EXPECT_TRUE(window->inspector().isInFront("graph"));
    EXPECT_EQ(window->panels().shown()->fusion().name, "forward_0");
}

TEST_F(Ranking, SourceNamesTheLineOfALibraryThatItCannotShow) {
    Report report = stepReport({.layers = 1});
    for (StepCall& call : report.model->calls)
        call.location = {"library/layers.py", 81};
    open(report);
    EXPECT_THAT(textOf("File on show"), Has("Called at layers.py:81"));
}

TEST_F(Ranking, SourceShowsTheImportedFileOfAModel) {
    Report report = stepReport({.layers = 1});
    report.scriptPath = write("model.py", report.scriptText).toStdString();
    write("blocks.py", "class Block:\n    def forward(self): pass\n");
    for (StepCall& call : report.model->calls)
        call.location.file = "blocks.py";
    for (OpReport& op : report.fusions[1].ops)
        op.location = Location{"blocks.py", 2};
    open(report);
    EXPECT_EQ(textOf("File on show"), "blocks.py");
    EXPECT_THAT(textOf("Script"), Has("class Block"));
    EXPECT_THAT(named<CodeView>("Script")->markedLines(), ElementsAre(2));

    report.scriptText += "# It has been edited since.\n";
    open(report, "stale.json");
    EXPECT_THAT(textOf("Script"), Has("edited since"));
}

TEST_F(Ranking, PointsOfTheRooflineAndSpansOfMemorySelect) {
    Report report = chainReport();
    addEstimates(report.fusions[0]);
    open(report);
    auto* const roofline = static_cast<RooflinePanel*>(named("Roofline"));
    EXPECT_GT(roofline->positionOf(1).y(), roofline->positionOf(3).y()) << "equal work in more time lies lower";
    click(roofline, roofline->positionOf(3));
    EXPECT_EQ(selection(), Selection{0});

    auto* const memory = static_cast<MemoryPanel*>(named("Memory over time"));
    // Three inputs, and the results of two neighbouring segments.
    EXPECT_EQ(memory->accessibleDescription(), "Peak memory is ~1.31 MB, in segment 1.");
    click(memory, memory->rectOfSpan(1).center());
    EXPECT_EQ(selection(), Selection{1});
}

TEST_F(Ranking, RightClicksSelectATensorOrACardBeforeTheyAskForAMenu) {
    open(chainReport());
    std::vector<Selection> asked;
    QObject::connect(&window->panels(), &PanelGroup::menuWanted, [&] {
        asked.push_back(selection());
        if (QWidget* const menu = QApplication::activePopupWidget())
            menu->close();
    });
    const auto rightClick = [](QWidget* widget, QPoint position) {
        QTest::mouseClick(widget, Qt::RightButton, {}, position);
        QContextMenuEvent event(QContextMenuEvent::Mouse, position, widget->mapToGlobal(position));
        QApplication::sendEvent(widget, &event);
    };
    rightClick(graph(), pointOf({1}));
    auto* const tensors = named<TableView>("Tensors");
    EXPECT_THAT(column("Tensors", 1), ElementsAre("T5", "T9"));
    rightClick(tensors->viewport(), tensors->visualRect(tensors->model()->index(1, 1)).center());
    EXPECT_THAT(asked, ElementsAre(Selection{1}, Selection{.segment = 1, .ops = {9}}));
}

} // namespace
} // namespace fuselens
