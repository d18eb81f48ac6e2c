#include "app/system/files.h"
#include "app/window/inspector.h"
#include "engine/report/json.h"
#include "tests/window/window_driver.h"

#include <QClipboard>
#include <QMimeData>
#include <QScrollBar>
#include <QTabBar>

namespace fuselens {
namespace {

using testing::AllOf;
using testing::ElementsAre;

class Habits : public WindowDriver {
protected:
    qsizetype cards() { return titles(SceneNode::Kind::Card).size(); }
};

TEST_F(Habits, TheWelcomePageOpensASampleAndReturnsWhenAllIsClosed) {
    surroundings.installation.samples = home.filePath("samples").toStdString();
    writeScript("# A sample.", "samples/first.py");
    start();
    EXPECT_TRUE(says("not nvFuser's"));
    EXPECT_THAT(column("Samples", 1), ElementsAre("A sample."));
    clickRow("Samples", 0);
    settle();
    EXPECT_EQ(cards(), 3);
    EXPECT_THAT(window->windowTitle(), Has("first.py"));
    press(QKeySequence("Ctrl+W"));
    settle();
    EXPECT_TRUE(named("Samples")->isVisible());
}

TEST_F(Habits, OpensByDialogAndThenFromTheRecentList) {
    const QString path = writeScript("#");
    start();
    inNextDialog([&](QWidget*) {
        type(path);
        if (QWidget* completions = QApplication::activePopupWidget())
            completions->hide();
        press(Qt::Key_Return);
    });
    press(QKeySequence::Open);
    settle();
    EXPECT_EQ(cards(), 3);

    start();
    clickRow("Recent files", 0);
    settle();
    EXPECT_EQ(cards(), 3);
    start();
    press(QKeySequence("Alt+F, R, Return"));
    settle();
    EXPECT_EQ(cards(), 3);
}

TEST_F(Habits, OpensWhatIsDropped) {
    start();
    QMimeData data;
    data.setUrls({QUrl::fromLocalFile(writeScript("# twice"))});
    QDragEnterEvent enter({300, 300}, Qt::CopyAction, &data, Qt::LeftButton, {});
    QApplication::sendEvent(window->windowHandle(), &enter);
    QDropEvent drop({300, 300}, Qt::CopyAction, &data, Qt::LeftButton, {});
    QApplication::sendEvent(window->windowHandle(), &drop);
    settle();
    EXPECT_THAT(column("Overview", 0), ElementsAre("script", "chain", "second"));
    clickRow("Overview", 2);
    settle();
    EXPECT_EQ(cards(), 1);
}

TEST_F(Habits, OpensAPastedScriptOrReportButRunsNoStrayText) {
    start();
    for (const std::string& text :
         {chainReport().scriptText, toJson(chainReport({.segments = 2})), std::string("hello")}) {
        QApplication::clipboard()->setText(QString::fromStdString(text));
        press(QKeySequence::Paste);
        settle();
    }
    EXPECT_THAT(textOf("Message"), Has("neither a Report nor a script"));
    EXPECT_EQ(textOf("Launches"), "2 launches");
    press(QKeySequence("Ctrl+Tab"));
    settle();
    EXPECT_EQ(textOf("Launches"), "3 launches");
    EXPECT_THAT(window->recentFiles(), ElementsAre());
}

TEST_F(Habits, ASavedReportIsTheOneOnShow) {
    open(chainReport());
    inNextDialog([&](QWidget*) {
        press(QKeySequence::SelectAll);
        type(home.filePath("saved.json"));
        press(Qt::Key_Return);
    });
    press(QKeySequence::Save);
    settle();
    Report expected = chainReport();
    expected.scriptPath = "chain.py"; // A saved Report does not reveal the user's folders.
    EXPECT_EQ(toJson(reportFromJson(readFile(home.filePath("saved.json").toStdString()))), toJson(expected));
}

TEST_F(Habits, AnErrorPointsAtItsLineUntilTheFileIsMended) {
    open(writeScript("#"));
    writeScript("# error");
    ASSERT_TRUE(waitFor([&] { return !textOf("Message").isEmpty(); }));
    settle();
    EXPECT_EQ(textOf("Message"), "script.py:5: unknown op <b>frobnicate</b>");
    EXPECT_THAT(textOf("Script"), Has("# error"));
    EXPECT_EQ(named<CodeView>("Script")->errorLine(), 5);
    click(named("Go to line 5"));
    EXPECT_EQ(QApplication::focusWidget(), named<CodeView>("Script"));
    EXPECT_EQ(textOf("Output of the script"), "printed by the script");

    writeScript("# short");
    ASSERT_TRUE(waitFor([&] { return cards() == 1; }));
    EXPECT_EQ(textOf("Message"), "");
    EXPECT_EQ(named<CodeView>("Script")->errorLine(), 0);
}

TEST_F(Habits, AFileThatIsRemovedAndComesBackIsReloaded) {
    const QString path = writeScript("#");
    open(path);
    QFile::remove(path);
    ASSERT_TRUE(waitFor([&] { return !textOf("Message").isEmpty(); }));
    EXPECT_EQ(cards(), 3);
    writeScript("# short");
    EXPECT_TRUE(waitFor([&] { return cards() == 1; }));
}

TEST_F(Habits, AReloadKeepsTheSelectionAndTheOpenCards) {
    open(writeScript("#"));
    click(graph(), pointOf({1}));
    press(Qt::Key_Return);
    settle();
    press(Qt::Key_F5);
    settle();
    EXPECT_EQ(selection(), Selection{1});
    EXPECT_EQ(titles(SceneNode::Kind::Op).size(), 4);
}

TEST_F(Habits, AFileOfSeveralReportsOpensAsOne) {
    Report other = chainReport({.segments = 2});
    other.scriptPath += ".other";
    open(write("all.json", toJson(chainReport()) + "\n" + toJson(other) + "\n"));
    EXPECT_EQ(cards(), 3);
    window->workspace().reload();
    settle();
    EXPECT_THAT(column("Overview", 0), ElementsAre("all.json", "chain", "chain.py.other"));
    EXPECT_EQ(window->workspace().documents().back().report->fusions.at(0).segments.size(), 2);
}

TEST_F(Habits, ScriptsThatAbortHangOrChatterEndInAMessage) {
    open(writeScript("# abort", "a.py"));
    EXPECT_THAT(textOf("Message"), AllOf(Has("a.py:4"), Has("SIGABRT")));
    openAndTimeOut(writeScript("# hang", "b.py"));
    EXPECT_THAT(textOf("Message"), Has("b.py:4"));
    openAndTimeOut(writeScript("# chatter", "c.py"));
    EXPECT_THAT(textOf("Message"), Has("c.py:4"));
    EXPECT_LT(textOf("Output of the script").size(), 100'000);
    open(chainReport());
    EXPECT_EQ(textOf("Message"), "");
    EXPECT_EQ(cards(), 3);
}

TEST_F(Habits, LongWorkShowsItsPhaseAndCancellingKeepsWhatItHad) {
    open(writeScript("# hang while timing"));
    press(Qt::Key_F7);
    ASSERT_TRUE(waitFor([&] { return textOf("Phase") == "Phase: time"; }));
    click(named("Cancel"));
    settle();
    EXPECT_THAT(textOf("Message"), Has("Cancelled"));
    EXPECT_EQ(textOf("Verdict"), "✓ correct, within rounding");
    EXPECT_EQ(cards(), 3);

    writeScript("# hang");
    ASSERT_TRUE(waitFor([&] { return textOf("Phase") == "Phase: read"; }));
    press(Qt::Key_Escape);
    settle();
    EXPECT_EQ(textOf("Verdict"), "✓ correct, within rounding");
    EXPECT_TRUE(window->recentRuns().empty());
}

TEST_F(Habits, TheWindowClosesWhileAScriptHangs) {
    start();
    window->workspace().open(writeScript("# hang"));
    ASSERT_TRUE(waitFor([&] { return textOf("Phase") == "Phase: read"; }));
    press(QKeySequence("Ctrl+Q"));
    EXPECT_FALSE(window->isVisible());
    EXPECT_TRUE(waitFor([&] { return window->isSettled(); }));
}

TEST_F(Habits, BadFilesAreNamedAndLeftAlone) {
    open(home.filePath("missing.py"));
    EXPECT_THAT(textOf("Message"), Has("missing.py"));
    open(write("cut.json", R"({"schema": 1, "fus)"));
    EXPECT_THAT(textOf("Message"), Has("cut.json"));
    open(write("other.db", "not a database"));
    EXPECT_THAT(textOf("Message"), Has("other.db"));
    EXPECT_EQ(readFile(home.filePath("other.db").toStdString()), "not a database");
    EXPECT_EQ(window->workspace().archive().path(), surroundings.database);
}

TEST_F(Habits, SettingsTakeEffectAndAreKept) {
    open(writeScript("#"));
    inNextDialog([&](QWidget* dialog) {
        type("no-such-python");
        press(Qt::Key_Return);
        EXPECT_TRUE(dialog->isVisible() && says("not a program"));
        press(QKeySequence::SelectAll);
        type(PRETEND_HOST);
        press(QKeySequence("Alt+G, Down, Down, Return"));
    });
    press(QKeySequence("Ctrl+,"));
    settle();
    EXPECT_EQ(textOf("Device"), "planned for sm_80");
    EXPECT_EQ(loadSettings().arch, "sm_80");
    EXPECT_EQ(loadSettings().python, "") << "it was chosen for this session, and not changed";
}

TEST_F(Habits, AScriptThatCannotBeConfinedRunsOnlyAfterAYes) {
    surroundings.whyNoConfinement = "it has no Landlock";
    open(chainReport());
    EXPECT_EQ(QApplication::activeModalWidget(), nullptr) << "a Report runs nothing";

    const auto answer = [&](const QKeySequence& keys) {
        ASSERT_TRUE(waitFor([] { return QApplication::activeModalWidget(); }));
        ASSERT_TRUE(QTest::qWaitForWindowActive(QApplication::activeModalWidget()));
        EXPECT_TRUE(says("Opening <b>.py runs it"));
        EXPECT_EQ(window->workspace().current()->output, "");
        press(keys);
        ASSERT_TRUE(waitFor([] { return !QApplication::activeModalWidget(); }));
        settle();
    };
    open(writeScript("#", "<b>.py"));
    answer(Qt::Key_Return);
    EXPECT_THAT(textOf("Message"), Has("was not run, since this system cannot confine it: it has no Landlock"));

    window->workspace().reload();
    answer(QKeySequence("Alt+R"));
    EXPECT_THAT(window->workspace().current()->output, Has("printed by the script"));
    window->workspace().reload();
    EXPECT_EQ(QApplication::activeModalWidget(), nullptr);
}

TEST_F(Habits, AScriptReadsBeyondItsFolderOnlyAfterAYes) {
    const auto answer = [&](const QKeySequence& keys) {
        ASSERT_TRUE(waitFor([] { return QApplication::activeModalWidget(); }));
        ASSERT_TRUE(QTest::qWaitForWindowActive(QApplication::activeModalWidget()));
        EXPECT_TRUE(says("wants to read this file:\n\n/dev/zero"));
        press(keys);
        ASSERT_TRUE(waitFor([] { return !QApplication::activeModalWidget(); }));
        settle();
    };
    open(writeScript("# read /dev/../dev/zero"));
    answer(Qt::Key_Return);
    EXPECT_THAT(textOf("Message"), Has("PermissionError"));

    window->workspace().reload();
    answer(QKeySequence("Alt+A"));
    EXPECT_EQ(window->workspace().current()->report->fusions.size(), 1);
    EXPECT_TRUE(window->workspace().settings().access.paths.empty()) << "the yes is for this script alone";
}

TEST_F(Habits, ATabDraggedToAnotherPaneStaysThereUntilTheLayoutIsReset) {
    open(chainReport());
    auto* const tabs = named<QTabBar>("Bottom right panels");
    const QWidget* const target = named("Top right panels");
    drag(tabs, tabs->tabRect(1).center(), tabs->mapFromGlobal(target->mapToGlobal(QPoint(20, 80))));
    EXPECT_TRUE(window->inspector().isInFront("code") && window->inspector().isInFront("script"));
    start();
    open(chainReport());
    EXPECT_FALSE(window->inspector().sharePane("code", "script"));
    press(QKeySequence("Alt+V, R"));
    EXPECT_TRUE(window->inspector().sharePane("code", "script"));
}

TEST_F(Habits, DoubleClickingATabGivesItsPaneTheWindow) {
    open(chainReport());
    auto* const tabs = named<QTabBar>("Bottom left panels");
    const QSize before = graph()->size();
    QTest::mouseDClick(tabs, Qt::LeftButton, {}, tabs->tabRect(0).center());
    settle();
    EXPECT_EQ(graph()->width(), window->width());
    QTest::mouseDClick(tabs, Qt::LeftButton, {}, tabs->tabRect(0).center());
    settle();
    EXPECT_EQ(graph()->size(), before);
}

TEST_F(Habits, EveryControlThatTakesTheFocusHasAName) {
    open(chainReport());
    int controls = 0;
    for (const QWidget* widget : window->findChildren<QWidget*>()) {
        const QWidget* const parent = widget->parentWidget();
        // Qt names the parts of its own compound widgets.
        const bool isQts = widget->objectName().startsWith("qt_") || parent == &window->inspector() ||
                           parent->inherits("QLineEdit") || parent->inherits("QTabBar") ||
                           widget->window() != window.get();
        if (!(widget->focusPolicy() & Qt::TabFocus) || widget->focusProxy() || isQts)
            continue;
        ++controls;
        EXPECT_FALSE(widget->accessibleName().isEmpty() && widget->property("text").toString().isEmpty())
            << widget->metaObject()->className() << " in " << parent->metaObject()->className();
    }
    EXPECT_GT(controls, 25);
}

TEST_F(Habits, FitsASmallScreen) {
    Report report = chainReport();
    addTimings(report.fusions[0]);
    report.environment["device"] = std::string(300, 'x');
    open(report);
    EXPECT_LE(window->minimumSizeHint().width(), 1280);
    EXPECT_LE(window->minimumSizeHint().height(), 680);
}

} // namespace
} // namespace fuselens
