// The command line with the real reader and engine, on good scripts and on every way in which one can be bad.
#include "engine/platform/files.h"
#include "engine/report/json.h"
#include "tests/cli/shell.h"

#include <gmock/gmock.h>

namespace fuselens {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// `body` starts on line 6.
std::string scriptWith(const std::string& body, const std::string& firstInput = "torch.randn(64, 256, device='cuda')") {
    return "import torch\nfrom nvfuser import FusionDefinition, DataType\nwith FusionDefinition() as fd:\n"
           "    T0 = fd.define_tensor([-1, -1], dtype=DataType.Float)\n"
           "    T1 = fd.define_tensor([-1, -1], dtype=DataType.Float)\n    " +
           body + "\n    fd.add_output(T2)\nfd.execute([" + firstInput + ", torch.randn(64, 256, device='cuda')])\n";
}

const std::string adds = "T2 = fd.ops.add(T0, T1)";

class RealScripts : public testing::Test {
protected:
    void write(const std::string& name, const std::string& text) const { writeFile(m_folder.file(name), text); }
    Transcript run(const std::string& command, int exitCode = 0) const {
        setenv("TORCH_PYTHON", TEST_PYTHON, 1);
        return shell(m_folder.path(), std::filesystem::path(FUSELENS_PROGRAM).parent_path(), command, exitCode);
    }

