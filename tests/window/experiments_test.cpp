// The Experiments panel, and the dialogs for exports and minimizing, on the real reader and runner.
#include "app/system/files.h"
#include "app/window/experiments_panel.h"
#include "tests/report/example_report.h"
#include "tests/window/window_driver.h"

#include <QComboBox>
#include <QContextMenuEvent>
#include <QDialog>
#include <QLineEdit>
#include <QMenu>
#include <QMessageBox>
#include <QPushButton>

namespace fuselens {
namespace {

class Experiments : public WindowDriver {
protected:
    Experiments() {
        surroundings.installation = Installation::current();
        surroundings.hasGpu = false;
        settings.python.clear();
        open((surroundings.installation.samples / "cut_and_reason.py").c_str());
        window->resize(1366, 768);
        settle();
    }

    void run(const char* button = "&Run") {
        named<QPushButton>(button)->click();
        settle();
    }

    /// Set FUSELENS_SCREENSHOTS to a folder to see the dialogs.
    void photograph(const QString& name) {
        if (const QString folder = qEnvironmentVariable("FUSELENS_SCREENSHOTS"); !folder.isEmpty())
            named("Outcome")->window()->grab().save(folder + '/' + name + ".png");
    }

    void photographWindow(const QString& name) {
        const QString folder = qEnvironmentVariable("FUSELENS_SCREENSHOTS");
        if (folder.isEmpty())
            return;
        for (const auto& [appearance, suffix] : {std::pair{Appearance::Dark, "_dark"}, {Appearance::Light, "_light"}}) {
            Settings changed = window->workspace().settings();
            changed.appearance = appearance;
            window->changeSettings(changed);
            settle();
            window->grab().save(folder + '/' + name + suffix + ".png");
        }
    }

    /// Clicks through the open menu. Each entry is the first whose text starts so.
    void choose(const QStringList& path) {
        auto* menu = qobject_cast<QMenu*>(QApplication::activePopupWidget());
        for (const QString& title : path) {
            ASSERT_NE(menu, nullptr) << title.toStdString();
            const QList<QAction*> actions = menu->actions();
            const auto action =
                std::ranges::find_if(actions, [&](QAction* each) { return each->text().startsWith(title); });
            ASSERT_NE(action, actions.end()) << title.toStdString();
            QMenu* const submenu = (*action)->menu();
            QTest::mouseClick(menu, Qt::LeftButton, {}, menu->actionGeometry(*action).center());
            ASSERT_TRUE(!submenu || waitFor([&] { return submenu->isVisible(); }));
            menu = submenu;
        }
        settle();
    }

    void rightClick(QWidget* widget, QPoint point) {
        QContextMenuEvent event(QContextMenuEvent::Mouse, point, widget->mapToGlobal(point));
        QApplication::sendEvent(widget, &event);
    }

    void pressButton(const QString& text) {
        click(named<QPushButton>(text));
        settle();
    }

    void showPage(const QString& title) {
        auto* pages = named<QComboBox>("Page of the result");
        pages->setCurrentIndex(pages->findText(title, Qt::MatchContains));
        QApplication::processEvents();
    }

    /// Selects the first match after the editor's cursor, and types over it.
    void retype(const QString& old, const QString& text) {
        auto* editor = named<CodeView>("Edited code");
        ASSERT_TRUE(editor->find(old));
        QTest::keyClicks(editor, text);
    }

