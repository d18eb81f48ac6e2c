// The dialogs for exports, what-if, sweeps and minimising, on the real reader and runner.
#include "app/system/files.h"
#include "tests/window/window_driver.h"

#include <QComboBox>
#include <QDialog>
#include <QLineEdit>
#include <QListWidget>
#include <QMessageBox>
#include <QPushButton>
#include <QTabWidget>

namespace fuselens {
namespace {

class Experiments : public WindowDriver {
protected:
    Experiments() {
        surroundings.installation = Installation::current();
        surroundings.hasGpu = false;
        settings.python.clear();
        open((surroundings.installation.samples / "cut_and_reason.py").c_str());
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

TEST_F(Experiments, ARefusedWhatIfKeepsItsDialogAndAnAcceptedOneIsShownAndStored) {
    window->panels().select({.segment = 0});
    press(Qt::Key_F8);
    named<QListWidget>("Values to cut after")->item(1)->setCheckState(Qt::Checked);
    photograph("what_if_cuts");
    named<QTabWidget>("What to change")->setCurrentIndex(1);
    named<QLineEdit>("threads")->setText("100");
    run();
    EXPECT_THAT(textOf("Outcome"), Has("a multiple of 32"));
    photograph("what_if_schedule");

    named<QLineEdit>("threads")->setText("256");
    run();
    EXPECT_THAT(textOf("What changed"), Has("a cut after mean"));
    const FusionReport& shown = window->panels().shown()->fusion();
    EXPECT_EQ(shown.segments.at(0).kernels.at(0).block[0], 256);
    EXPECT_EQ(shown.source.whatIf.cuts.size(), 1);
    EXPECT_GE(window->workspace().currentStoredId(), 0);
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
    open(report);

    run("Try these cuts");
    const FusionReport& tried = window->panels().shown()->fusion();
    EXPECT_THAT(tried.source.whatIf.cuts, testing::ElementsAre(fusion.ops[*last].value.value()));
    EXPECT_THAT(textOf("What changed"), Has("a cut after"));
}

TEST_F(Experiments, AKernelIsEditedInPlace) {
    press(Qt::Key_F8);
    named<QTabWidget>("What to change")->setCurrentIndex(2);
    named<QPlainTextEdit>("Edited CUDA")->insertPlainText("nonsense ");
    run();
    EXPECT_THAT(textOf("Outcome"), Has("could not compile"));
    photograph("what_if_cuda");
    named<QPlainTextEdit>("Edited CUDA")->undo();
    named<QPlainTextEdit>("Edited CUDA")->insertPlainText("// Mine.\n");
    run();
    EXPECT_THAT(window->panels().shown()->fusion().source.whatIf.edits.at(0).source, Has("// Mine."));
}

TEST_F(Experiments, ASweepGivesAPlotAndTables) {
    press(Qt::Key_F9);
    named<QComboBox>("Vary")->setCurrentText("x[1]");
    named<QLineEdit>("Over")->setText("3,64,1024");
    run();
    EXPECT_THAT(textOf("Findings of the sweep"), Has("planning grows with exponent"));
    photograph("sweep_plot");
    named<QTabWidget>("Results of the sweep")->setCurrentIndex(2);
    EXPECT_EQ(column("Host times of the sweep", 0), (QStringList{"3", "64", "1024", "exponent"}));
    photograph("sweep_table");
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
