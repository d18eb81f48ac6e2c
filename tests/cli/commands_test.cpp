#include "tests/cli/fake_machine.h"

#include <fmt/core.h>

namespace fuselens {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using Commands = FakeMachine;

TEST_F(Commands, BadUsageExitsWithTwoAndSaysWhy) {
    write("a.py", "case()");
    const std::pair<const char*, const char*> mistakes[] = {
        {"inspect", "FILE is required"},
        {"inspect absent.py", "absent.py: no such file"},
        {"inspect /dev/zero", "not a regular file"},
        {"inspect a.py --bogus", "--bogus"},
        {"inspcet a.py", "inspcet: no such file or command"},
        {"a.py --show code --screenshot a.png", "run fuselens-gui"},
        {"check a.py --device tpu", "tpu"},
        {"profile a.py --against eager,jax", "jax"},
        {"profile a.py --samples 0", "0 is not a number from 1"},
        {"inspect a.py --timeout nan", "nan is not a number"},
        {"--batch", "needs scripts"},
        {"--batch a.py --shard 3/2", "3/2 is not I/N"},
        {"--batch a.py --baseline absent", "there is no database"},
        {"a.py --save main", "requires --batch"},
        {"--batch a.py --save 2", "may not look like a run's number"},
        {"--batch --save b.py a.py", "name of a script"},
        {"--batch --csv= a.py", "after --csv= is empty"},
        {"export a.py -o ''", "after -o is empty"},
        {"inspect ''", "an argument is empty"},
        {"minimize a.py --crash -o -", "not printed"},
        {"history --prune", "--keep"},
        {"diff a.py absent", "absent is not a file, nor a run"},
        {"profile a.py --db example_fusion.json", "example_fusion.json is not a Fuselens database"}};
    for (const auto& [arguments, complaint] : mistakes)
        EXPECT_THAT(run(std::string("fuselens ") + arguments, 2).err, HasSubstr(complaint));
    EXPECT_THAT(run("fuselens inspect a.py --python ./absent", 3).err, HasSubstr("no Python at ./absent"));
    EXPECT_THAT(run("fuselens --help").out, HasSubstr("The kernels are Fuselens's own"));
}

TEST_F(Commands, JsonStandsAloneOnStandardOutputAndOpensAgain) {
    write("a.py", "print('chatter'); case('f\\x1b[2J')");
    const Transcript transcript = run("fuselens inspect a.py --json | tee report.json");
    EXPECT_EQ(reportFromJson(transcript.out).fusions.at(0).launches, 2);
    EXPECT_EQ(transcript.err, "chatter\n");
    EXPECT_THAT(run("fuselens inspect report.json --ptx").out, HasSubstr("Not in this Report"));
    EXPECT_THAT(run("rm a.py; fuselens inspect report.json --cuda").out,
                AllOf(HasSubstr("f\\x1b[2J\n  2 launches, 2 segments, 1 cut"),
                      HasSubstr("grid 75×8×1 (600 blocks), block 256×1×1"), HasSubstr("registers 40, spills none"),
                      HasSubstr("cut 0 → 1, caused at line 4: carries T1,"), HasSubstr("__global__ void divide"),
                      Not(HasSubstr("// helpers")), HasSubstr("not nvFuser's")));
    EXPECT_FALSE(std::filesystem::exists(path("data")));
}

TEST_F(Commands, TheJsonOfSeveralScriptsOpensInEveryCommand) {
    write("suite/a.py", "case('f')");
    write("suite/deep/b.py", "case('f'); case('g')");
    run("fuselens --batch suite --save main && fuselens inspect suite --json > all.json && rm -r suite");
    EXPECT_THAT(run("fuselens inspect all.json").out, HasSubstr("all.json:deep/b.py: g"));
    EXPECT_EQ(run("fuselens check all.json --device cpu --json | wc -l").out, "2\n");
    EXPECT_THAT(run("fuselens --batch all.json --baseline main").out, HasSubstr("3 passed"));
    EXPECT_EQ(run("fuselens diff main all.json --exit-code --json | wc -l").out, "2\n");
    EXPECT_EQ(run("fuselens export all.json --format dot -o all >/dev/null; ls all/*/* | wc -l").out, "3\n");
    for (const std::string fusion : {"g", "2", "deep/b.py::g"})
        EXPECT_THAT(run("fuselens export all.json --format dot -f -o g.dot --fusion " + fusion + "; cat g.dot").out,
                    HasSubstr("\"g\\n"));
    EXPECT_THAT(run("fuselens what-if all.json --fusion f", 2).err, HasSubstr("a.py::f, deep/b.py::f"));
    EXPECT_THAT(run("head -c -9 all.json > cut.json; fuselens inspect cut.json", 2).err, HasSubstr("cut.json:2: "));
}

TEST_F(Commands, AnOutputReplacesOnlyItsOwnKind) {
    write("a.py", "case()");
    write("notes.txt", "mine");
    const std::map<std::string, std::string> outputs = {
        {"--junit", "j.xml"}, {"--csv", "c.csv"}, {"--markdown", "m.md"}, {"--save", "main.json"}};
    const std::string batch = "fuselens --batch a.py --no-gpu ";
    run(batch + "--db runs.db; fuselens inspect a.py --json > report.json; ln -s notes.txt link.json");
    for (const auto& [option, own] : outputs)
        run(fmt::format("{0}{1} {2} && chmod 600 {2} && {0}{1} {2} && [ $(stat -c %a {2}) = 600 ]", batch, option,
                        own));
    for (const auto& [option, own] : outputs) {
        for (const std::string name : {"a.py", "runs.db", "report.json", "link.json", "j.xml", "m.md", "main.json"}) {
            if (name == own || (option == "--save" && !name.ends_with(".json")))
                continue;
            const std::string before = readFile(path(name));
            run(fmt::format("{}{} {}", batch, option, name), 2);
            EXPECT_EQ(readFile(path(name)), before) << option << ' ' << name;
        }
    }
    EXPECT_THAT(run("chmod 444 main.json; " + batch + "--save main.json", 2).err, HasSubstr("read-only"));
    EXPECT_THAT(run(batch + "--csv /dev/stdout >> notes.txt; cat notes.txt").out,
                AllOf(testing::StartsWith("mine"), HasSubstr("script,fusion")));
}

TEST_F(Commands, ProfileWithNoGpuSaysSoOnceAndRecordsNothing) {
    write("suite/a.py", "case(); case()");
    write("suite/b.py", "case()");
    const Transcript transcript = run("fuselens profile suite", 3);
    EXPECT_EQ(transcript.err, "suite/a.py: there is no GPU\n");
    EXPECT_EQ(transcript.out, "");
    EXPECT_FALSE(std::filesystem::exists(path("data")));
}

TEST_F(Commands, ProfileCarriesOnAndEndsWithItsTable) {
    installGpu();
    write("suite/a.py", "case()");
    write("suite/b.py", "fail(2, 'invalid syntax', line=9)");
    write("suite/c.py", "case('f', 'slow_down(4)')");
    const Transcript transcript = run("fuselens profile suite --table", 2);
    EXPECT_THAT(
        transcript.out,
        testing::StartsWith("| Workload | MB | Launches | Verdict | Copy, µs | Fuselens, µs | × floor | eager, µs |\n"
                            "|---|--:|--:|---|--:|--:|--:|--:|\n"
                            "| a | 0.0 | 2 | rounding | 40.0 | 50.0 | 1.25 | 400 |\n"
                            "| b | | | failed | | | | |\n"
                            "| c | 0.0 | 2 | rounding | 40.0 | 200 | 5.00 | 400 |\n"
                            "| Geometric mean of 2 | | | | 40.0 | 100 | 2.50 | 400 |\n"
                            "| As a multiple of the floor | | | | 1.00 | 2.50 | | 10.00 |\n"));
    EXPECT_THAT(transcript.err, AllOf(HasSubstr("suite/b.py:9: invalid syntax"), HasSubstr("Recorded as run 1")));
    EXPECT_THAT(events(), testing::Contains(testing::StartsWith("served")).Times(1));
    EXPECT_THAT(run("fuselens history 1 --reports").out,
                HasSubstr("50.0 µs, 1.25× the floor, 8.00× faster than op-by-op replay"));
}

TEST_F(Commands, AWrongResultIsAFinding) {
    write("a.py", "case('f', 'check[\"verdict\"] = \"wrong\"')");
    EXPECT_THAT(run("fuselens check a.py --device cpu", 1).out, HasSubstr("check: wrong"));
}

TEST_F(Commands, RunHandsTheScriptItsArgumentsAndSaysHowItEnded) {
    write("a.py", "");
    EXPECT_EQ(run("fuselens run a.py --device cpu --help 'x y' --python z").out,
              R"(["run", "--device", "cpu", "a.py", "--help", "x y", "--python", "z"])"
              "\n");
    EXPECT_EQ(run("fuselens run --python ./users-python a.py -- --device cpu").out,
              R"(["run", "a.py", "--device", "cpu"])"
              "\n");
    run("echo 'sys.exit(1)' > a.py; fuselens run a.py", 1);
    EXPECT_THAT(run("echo 'os.abort()' > a.py; fuselens run a.py", 4).err, HasSubstr("crashed with SIGABRT"));
    EXPECT_THAT(run("echo 'while 1: pass' > a.py; fuselens run --timeout 0.2 a.py", 4).err, HasSubstr("timed out"));
}

TEST_F(Commands, AnInterruptionLeavesNoScratchFolder) {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        write("a.py", "import itertools\nfor i in itertools.count():\n    Path(sys.argv[-1], str(i % 99)).touch()\n"
                      "    i == 50 and os.kill(os.getppid(), " +
                          std::to_string(signal) + ")");
        EXPECT_EQ(run("env --default-signal fuselens inspect a.py; echo $? fuselens-*").out,
                  std::to_string(128 + signal) + " fuselens-*\n");
    }
}

TEST_F(Commands, TheWindowIsAProgramOfItsOwn) {
    write("a b.py", "");
    EXPECT_THAT(run("fuselens 'a b.py'", 3).err, HasSubstr("without its window"));
    writeProgram("fuselens-gui", "printf '%s|' \"$@\"");
    EXPECT_EQ(run("fuselens 'a b.py' --screenshot out.png").out, "--screenshot|out.png|--|a b.py|");
    EXPECT_THAT(run("ldd bin/fuselens").out,
                AllOf(HasSubstr("libc"), Not(testing::ContainsRegex("Qt|gvc|python|SQLiteCpp"))));
}

} // namespace
} // namespace fuselens
