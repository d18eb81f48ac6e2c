#include "tests/window/window_driver.h"
#include "views/graph/scene_painter.h"

#include <QFile>
#include <QScreen>

namespace fuselens {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using Kind = SceneNode::Kind;

class Graph : public WindowDriver {
protected:
    void doubleClick(QPoint point) {
        click(graph(), point);
        QTest::mouseDClick(graph(), Qt::LeftButton, {}, point);
        settle();
    }
    const SceneNode& card(int segment) { return graph()->scene().nodes[itemOf(graph()->scene(), {segment}).node]; }
    void useAsLayoutProgram(const std::string& commands) {
        const QString path = write("layout", "#!/bin/sh\n" + commands + "\n");
        QFile::setPermissions(path, QFile::ReadOwner | QFile::ExeOwner);
        surroundings.installation.layout = path.toStdString();
    }
};

TEST_F(Graph, CardsAreNamedForTheirOpsAndColouredByTimeLost) {
    Report report = chainReport();
    addTimings(report.fusions[0]);
    report.fusions[0].segments[0].kernels[0].accesses[0].bytes = 4096;
    open(report);
    EXPECT_THAT(titles(Kind::Card), ElementsAre("tanh, add, line 7", "tanh, add, line 12", "tanh, add, line 17"));
    EXPECT_THAT(titles(Kind::Port), ElementsAre("input T0 · 4.10 kB of 262 kB", "input T5 · 262 kB",
                                                "input T10 · 262 kB", "output T14 · 262 kB"));
    EXPECT_EQ(card(2).detail, "segment 2: outer reduction");
    EXPECT_EQ(card(2).figures, "30.0 µs · 23.3 µs lost · 786 kB");
    EXPECT_THAT(named("Legend of the graph")->accessibleDescription(),
                Has("loses 10–30%, loses 30–60%, loses over 60%"));
    EXPECT_FALSE(says("Simple layout"));

    const QPoint heading = graph()->sceneToView().map(card(2).rect.topRight() + QPointF(-40, 12)).toPoint();
    EXPECT_EQ(graph()->grab().toImage().pixelColor(heading), colourOfLoss(Loss::Most));
}

TEST_F(Graph, TitlesStayLegibleAtAnyZoom) {
    Report report = chainReport({.segments = 60});
    addTimings(report.fusions[0]);
    open(report);
    for (int step = 0; step < 12; ++step, graph()->zoomOut()) {
        graph()->setSelection({0});
        graph()->setSelection({59});
        // The title is the only black on or beside the card, so the rows that hold black give the height of its
        // letters.
        const QRect area = graph()->sceneToView().mapRect(card(59).rect).toRect().adjusted(0, -6, 150, 14);
        const QImage picture = graph()->grab(area).toImage();
        int inkedRows = 0;
        for (int y = 0; y < picture.height(); ++y) {
            bool isInked = false;
            for (int x = 0; x < picture.width(); ++x)
                isInked = isInked || picture.pixelColor(x, y).value() < 40;
            inkedRows += isInked ? 1 : 0;
        }
        EXPECT_GE(inkedRows, 7) << "at a zoom of " << graph()->zoom();
    }
}

TEST_F(Graph, CastsFoldIntoEdgesAndAWideCardKeepsItsTitleInView) {
    Report report = chainReport({.segments = 2, .opsPerSegment = 30});
    FusionReport& fusion = report.fusions[0];
    for (int op = 1; op < 30; ++op) {
        fusion.ops[op].operands = {op == 3 ? 2 : 0};
        fusion.ops[op].shape = {op};
    }
    fusion.ops[2].name = "cast";
    open(report);
    doubleClick(pointOf({0}));
    ASSERT_GT(card(0).rect.width() * graph()->zoom(), graph()->width());
    EXPECT_TRUE(graph()->visibleRect().contains(handleOf(card(0))));
    EXPECT_THAT(titles(Kind::Op), testing::Not(Contains("T2 = cast")));
    clickLine("Script", 5);
    EXPECT_THAT(graph()->accessibleDescription(), Has("T2 = cast"));
}

TEST_F(Graph, ThreeEqualSegmentsThatDoNotFeedEachOtherAreNotLayers) {
    open(chainReport({.segments = 3, .period = 1, .lanes = 3}));
    EXPECT_EQ(titles(Kind::Card).size(), 3);
    open(chainReport({.segments = 3, .period = 1}), "layers.json");
    EXPECT_THAT(titles(Kind::Card), ElementsAre("tanh, add ×3"));
}

TEST_F(Graph, TensorsShowTheirNamesTheirLayoutsAndThePartThatIsRead) {
    Report report = chainReport({.segments = 2});
    FusionReport& fusion = report.fusions.front();
    fusion.ops[0].strides = {1, 64};
    fusion.segments[1].kernels[0].accesses.push_back({.op = fusion.cuts[0].values[0], .bytes = 4096});
    open(report);
    EXPECT_THAT(titles(SceneNode::Kind::Port),
                testing::IsSupersetOf({Has("input T0 · 262 kB · column-major"), Has("output T9 · 262 kB")}));
    const auto cut = std::ranges::find(graph()->scene().edges, 0, &SceneEdge::cut);
    EXPECT_EQ(cut->bytes, "T4 · 4.10 kB of 262 kB");
}

TEST_F(Graph, ClickingACutGivesItsReasonItsOpsAndItsCost) {
    open(chainReport());
    click(graph(), pointOf({.cut = 1}));
    EXPECT_EQ(selection().cut, 1);
    EXPECT_THAT(textOf("Details"), AllOf(Has("T11 needs a whole column of T9."), Has("Ops responsible T11 = add"),
                                         Has("262 kB"), Has("Estimated cost 2.50 µs")));
    EXPECT_THAT(named<CodeView>("Script")->markedLines(), ElementsAre(14));
}

TEST_F(Graph, ACardOpensIntoItsOpsAndClosesAgain) {
    open(chainReport());
    doubleClick(pointOf({1}));
    EXPECT_THAT(titles(Kind::Op), ElementsAre("T6 = add", "T7 = mul", "T8 = tanh", "T9 = sub stored"));
    EXPECT_THAT(titles(Kind::Port), Contains("T4 from segment 0 · 262 kB"));
    click(graph(), pointOf({.segment = 1, .ops = {8}}));
    EXPECT_THAT(selection().ops, ElementsAre(8));

    click(graph(), graph()->sceneToView().map(card(1).rect.topRight() + QPointF(-12, 12)));
    settle();
    EXPECT_THAT(titles(Kind::Op), ElementsAre());
}

TEST_F(Graph, ALoneSegmentStartsOpenIfItFits) {
    Report report = chainReport({.segments = 1, .opsPerSegment = 40});
    open(report, "repeating.json");
    EXPECT_TRUE(card(0).isOpen);
    for (OpReport& op : report.fusions[0].ops)
        op.shape = {op.line};
    report.scriptPath = "long.py";
    open(report, "long.json");
    EXPECT_FALSE(card(0).isOpen);
}

TEST_F(Graph, RepeatedSegmentsFoldIntoOneCard) {
    open(chainReport({.segments = 60, .period = 2}));
    EXPECT_THAT(titles(Kind::Card), ElementsAre("tanh, add → tanh, add ×30"));
    doubleClick(pointOf({0}));
    EXPECT_EQ(titles(Kind::Card).size(), 60);
    click(named("Close all cards"));
    settle();
    EXPECT_EQ(titles(Kind::Card).size(), 1);
    click(named("Fold repeated layers"));
    settle();
    EXPECT_EQ(titles(Kind::Card).size(), 60);
}

TEST_F(Graph, RepeatedOpsOfOneSegmentFoldToo) {
    open(chainReport({.segments = 2, .opsPerSegment = 120}));
    doubleClick(pointOf({0}));
    EXPECT_THAT(titles(Kind::Op), ElementsAre("add, mul, tanh, sub ×30"));
    doubleClick(pointOf({.segment = 0, .ops = {1}}));
    EXPECT_EQ(titles(Kind::Op).size(), 120);
}

TEST_F(Graph, ZoomsAboutThePointerPansAndFits) {
    open(chainReport({.segments = 30}));
    const QPoint pointer(200, 150);
    const auto underPointer = [&] { return graph()->sceneToView().inverted().map(QPointF(pointer)); };
    const QPointF before = underPointer();
    const double zoom = graph()->zoom();
    turnWheel(graph(), pointer, 2, Qt::ControlModifier);
    EXPECT_GT(graph()->zoom(), 1.5 * zoom);
    EXPECT_LT((underPointer() - before).manhattanLength(), 2);

    const QPoint start = pointOf({0});
    drag(graph(), {50, 300}, {80, 200});
    EXPECT_EQ(pointOf({0}) - start, QPoint(30, -100));

    EXPECT_TRUE(named("Minimap")->isVisible());
    click(named("Fit the graph"));
    EXPECT_TRUE(graph()->visibleRect().contains(graph()->scene().bounds));
    EXPECT_FALSE(named("Minimap")->isVisible());
    const double fitted = graph()->zoom();
    press(QKeySequence("Ctrl+="));
    EXPECT_GT(graph()->zoom(), fitted);
}

TEST_F(Graph, PanningLeavesThePictureThatAFreshPaintGives) {
    open(chainReport({.segments = 60, .lanes = 6}));
    for (const QPoint to : {QPoint(20, 250), QPoint(90, 270), QPoint(30, 330)}) {
        drag(graph(), {50, 300}, to);
        settle();
    }
    const QRect area(graph()->mapTo(window.get(), QPoint()), graph()->size());
    const QImage panned = window->screen()->grabWindow(window->winId()).toImage().copy(area);
    const QImage fresh = graph()->grab().toImage();
    ASSERT_EQ(panned.size(), fresh.size());
    // Qt may move a hairline by a pixel where the widget's edge cut it, so a pixel is judged by its neighbours too.
    int stale = 0;
    for (int y = 1; y < fresh.height() - 1; ++y)
        for (int x = 1; x < fresh.width() - 1; ++x) {
            const auto isNear = [&](QPoint step) {
                return std::abs(qGray(panned.pixel(x, y)) - qGray(fresh.pixel(QPoint(x, y) + step))) <= 64;
            };
            stale += std::ranges::none_of(std::array<QPoint, 5>{{{0, 0}, {1, 0}, {-1, 0}, {0, 1}, {0, -1}}}, isNear);
        }
    EXPECT_EQ(stale, 0);
}

TEST_F(Graph, TheMinimapMovesTheView) {
    open(chainReport({.segments = 30}));
    EXPECT_FALSE(graph()->rect().contains(pointOf({29})));
    QWidget* const minimap = named("Minimap");
    click(minimap, QPointF(minimap->width() / 2.0, minimap->height() - 5));
    EXPECT_TRUE(graph()->rect().contains(pointOf({29})));
}

TEST_F(Graph, SearchUnfoldsItsWayToAnOp) {
    open(chainReport({.segments = 60, .period = 2}));
    press(QKeySequence("Ctrl+G, Ctrl+F"));
    type("t252");
    EXPECT_TRUE(says("1 match"));
    press(Qt::Key_Return);
    settle();
    EXPECT_EQ(selection(), (Selection{.segment = 50, .ops = {252}}));
    EXPECT_THAT(titles(Kind::Op), Contains("T252 = mul"));
    EXPECT_TRUE(graph()->rect().contains(pointOf(selection())));
    type("x");
    EXPECT_TRUE(says("No match"));
}

TEST_F(Graph, TheKeyboardReachesCardsCutsAndOps) {
    open(chainReport());
    press(QKeySequence("Ctrl+G, Down"));
    EXPECT_EQ(selection().cut, 0);
    EXPECT_THAT(graph()->accessibleDescription(), Has("T6 needs a whole column"));
    press(QKeySequence("Down, Return"));
    settle();
    press(Qt::Key_Down);
    EXPECT_EQ(selection(), (Selection{.segment = 1, .ops = {6}}));
}

TEST_F(Graph, AnUnknownSchedulerAndAFusionWithNoKernelAreShown) {
    Report report = chainReport({.segments = 1});
    FusionReport& fusion = report.fusions[0];
    fusion.segments[0].scheduler = "novel";
    fusion.segments[0].kernels.clear();
    fusion.segments[0].libraryCall = "cublasLtMatmul, 64 by 1024";
    open(report);
    EXPECT_EQ(card(0).detail, "segment 0: novel");
    raise("code");
    EXPECT_TRUE(says("cublasLtMatmul, 64 by 1024"));

    fusion.segments.clear();
    fusion.source.inputs = {{.scalar = Scalar(1.0)}};
    fusion.outputs[0].viewOfInput = 0;
    open(report, "view.json");
    EXPECT_THAT(titles(Kind::Port), ElementsAre("output 0 views T0: no kernel"));
}

TEST_F(Graph, IsDrawnWhenTheLayoutProgramIsMissingOrFails) {
    for (const char* commands : {"", "kill -ABRT $$", "echo 7 nonsense", "echo 0 0"}) {
        useAsLayoutProgram(commands);
        if (*commands == 0)
            surroundings.installation.layout = home.filePath("missing").toStdString();
        start();
        open(chainReport());
        EXPECT_EQ(titles(Kind::Card).size(), 3) << commands;
        EXPECT_TRUE(says("Simple layout")) << commands;
    }
}

TEST_F(Graph, IsDrawnWhileTheLayoutProgramHangs) {
    useAsLayoutProgram("exec sleep 600");
    start();
    window->workspace().open(writeScript("#"));
    EXPECT_TRUE(waitFor([&] { return titles(Kind::Card).size() == 3; }));
    EXPECT_FALSE(window->isSettled());
}

} // namespace
} // namespace fuselens
