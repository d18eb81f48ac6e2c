// Random graphs become Cases, those become scripts, and the real reader reads them back.
#include "app/job/reader.h"
#include "engine/bind/bind.h"
#include "engine/compiler/planner.h"
#include "engine/export/repro_script.h"
#include "engine/export/unbind.h"
#include "engine/ir/print.h"
#include "engine/platform/files.h"
#include "engine/reference/input_data.h"
#include "tests/support/check_plan.h"
#include "tests/support/fuzz_setting.h"
#include "tests/support/random_graph.h"

namespace fuselens {
namespace {

uint64_t graphCount() {
    return fuzzSetting("FUSELENS_FUZZ_GRAPHS", 150);
}

Graph graphOf(uint64_t seed) {
    return randomGraph(seed, 500, {.rareOps = seed % 2 == 1});
}

TEST(Repro, AGraphWrittenInNvfusersOpsComputesTheSame) {
    for (uint64_t seed = 0; seed < graphCount(); ++seed) {
        Graph graph = graphOf(seed);
        SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + graphText(graph));
        // After the passes it also has the one-pass reductions, which no script can write. But they drop unused draws,
        // after which the others would be numbered anew.
        const Case source = unbind(graph.generatorDraws() > 0 ? graph : makePlan(graph, {}).graph);
        const InputData inputs(source);
        const Graph bound = fuselens::bind(source);
        // Only a script says which outputs view one tensor, and so may share memory.
        for (size_t i = 0; i < graph.outputs.size(); ++i)
            graph.outputs[i].viewedTensor = bound.outputs.at(i).viewedTensor;
        EXPECT_TRUE(isRight(checkOnCpu(graph, makePlan(bound, {}), inputs.arguments())));
    }
}

TEST(Repro, EachSegmentBecomesAFusionThatWritesWhatItWrote) {
    for (uint64_t seed = 0; seed < graphCount(); ++seed) {
        const Case whole = unbind(graphOf(seed));
        const Plan plan = makePlan(fuselens::bind(whole), {});
        for (int number = 0; number < std::ssize(plan.segments); ++number) {
            SCOPED_TRACE(testing::Message() << "seed " << seed << ", segment " << number);
            const Case source = caseOfSegment(whole, plan, number);
            const std::vector<ReturnedTensor> results = returnedTensors(source);
            const std::vector<int>& writes = plan.segments[number].writes;
            ASSERT_EQ(results.size(), writes.size());
            for (size_t i = 0; i < writes.size(); ++i) {
                EXPECT_EQ(results[i].sizes, plan.graph[writes[i]].shape);
                EXPECT_EQ(results[i].type, plan.graph[writes[i]].type);
            }
            EXPECT_NO_THROW(InputData{source});
        }
        EXPECT_THROW(caseOfSegment(whole, plan, std::ssize(plan.segments)), Error);
    }
}

TEST(Repro, ReadingAnExportedScriptGivesTheSameGraphAndInputs) {
    std::vector<Case> cases;
    std::string script;
    for (uint64_t seed = 0; seed < graphCount(); ++seed) {
        // Equal fusions would be read as one.
        cases.push_back(unbind(graphOf(seed)));
        cases.back().definition.name = "nvfuser_" + std::to_string(seed);
        script += reproScript(cases.back());
    }
    const ScratchFolder folder;
    ASSERT_TRUE(writeWholeFile(folder.file("all.py"), script));
    const Reading reading =
        readScript(folder.file("all.py"), {}, {}, false, {Installation::under(FUSELENS_PREFIX)}, {});
    ASSERT_EQ(reading.cases.size(), cases.size()) << reading.outcome.failure.line << reading.outcome.failure.message;
    for (size_t i = 0; i < cases.size(); ++i) {
        SCOPED_TRACE(reproScript(cases[i]));
        Graph read = fuselens::bind(reading.cases[i]);
        read.valueNames = nullptr; // The script has names that the Case did not.
        EXPECT_EQ(graphText(read), graphText(fuselens::bind(cases[i])));
        EXPECT_TRUE(describeInputs(reading.cases[i]) == describeInputs(cases[i]));
        EXPECT_EQ(reproScript(reading.cases[i]), reproScript(cases[i]));
    }
}

} // namespace
} // namespace fuselens