    const FusionReport& shown() { return window->panels().shown()->fusion(); }
};

TEST_F(Experiments, AnExportAsksBeforeItOverwrites) {
    press(QKeySequence("Ctrl+E"));
    named<QLineEdit>("Into the folder")->setText(home.filePath("out"));
    run("&Export");
    EXPECT_THAT(textOf("Outcome"), Has("files in " + home.filePath("out")));
    photograph("export");

    const std::string main = write("out/main.cpp", "mine").toStdString();
    for (const auto answer : {QMessageBox::No, QMessageBox::Yes}) {
        QTimer user;
        user.callOnTimeout([=] {
            if (const auto* question = qobject_cast<QMessageBox*>(QApplication::activeModalWidget()))
                question->button(answer)->click();
        });
        user.start(10);
        run("&Export");
        EXPECT_EQ(readFile(main) == "mine", answer == QMessageBox::No);
    }

    named<QComboBox>("Format")->setCurrentText("A repro script");
    named<QComboBox>("Of")->setCurrentIndex(2);
    run("&Export");
    EXPECT_THAT(readFile(home.filePath("out/cut_and_reason_segment_1.py").toStdString()), Has("fd.ops.sub("));
}

TEST_F(Experiments, AnEdgeOffersToRemoveItsCutAndOnlyTimeJudgesTheResult) {
    raise("experiments");
    photographWindow("empty");
    raise("graph");
    rightClick(graph(), pointOf(selectCut(*window->panels().shown(), 0)));
    choose({"Remove the cut after mean"});
    EXPECT_THAT(column("Experiments", 0), testing::ElementsAre("No cut after mean"));
    EXPECT_THAT(column("Experiments", 1).at(0), Has("~"));
    // It has fewer launches, but its few blocks leave most SMs idle.
    EXPECT_THAT(textOf("What changed"), Has("1 launch, was 2"));
    EXPECT_THAT(column("Experiments", 3).at(0), Has("slower"));
    EXPECT_THAT(column("Experiments", 4), testing::ElementsAre("not checked"));
    EXPECT_EQ(window->workspace().archive().recent().size(), 2);
    photographWindow("merge");
    showPage("IR");
    EXPECT_THAT(textOf("Code after"), Has("mean: Float"));
}

TEST_F(Experiments, ACardsChoiceIsKeptForgottenAndBuiltOn) {
    rightClick(graph(), pointOf({.segment = 1}));
    choose({"Set a field", "threads, now", "128"});
    showPage("changed: code");
    photographWindow("code");
    const auto blockAfterReload = [&] {
        press(Qt::Key_F5);
        settle();
        return shown().segments.at(1).kernels.at(0).block[0];
    };
    pressButton("Keep");
    EXPECT_THAT(column("Experiments", 3).at(0), Has("kept"));
    EXPECT_EQ(blockAfterReload(), 128);
    pressButton("Forget");
    EXPECT_NE(blockAfterReload(), 128);

    pressButton("Inspect");
    window->panels().select({.segment = 1});
    press(Qt::Key_F8);
    choose({"Set a field", "vector_width", "2"});
    EXPECT_THAT(column("Experiments", 0).at(1), Has("threads = 128 in segment 1, vector_width = 2"));
    pressButton("Remove");
    EXPECT_EQ(column("Experiments", 0).size(), 1);
}

TEST_F(Experiments, ATensorOffersLayoutsAndKeepingOneShowsTheEdit) {
    const auto* tensors = named<TableView>("Tensors");
    rightClick(tensors->viewport(), tensors->visualRect(tensors->model()->index(0, 0)).center());
    choose({"Pass x as", "column-major"});
    EXPECT_THAT(column("Figures compared", 0), testing::Contains("layout of x"));
    pressButton("Keep");
    EXPECT_THAT(textOf("The edit to make"), Has("x.mT.contiguous().mT"));
    photographWindow("keep");
}

TEST_F(Experiments, AFindingIsTriedAndARefusalGivesItsReason) {
    open((surroundings.installation.samples / "findings/cut.py").c_str());
    pressButton("Try");
    EXPECT_THAT(column("Experiments", 3), testing::ElementsAre(Has("faster")));
    photographWindow("finding");
    window->experiments().tryWhatIf({.choices = {{0, "threads", 100}}});
    settle();
    EXPECT_EQ(column("Experiments", 3).at(1), "not possible");
    EXPECT_THAT(textOf("Why not"), Has("a multiple of 32"));
    EXPECT_FALSE(named<QPushButton>("Keep")->isEnabled());
}

TEST_F(Experiments, AnotherCompilersCutsAreTried) {
    // The other compiler is made to cut after the first op of Fuselens's first segment that is used within it.
    Report report = window->panels().shown()->report();
    FusionReport& fusion = report.fusions.at(0);
    const std::vector<int>& ops = fusion.segments.at(0).ops;
    const auto last = std::ranges::find_if(ops, [&](int op) { return computes(fusion.ops[op]); });
    OtherCompilation& other = fusion.others["nvfuser"];
    other.segments = {otherSegment("reduction"), otherSegment("pointwise")};
    other.segments[0].ops = {ops.begin(), last + 1};
    other.segments[1].ops = {last + 1, ops.end()};
    other.cuts = {otherCut(0, 1)};
    other.cuts[0].values = {*last};
    // Fuselens's own cut after that sum would count as the same one.
    fusion.cuts.clear();
    open(report);

    pressButton("Try these cuts");
    EXPECT_THAT(column("Experiments", 0), testing::ElementsAre("A cut after total"));
}

TEST_F(Experiments, AKernelIsEditedAndItsMistakeIsMarked) {
    window->panels().select({.segment = 1});
    press(Qt::Key_F8);
    choose({"Edit the CUDA"});
    auto* editor = named<CodeView>("Edited code");
    retype("__fsub_rn", "subtract");
    pressButton("Try the edit");
    EXPECT_THAT(textOf("Why the edit failed"), Has("subtract"));
    EXPECT_EQ(editor->errorLine(), editor->textCursor().blockNumber() + 1);
    photographWindow("editor");

    while (editor->document()->isUndoAvailable())
        QTest::keySequence(editor, QKeySequence::Undo);
    QTest::keyClick(editor, Qt::Key_End);
    QTest::keyClick(editor, Qt::Key_Return);
    QTest::keyClicks(editor, "// Mine.");
    QTest::keyClick(editor, Qt::Key_Return, Qt::ControlModifier);
    ASSERT_TRUE(waitFor([&] { return !editor->isVisible(); }));
    settle();
    EXPECT_THAT(column("Experiments", 3), testing::ElementsAre("not timed"));
    pressButton("Inspect");
    EXPECT_THAT(shown().source.whatIf.edits.at(0).source, Has(");\n            // Mine.\n"));
}

TEST_F(Experiments, AScriptIsEditedInACopy) {
    press(Qt::Key_F8);
    choose({"Edit the script"});
    retype("dims=[0]", "dims=[7]");
    pressButton("Try the edit");
    EXPECT_EQ(named<CodeView>("Edited code")->errorLine(), 8);
    retype("7", "1");
    pressButton("Try the edit");
    EXPECT_THAT(textOf("What changed"), Has("1 launch, was 2"));
    EXPECT_THAT(column("Experiments", 3).at(0), Has("faster"));
    EXPECT_EQ(shown().launches, 2);
}

TEST_F(Experiments, ASweepGivesChartsAndTables) {
    press(Qt::Key_F9);
    named<QComboBox>("Vary")->setCurrentText("x[1]");
    auto* values = named<QLineEdit>("Over");
    values->setFocus();
    values->selectAll();
    QTest::keyClicks(values, "9..3");
    QTest::keyClick(values, Qt::Key_Return);
    EXPECT_THAT(textOf("Hint for the sweep"), Has("not a rising range"));
    photographWindow("sweep_form");
    values->setText("3,64,1024");
    pressButton("Run the sweep");
    EXPECT_THAT(column("Experiments", 3), testing::ElementsAre("3 points"));
    EXPECT_TRUE(named("Chart of the sweep")->isVisible());
    photographWindow("sweep");
    showPage("Table of host times");
    EXPECT_EQ(column("Host times of the sweep", 0), (QStringList{"3", "64", "1024", "exponent"}));
}

TEST_F(Experiments, AMinimizedReproOpens) {
    press(QKeySequence("Shift+F9"));
    named<QComboBox>("Shrink while")->setCurrentText("there are too many launches");
    run();
    EXPECT_THAT(textOf("Outcome"), Has("Before: 3 ops"));
    photograph("minimize");
    run("&Open it");
    EXPECT_EQ(window->workspace().documents().size(), 2);
    EXPECT_GT(window->panels().shown()->fusion().launches, 1);
    EXPECT_LT(elementCount(window->panels().shown()->fusion().source.inputs.at(0).sizes), 16384 * 1024);
}

TEST_F(Experiments, ClosingADialogEndsItsCommand) {
    press(QKeySequence("Shift+F9"));
    named<QComboBox>("Shrink while")->setCurrentText("a command ends as it does now");
    named<QLineEdit>("Command")->setText("touch '" + home.filePath("started") + "'; sleep 100; : {}");
    named<QPushButton>("&Run")->click();
    ASSERT_TRUE(waitFor([&] { return QFile::exists(home.filePath("started")); }));
    named("Outcome")->window()->close();
    EXPECT_TRUE(waitFor([&] { return !window->workspace().isBusy(); }));
}

} // namespace
} // namespace fuselens
