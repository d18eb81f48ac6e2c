#include "tests/cli/fake_machine.h"

namespace fuselens {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using BatchMode = FakeMachine;

TEST_F(BatchMode, ExactChecksNeedNoGpuAndFollowAMovedSuite) {
    write("suite/deep/a.py", "case('f'); case('f')");
    write("suite/b.py", "case('f'); case('g')");
    write("suite/c.py", "case()");
    EXPECT_THAT(run("fuselens --batch suite --save main").out,
                AllOf(HasSubstr("Only the exact checks ran: there is no GPU"), EndsWith("5 cases: 5 passed\n")));
    run("fuselens --batch suite --save main.json && mv suite moved && fuselens --batch moved --baseline main");

    write("moved/deep/a.py", "case('f'); case('f', 'fusion[\"launches\"] = 3')");
    write("moved/b.py", "case('f'); case('h', op='other')");
    std::filesystem::remove(path("moved/c.py"));
    for (const std::string baseline : {"main", "main.json"})
        EXPECT_THAT(run("fuselens --batch moved --baseline " + baseline, 1).out,
                    AllOf(HasSubstr("regressed deep/a.py::f#2  3 launches\n    3 launches, was 2"),
                          HasSubstr("missing   b.py::g"), HasSubstr("missing   c.py::f"),
                          HasSubstr("new       b.py::h"),
                          EndsWith("6 cases: 2 passed, 1 new, 1 regressed, 2 missing\n")));
    EXPECT_THAT(run("fuselens --batch moved --require-gpu", 3).err, HasSubstr("there is no GPU"));
}

TEST_F(BatchMode, EveryKindOfBadCaseFailsAndStopsNoOther) {
    installGpu();
    write("suite/crash.py", "case('f', 'os.abort()')");
    write("suite/endless.py", "import signal, time; os.kill(os.getppid(), signal.SIGALRM); time.sleep(600)");
    write("suite/good.py", "case()");
    write("suite/no_cupti.py",
          "case('f', 'send(\"partial\", fusion=fusion, environment=environment); is_timed and fail(3, \"no CUPTI\")')");
    write("suite/no_record.py", "case('f', 'fusion.pop(\"timings\", 0)')");
    write("suite/wrong.py", "case('f', 'check[\"verdict\"] = \"unstable\"')");
    EXPECT_THAT(run("fuselens --batch suite -j 1", 1).out,
                AllOf(HasSubstr("crashed with SIGABRT"), HasSubstr("timed out"), HasSubstr("no_cupti.py: no CUPTI"),
                      HasSubstr("no CUPTI record"), HasSubstr("the result is unstable"),
                      EndsWith("6 cases: 1 passed, 5 failed\n")));
}

TEST_F(BatchMode, NoCasesIsAFailureThatDisplacesNoBaseline) {
    write("suite/a.py", "case()");
    run("fuselens --batch suite --save main && rm suite/a.py");
    EXPECT_THAT(run("fuselens --batch suite --save main", 1).err, HasSubstr("has no cases"));
    run("fuselens history main --exit-code", 1);
    EXPECT_THAT(run("fuselens --batch suite --baseline main", 1).out, EndsWith("1 case: 1 missing\n"));
}

TEST_F(BatchMode, NeitherARetryNorAFailureErasesTheStandard) {
    const std::string regressed = "case('f', 'fusion[\"launches\"] = 3')";
    for (const std::string name : {"main", "MAIN.JSON"}) {
        const std::string save = "fuselens --batch suite --no-gpu --save " + name;
        const std::string compare = "fuselens --batch suite --no-gpu --baseline " + name;
        write("suite/a.py", "case()");
        write("suite/b.py", "case()");
        run(save);
        write("suite/a.py", "fail(2, 'broken')");
        run(save, 1);
        write("suite/a.py", regressed);
        for (int attempt = 0; attempt < 2; ++attempt)
            run(compare + " --save " + name, 1);
        run("fuselens history --prune --keep 0");
        EXPECT_THAT(run(compare, 1).out, HasSubstr("regressed a.py"));
        run(save + " && " + compare);
    }
    EXPECT_TRUE(std::filesystem::exists(path("MAIN.JSON")));
}

TEST_F(BatchMode, NothingToCompareWithIsRefused) {
    write("a.py", "fail(2, 'broken')");
    run("fuselens --batch a.py --save main.json; fuselens --batch a.py --save main", 1);
    EXPECT_FALSE(std::filesystem::exists(path("main.json")));
    write("a.py", "case()");
    write("empty.json", R"({"baseline_schema": 1, "cases": null})");
    run("fuselens --batch a.py --save part --shard 1/2");
    for (const std::string baseline : {"main", "empty.json", "part", "2", "''"})
        run("fuselens --batch a.py --baseline " + baseline, 2);
}

TEST_F(BatchMode, AKilledRunSpoilsItsNamesVerdict) {
    write("a.py", "case()");
    run("fuselens --batch a.py --save nightly && fuselens history nightly --exit-code");
    write("a.py", "os.kill(os.getppid(), 9)");
    run("fuselens --batch a.py --save nightly || true");
    EXPECT_THAT(run("fuselens history nightly --exit-code", 1).out, HasSubstr("number 2, is incomplete"));
    run("fuselens history 2 --exit-code", 1);
}

TEST_F(BatchMode, OmissionsFailAndNotesReachEveryOutput) {
    write("a.py", "case(); omissions = ['left out']; notes = ['remarkable', *omissions]");
    const std::string files = " --junit j.xml --csv c.csv --markdown m.md --json > j.json";
    for (const std::string command : {"fuselens --batch a.py --save main", "fuselens history main --exit-code"}) {
        const std::string shown = run(command + files, 1).err;
        for (const std::string& text :
             {readFile(path("j.xml")), readFile(path("c.csv")), readFile(path("m.md")), readFile(path("j.json"))})
            EXPECT_THAT(text, AllOf(HasSubstr("left out"), HasSubstr("remarkable"), HasSubstr("there is no GPU")));
        EXPECT_THAT(shown, HasSubstr("remarkable"));
    }
    run("fuselens inspect a.py --json > report.json");
    run("fuselens --batch report.json", 1);
}

TEST_F(BatchMode, OnlyASlowdownThatHoldsRegresses) {
    installGpu();
    write("suite/fluke.py", "case()");
    write("suite/slow.py", "case()");
    run("fuselens --batch suite --save main");
    write("suite/fluke.py", "case('f', 'is_timed and log(\"fluke\") == 1 and slow_down(1.5)')");
    write("suite/slow.py", "case('f', 'is_timed and log(\"slow in \" + str(os.getpid())) and slow_down(1.1)')");
    EXPECT_THAT(run("fuselens --batch suite --baseline main --save next -j 1", 1).out,
                AllOf(HasSubstr("passed    fluke.py"), HasSubstr("but not when measured again"),
                      HasSubstr("regressed slow.py"), HasSubstr("55.0 µs, was 50.0 µs (+10.0%)")));
    EXPECT_EQ(run("grep slow events | sort -u | wc -l").out, "3\n") << "each measurement has a process of its own";
    EXPECT_THAT(run("fuselens diff main next").out, testing::ContainsRegex("Fuselens +50.0 µs +55.0 µs +\\+10.0%"));

    installGpu("Other GPU");
    EXPECT_THAT(run("fuselens --batch suite --baseline main", 1).out, HasSubstr("from different devices"));
    EXPECT_THAT(run("rm gpu; fuselens --batch suite --baseline main", 1).out, HasSubstr("there is no GPU to measure"));
    run("fuselens --batch suite --baseline main --no-gpu");
}

TEST_F(BatchMode, HostileNamesStayTextInEveryFormat) {
    write("suite/<a>&\"b\",|\n.py", "case('=]]>\\x01', 'fail(2, \"<x>\\\\n\\\\\"y\")')");
    run("fuselens --batch suite --json --junit out/j.xml --csv c.csv --markdown m.md > j.json", 1);
    write("parse.py", R"(
import csv, json, xml.etree.ElementTree as xml
name = '<a>&"b",|\n.py'
case = xml.parse("out/j.xml").find("testsuite/testcase")
assert case.get("classname") == name and case.find("failure").text == name + ': <x>\n"y'
[row] = csv.DictReader(open("c.csv", newline=""))
assert (row["script"], row["fusion"], row["status"]) == (name, "'=]]>\\x01", "failed")
[entry] = json.load(open("j.json"))["cases"]
assert (entry["script"], entry["fusion"], entry["status"]) == (name, "=]]>\x01", "failed")
)");
    run("./users-python parse.py");
    EXPECT_THAT(readFile(path("m.md")), HasSubstr(R"(| failed | \<a\>\&"b",\| .py::=\]\]\>\\x01 | 2 |)"));
}

TEST_F(BatchMode, MergedShardsEqualAnUnshardedRun) {
    for (const std::string name : {"a", "b", "c", "d"})
        write("suite/" + name + ".py", "case()");
    run("fuselens --batch suite --no-gpu --save base.json && rm suite/b.py");
    write("suite/c.py", "case('f', 'fusion[\"launches\"] = 3')");
    const std::string gate = "fuselens --batch suite --no-gpu --baseline base.json --save pr ";
    const std::string whole = run(gate + "--db whole.db --json", 1).out;
    run("for i in 1 2 3; do " + gate + "--shard $i/3 --db $i.db; done", 1);
    EXPECT_THAT(run("fuselens merge 1.db 2.db -o merged.db", 1).err, HasSubstr("is not whole"));
    run("fuselens merge 1.db 2.db 3.db -o merged.db");
    EXPECT_EQ(run("fuselens history pr --db merged.db --json --exit-code", 1).out, whole);
    // Shards numbered from 0, and writing to one database at once, need no merge.
    run("for i in 0 1 2 3 4; do " + gate + "--shard $i/5 --db shared.db & done; wait");
    EXPECT_EQ(run("fuselens history pr --db shared.db --json").out, whole);
}

TEST_F(BatchMode, HistoryListsAndPrunes) {
    EXPECT_THAT(run("fuselens history").out, HasSubstr("There are no runs"));
    write("a.py", "case()");
    run("for name in keep old old; do fuselens --batch a.py --no-gpu --save $name; done");
    EXPECT_THAT(run("fuselens history keep --reports --csv c.csv >/dev/null; cat c.csv").out, HasSubstr("a.py"));
    run("fuselens --batch a.py --no-gpu --save twice");
    EXPECT_EQ(run("fuselens history --delete twice twice").err, "Deleted 1 run\n");
    EXPECT_EQ(run("fuselens history --prune --older-than 1").err, "Deleted 0 runs\n");
    EXPECT_EQ(run("fuselens history --prune --keep 0").err, "Deleted 1 run\n");
    EXPECT_THAT(run("fuselens history --delete old --json").out,
                AllOf(HasSubstr("keep"), testing::Not(HasSubstr("old"))));
}

} // namespace
} // namespace fuselens