    ScratchFolder m_folder;
};

TEST_F(RealScripts, InspectShowsAndCheckJudges) {
    write("a b é.py", scriptWith(adds));
    const FusionReport fusion = reportFromJson(run("fuselens inspect 'a b é.py' --json").out).fusions.at(0);
    EXPECT_EQ(fusion.launches, 1);
    EXPECT_GT(fusion.segments.at(0).kernels.at(0).registers, 0);
    for (const char* phase : {"import", "passes", "segment", "schedule", "codegen", "compile"})
        EXPECT_TRUE(fusion.hostMs.contains(phase)) << phase;
    EXPECT_THAT(run("fuselens inspect 'a b é.py' --no-compile --arch sm_80 --cuda").out,
                AllOf(HasSubstr("__global__"), HasSubstr("sm_80"), testing::Not(HasSubstr("registers"))));
    EXPECT_THAT(run("fuselens check 'a b é.py' --device cpu --against none").out,
                testing::ContainsRegex("check: (exact|correct).*The CPU interpreter"));
}

TEST_F(RealScripts, EachKindOfBadScriptGetsItsLineAndExitCode) {
    const auto complaint = [&](const std::string& script, int exitCode, const std::string& options = "") {
        write("bad.py", script);
        const Transcript transcript = run("fuselens inspect bad.py --json " + options, exitCode);
        EXPECT_EQ(transcript.out, "");
        return transcript.err;
    };
    EXPECT_THAT(complaint(scriptWith("T2 = = T0"), 2), AllOf(HasSubstr("bad.py:6: "), HasSubstr("yntax")));
    EXPECT_THAT(complaint(scriptWith("T2 = fd.ops.frobnicate(T0)"), 2),
                AllOf(HasSubstr("bad.py:6: "), HasSubstr("frobnicate")));
    EXPECT_THAT(complaint(scriptWith(adds, "torch.randn(64, 255, device='cuda')"), 2),
                AllOf(HasSubstr("bad.py:6: "), HasSubstr("255"), HasSubstr("256")));
    // The reader reports its line five times a second, so it has done so by the time that the script says "ready".
    EXPECT_THAT(complaint(scriptWith("import time; time.sleep(1); print('ready', flush=True); time.sleep(600)"), 4,
                          "& until grep -q ready .err; do sleep 0.05; done; kill -ALRM $!; wait $!"),
                HasSubstr("bad.py:6: timed out after 120 s (phase: import)"));
    EXPECT_THAT(complaint(scriptWith("import os; os.abort()"), 4),
                HasSubstr("bad.py:6: the reader crashed with SIGABRT (Aborted) (phase: import)"));
}

TEST_F(RealScripts, ATimeOutDuringACompileKeepsThePlan) {
    // The cache entry of the kernel becomes a pipe. Opening it tells the test that the compile has begun, and stalls
    // it.
    write("a.py", scriptWith(adds));
    const Transcript transcript = run("fuselens inspect a.py >/dev/null; entry=$(find cache -type f | head -1); "
                                      "rm $entry; mkfifo $entry; fuselens inspect a.py --json & "
                                      "exec 5>$entry; kill -ALRM $!; wait $!",
                                      4);
    EXPECT_THAT(transcript.err, HasSubstr("(phase: compile)"));
    EXPECT_EQ(reportFromJson(transcript.out).fusions.at(0).segments.size(), 1);
}

TEST_F(RealScripts, WhatIsMissingExitsWithThree) {
    write("a.py", scriptWith(adds));
    EXPECT_THAT(run("CUDA_VISIBLE_DEVICES= fuselens profile a.py", 3).err, HasSubstr("needs an NVIDIA GPU"));
    run(SYSTEM_PYTHON " -m venv --without-pip bare");
    for (const std::string command : {"run", "check --against eager"})
        EXPECT_THAT(run("fuselens " + command + " a.py --device cpu --python bare/bin/python", 3).err,
                    HasSubstr("PyTorch"));
    EXPECT_THAT(run("fuselens check a.py --device cpu --python bare/bin/python").out, HasSubstr("was left out"));
}

TEST_F(RealScripts, TheGateNamesWhatAnEditChanged) {
    write("suite/cut.py", scriptWith(adds));
    write("suite/moved.py", scriptWith(adds));
    write("suite/narrow.py", scriptWith(adds));
    run("fuselens --batch suite --no-gpu --save main.json && cp suite/cut.py old.py");
    write("suite/cut.py", scriptWith("T2 = fd.ops.add(fd.ops.segment_set(fd.ops.exp(T0)), T1)"));
    write("suite/moved.py", "# A new first line.\n" + scriptWith(adds));
    write("suite/narrow.py", scriptWith(adds, "torch.randn(64, 257, device='cuda')[:, 1:]"));
    EXPECT_THAT(run("fuselens --batch suite --no-gpu --baseline main.json", 1).out,
                AllOf(HasSubstr("2 launches, was 1: cut at line 6 because"),
                      HasSubstr("vector width 4 to 1 for the load of T0"), HasSubstr("passed    moved.py")));
    EXPECT_THAT(run("fuselens diff old.py suite/moved.py --exit-code").out, HasSubstr("the code is identical"));
    EXPECT_THAT(run("fuselens diff old.py suite/cut.py --exit-code", 1).out,
                AllOf(HasSubstr("worse: 2 launches, was 1"), HasSubstr("exp("), HasSubstr("only after")));
}

TEST_F(RealScripts, AnInsertedFusionHidesNoRegressionFromAnOldBaseline) {
    write("a.py", scriptWith(adds));
    // A baseline from version 0.1.0 does not describe its fusions.
    run("fuselens --batch a.py --no-compile --save b.json");
    run(R"(sed -i 's/"definition":"[^"]*","inputs":"[^"]*","ops":{[^}]*}/"unused":0/' b.json)");
    const std::string gate = "fuselens --batch a.py --no-compile --baseline b.json";
    const std::string inserted = scriptWith("T2 = fd.ops.mul(T0, T1)");
    const std::string cut = scriptWith("T2 = fd.ops.add(fd.ops.segment_set(fd.ops.exp(T0)), T1)");
    write("a.py", inserted + cut);
    EXPECT_THAT(run(gate, 1).out, AllOf(HasSubstr("2 launches, was 1"), HasSubstr("too old to tell")));
    write("a.py", scriptWith(adds) + cut);
    EXPECT_THAT(run(gate).out, HasSubstr("1 new"));
    write("a.py", inserted + scriptWith("T2 = fd.ops.sub(T0, T1)"));
    EXPECT_THAT(run(gate).out, HasSubstr("1 new"));
}

TEST_F(RealScripts, ASetOfValuesIsACaseButIsNeverMissing) {
    write("a.py", scriptWith(adds) + scriptWith(adds, "torch.zeros(64, 256, device='cuda')"));
    EXPECT_THAT(run("fuselens --batch a.py --no-compile --save b.json").out, HasSubstr("2 passed"));
    write("a.py", scriptWith(adds));
    run("fuselens --batch a.py --no-compile --baseline b.json");
}

TEST_F(RealScripts, AUsersScriptIsComparedWithTheFusion) {
    if (!std::filesystem::exists(TEST_PYTHON))
        GTEST_SKIP() << "no PyTorch; see packaging/setup.sh";
    write("a.py", scriptWith(adds));
    write("mine.py", "import torch\ndef same(a, b): return b + a\ndef other(a, b): return a - b\n"
                     "x, y = (torch.randn(64, 256, device='cuda') for _ in 'xy')\n"
                     "out = same(x, y)\nprint(out.view(-1).shape, globals()['out'].size())\n");
    const std::string check = R"(fuselens check a.py --device cpu --python "$TORCH_PYTHON" --against-script )";
    EXPECT_THAT(run(check + "mine.py").out,
                AllOf(HasSubstr("the call of same at line 5"), HasSubstr("agree with the fusion's")));
    EXPECT_THAT(run(check + "mine.py:other").out, HasSubstr("other values in output 0"));
    write("mine.py", "import torch\ntorch.ones(3).reshape(2)\n");
    EXPECT_THAT(run(check + "mine.py", 2).err, HasSubstr("mine.py:2: RuntimeError"));
}

} // namespace
} // namespace fuselens
