// The window on the real reader and runner, and the program as the command line starts it.
#include "app/system/files.h"
#include "engine/confinement/confinement.h"
#include "tests/window/window_driver.h"

#include <QImage>
#include <QProcess>

namespace fuselens {
namespace {

using testing::AllOf;

const std::string scriptHead =
    "from nvfuser import FusionDefinition, DataType\n"
    "with FusionDefinition() as fd:\n"
    "    T0 = fd.define_tensor(shape=[4, 8], contiguity=[True, True], dtype=DataType.Float)\n";

class Product : public WindowDriver {
protected:
    Product() {
        surroundings.installation = Installation::current();
        surroundings.hasGpu = false;
        settings.python.clear();
    }

    /// Runs fuselens-gui with no display. Gives its exit code and what it said.
    std::pair<int, QString> runProgram(const QStringList& arguments) {
        QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
        for (const char* name : {"QT_QPA_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY"})
            environment.remove(name);
        for (const char* name : {"XDG_CONFIG_HOME", "XDG_DATA_HOME"})
            environment.insert(name, home.path());
        QProcess program;
        program.setProcessEnvironment(environment);
        program.setWorkingDirectory(home.path());
        program.start(surroundings.installation.window.c_str(), arguments);
        EXPECT_TRUE(program.waitForFinished(120'000) && program.exitStatus() == QProcess::NormalExit);
        return {program.exitCode(), program.readAllStandardError()};
    }
    QString sample(const char* name) { return (surroundings.installation.samples / name).c_str(); }
};

TEST_F(Product, ASampleShowsItsSegmentsCudaRegistersAndPtxWithNoGpu) {
    open(sample("benchmarks/batch_norm_nhwc.py"));
    ASSERT_EQ(textOf("Message"), "");
    EXPECT_GE(titles(SceneNode::Kind::Card).size(), 2);
    EXPECT_THAT(textOf("Code"), Has("__global__"));
    EXPECT_THAT(textOf("Details"), AllOf(Has("Grid"), Has("Registers"), Has("Schedule fields")));
    click(graph(), pointOf({.cut = 0}));
    const CutReport& cut = window->panels().shown()->fusion().cuts.at(0);
    EXPECT_THAT(textOf("Details"), Has(cut.reason.c_str()));
    EXPECT_TRUE(named<CodeView>("Script")->markedLines().contains(cut.line));

    named("Form of the code")->setFocus();
    press(QKeySequence("Right, Right"));
    settle();
    EXPECT_THAT(textOf("Code"), Has(".entry"));
}

TEST_F(Product, EveryKindOfBadScriptEndsInAMessageAtItsLine) {
    const std::vector<std::pair<std::string, const char*>> endings = {
        {"    T1 = (", "SyntaxError"},
        {"    T1 = fd.ops.frobnicate(T0)", "frobnicate"},
        {"    T1 = fd.ops.add(T0, fd.ops.permute(T0, dims=[1, 0])); fd.add_output(T1)", "add"},
        {"    import os; os.abort()", "SIGABRT"},
        {"    import time; time.sleep(1); print('ready', flush=True); time.sleep(600)", "timed out"}};
    start();
    int count = 0;
    for (const auto& [ending, cause] : endings) {
        const QString script = write(QString("bad%1.py").arg(++count), scriptHead + ending + "\n");
        if (ending.find("ready") == std::string::npos)
            open(script);
        else
            openAndTimeOut(script);
        EXPECT_THAT(textOf("Message"), AllOf(Has(QString("bad%1.py:4:").arg(count)), Has(cause)));
        EXPECT_EQ(named<CodeView>("Script")->errorLine(), 4);
    }
}

TEST_F(Product, AScreenshotIsSavedWithNoDisplayEvenWhenLoadingFails) {
    if (const auto reason = whyNoConfinement())
        GTEST_SKIP() << "a screenshot runs no script on this system: " << *reason;
    const auto [code, said] = runProgram({write("bad.py", "("), "--screenshot", "out.png", "--size", "1366x768"});
    EXPECT_EQ(code, 0);
    EXPECT_THAT(said, Has("bad.py:1:"));
    EXPECT_EQ(QImage(home.filePath("out.png")).size(), QSize(1366, 768));
}

TEST_F(Product, AScreenshotReplacesOnlyAScreenshot) {
    QImage(8, 8, QImage::Format_Mono).save(home.filePath("photo.png"));
    for (const QString& path : {write("a.py", "mine"), home.filePath("photo.png")}) {
        const std::string before = readFile(path.toStdString());
        EXPECT_EQ(runProgram({"--screenshot", path}).first, 2);
        EXPECT_EQ(readFile(path.toStdString()), before);
    }
    for (int take = 0; take < 2; ++take)
        EXPECT_EQ(runProgram({"--screenshot", "out.png"}).first, 0);
}

TEST_F(Product, WrongUseGivesItsExitCode) {
    EXPECT_EQ(runProgram({}).first, 3);
    EXPECT_EQ(runProgram({"--frobnicate"}).first, 2);
    EXPECT_EQ(runProgram({"--screenshot", "out.png", "--size", "big"}).first, 2);
    EXPECT_EQ(runProgram({"--screenshot", "out.png", "--show", "cut=7"}).first, 2);
    EXPECT_EQ(runProgram({"--screenshot", write("file", "") + "/out.png"}).first, 2);
}

} // namespace
} // namespace fuselens
