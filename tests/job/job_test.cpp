#include "app/job/job.h"

#include "tests/job/fake_installation.h"

#include <gmock/gmock.h>

#include <fstream>
#include <sys/wait.h>
#include <thread>

namespace fuselens {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

/// Starts a grandchild that would outlive the script, and prints both process ids.
const std::string startsDaemon = "import time\ndaemon = os.fork()\nif daemon == 0: time.sleep(600)\n"
                                 "os.write(2, f'{os.getpid()} {daemon}'.encode())\n";

/// A zombie counts as gone: reaping orphans is init's business.
bool allEnd(const std::string& processIds) {
    const auto isRunning = [](const std::string& id) {
        std::string stat;
        return std::getline(std::ifstream("/proc/" + id + "/stat"), stat) && stat.find(") Z") == std::string::npos;
    };
    std::istringstream ids(processIds);
    const Clock::time_point deadline = Clock::now() + 20s;
    for (std::string id; ids >> id;)
        for (; isRunning(id); std::this_thread::sleep_for(5ms))
            if (Clock::now() > deadline)
                return false;
    return !processIds.empty();
}

class JobTest : public testing::Test, protected FakeInstallation {
protected:
    JobResult run(const Job& job, const JobObserver& observer = {}, const std::stop_token& stop = {}) {
        return runJob(job, m_runner, observer, stop);
    }
    /// "EXIT CODE, FILE:LINE: message" for each.
    static std::vector<std::string> failuresOf(const JobResult& result) {
        std::vector<std::string> texts;
        texts.reserve(result.failures.size());
        for (const JobFailure& failure : result.failures)
            texts.push_back(std::to_string(static_cast<int>(failure.kind)) + ", " + describe(failure, "s.py"));
        return texts;
    }

    RunnerClient m_runner;
};

TEST_F(JobTest, AScriptCannotHandTheRunnerAKernel) {
    const JobResult result = run(job("source = json.loads(EXAMPLE)['source']\n"
                                     "source['what_if'] = {'edits': [{'kernel': 'k', 'source': 'mine'}]}\n"
                                     "send('case', source={**source, 'notes': []})"));
    ASSERT_EQ(result.report.fusions.size(), 1);
    EXPECT_TRUE(result.report.fusions[0].source.whatIf.empty());
}

TEST_F(JobTest, GathersEveryCaseWithOneRunner) {
    std::string output;
    std::vector<std::string> phases;
    const Job twoCases = job("print('hello'); case('a'); case('b')");
    const JobResult result =
        run(twoCases, {.onPhase = [&](const std::string& phase, int, int) { phases.push_back(phase); },
                       .onOutput = [&](std::string_view bytes) { output += bytes; }});
    EXPECT_THAT(failuresOf(result), ElementsAre());
    EXPECT_THAT(fusionKeys(result.report), ElementsAre("a", "b"));
    EXPECT_EQ(result.report.fusions[1].launches, 2);
    EXPECT_GT(result.report.fusions[1].hostMs.at("read"), 0);
    EXPECT_EQ(result.report.scriptText, readFile(twoCases.script));
    EXPECT_EQ(output, "hello\n");
    EXPECT_THAT(phases, ElementsAre("import", "starting the runner", "compile", "starting the runner", "compile"));

    EXPECT_EQ(rerunJob(result.report, twoCases, m_runner).report.fusions[1].launches, 2);
    EXPECT_THAT(events(), testing::UnorderedElementsAre("read by fuselens-python", "served by fuselens-python"));
}

TEST_F(JobTest, ATimeOutNamesPhaseAndLineAndLeavesNoProcess) {
    const Job endless = job(startsDaemon + "send('progress', phase='import', line=7)\n"
                                           "send('progress', phase='ready')\ntime.sleep(600)");
    std::string processIds;
    const JobObserver observer{.onPhase =
                                   [](const std::string& phase, int, int) {
                                       if (phase == "ready")
                                           expireTimeouts();
                                   },
                               .onOutput = [&](std::string_view bytes) { processIds += bytes; }};
    EXPECT_THAT(failuresOf(run(endless, observer)), ElementsAre("4, s.py:7: timed out after 120 s (phase: ready)"));
    EXPECT_TRUE(allEnd(processIds));

    Job hurried = job("import time; time.sleep(600)");
    hurried.timeoutSeconds = 0.1;
    EXPECT_THAT(failuresOf(run(hurried)), ElementsAre("4, s.py: timed out after 0.1 s (phase: import)"));
}

TEST_F(JobTest, ACrashIsNoticedThoughAGrandchildHoldsTheSocket) {
    EXPECT_THAT(failuresOf(run(job(startsDaemon + "os.abort()"))),
                ElementsAre("4, s.py: the reader crashed with SIGABRT (Aborted) (phase: import)"));
    EXPECT_THAT(failuresOf(run(job("os._exit(7)"))), ElementsAre(HasSubstr("the reader exited with code 7")));
    EXPECT_THAT(failuresOf(run(job("os.write(3, b'nonsense\\n')"))), ElementsAre(HasSubstr("sent a bad message")));
}

TEST_F(JobTest, ChildrenDieWithAParentThatIsKilled) {
    const Job endless = job(startsDaemon + "time.sleep(600)");
    const pid_t parent = fork();
    if (parent == 0) {
        run(endless, {.onOutput = [&](std::string_view processIds) {
                write("ids", processIds);
                raise(SIGKILL);
            }});
        _exit(1);
    }
    waitpid(parent, nullptr, 0);
    EXPECT_TRUE(allEnd(readFile(path("ids"))));
}

TEST_F(JobTest, ARunnersCrashKeepsThePartialReportAndSparesTheRest) {
    const JobResult result =
        run(job("case('a', 'os.kill(os.getpid(), 11)'); case('b', 'fail(2, \"bad\", line=3)'); case('c')"));
    EXPECT_THAT(failuresOf(result),
                ElementsAre("4, s.py: the runner crashed with SIGSEGV (Segmentation fault) (phase: compile)",
                            "2, s.py:3: bad"));
    EXPECT_EQ(result.failures[1].fusion, 1);
    for (const FusionReport& fusion : result.report.fusions)
        EXPECT_EQ(fusion.segments.size(), 2);
    EXPECT_THAT(events(), Contains("served by fuselens-python").Times(2));
}

TEST_F(JobTest, ARunnerThatLeavesAfterAnAnswerIsReplacedByItsLike) {
    const JobResult result =
        run(job("case('a', 'send(\"done\"); import time; time.sleep(0.1); os._exit(4)'); case('b')"));
    EXPECT_THAT(failuresOf(result), ElementsAre());
    EXPECT_THAT(events(), Contains("served by fuselens-python").Times(2));
}

TEST_F(JobTest, AnotherThreadCanCancel) {
    std::stop_source stop;
    const JobResult result =
        run(job("case('a', 'import time; time.sleep(600)'); case('b')"),
            {.onReport = [&](const Report&) { std::jthread([&] { stop.request_stop(); }).join(); }}, stop.get_token());
    EXPECT_TRUE(result.cancelled);
    EXPECT_THAT(failuresOf(result), ElementsAre());
    EXPECT_EQ(result.report.fusions[0].launches, 2);
    EXPECT_THAT(failuresOf(run(job("case()"))), ElementsAre());
}

TEST_F(JobTest, TheUsersPythonStandsInForAHostThatCannotStart) {
    const std::filesystem::path host = hosts().installation.embeddedHost;
    std::filesystem::remove(host);
    EXPECT_THAT(failuresOf(run(job("case()"))), ElementsAre());

    m_runner.stop();
    writeFile(host, "#!/bin/sh\necho 'error while loading shared libraries' >&2\nexit 127\n");
    std::filesystem::permissions(host, std::filesystem::perms::owner_all);
    std::string output;
    EXPECT_THAT(failuresOf(run(job("case()"), {.onOutput = [&](std::string_view bytes) { output += bytes; }})),
                ElementsAre());
    EXPECT_EQ(output, "");
    EXPECT_THAT(events(), testing::AllOf(testing::SizeIs(4), testing::Each(testing::EndsWith("users-python"))));
}

TEST_F(JobTest, RealPyTorchIsTriedOnlyWhenItIsNeeded) {
    const auto nameOfCase = [&](const Job& job) { return fusionKeys(run(job).report).at(0); };
    EXPECT_EQ(nameOfCase(job("case(HOST)\nif not real_torch: fail(2, 'more', needs_torch=True)")), "users-python");
    EXPECT_THAT(
        failuresOf(run(job("fail(3, 'no torch') if real_torch else fail(2, 'more', line=4, needs_torch=True)"))),
        ElementsAre("2, s.py:4: more"));

    Job computesInputs = job("case(HOST); wants_torch = True");
    EXPECT_EQ(nameOfCase(computesInputs), "fuselens-python");
    computesInputs.request = {.action = Request::Action::Check, .onCpu = true, .against = {"eager"}};
    EXPECT_EQ(nameOfCase(computesInputs), "users-python");
    EXPECT_EQ(events().back(), "served by users-python");

    write("script.py", "case(HOST); real_torch or case('second'); wants_torch = True");
    const Report kept = run(computesInputs).report;
    EXPECT_EQ(kept.fusions.size(), 2);
    EXPECT_THAT(kept.notes, ElementsAre(HasSubstr("it reached fewer fusions")));
}

TEST_F(JobTest, WhatIsMissingIsAFailureAndNoException) {
    Job broken = job("pass");
    EXPECT_THAT(failuresOf(run(broken)), ElementsAre("2, s.py: the script defines no fusion"));
    broken.hosts.python = path("absent-python");
    EXPECT_THAT(failuresOf(run(broken)), ElementsAre(HasSubstr("3, s.py: there is no Python at")));
    broken.script = path("absent.py");
    EXPECT_THAT(failuresOf(run(broken)), ElementsAre(HasSubstr("absent.py: No such file")));
}

} // namespace
} // namespace fuselens
