// FUSELENS_FUZZ_FIRST and FUSELENS_FUZZ_GRAPHS choose other seeds, and more of them.
#include "engine/passes/layouts.h"
#include "engine/runtime/targets.h"
#include "tests/compiler/check_all.h"
#include "tests/compiler/plan_limits.h"
#include "tests/emulator/device_test.h"
#include "tests/support/fuzz_setting.h"
#include "tests/support/random_graph.h"

#include <gmock/gmock.h>

namespace fuselens {
namespace {

/// Also returns views of the Graph's values, and lets all outputs share memory and be expanded wherever they can.
void returnViews(Graph& graph) {
    for (NodeId id = 0; id < graph.size(); ++id)
        if (isView(graph[id]) && id % 2 == 0)
            graph.output(id);
    for (GraphOutput& output : graph.outputs) {
        output.viewedTensor = 0;
        output.isComputed = output.node % 3 == 0;
        output.expandedAxes = identityAxes(graph[output.node].shape.size());
    }
}

Subject fuzzedSubject(uint64_t seed, const Target& target, Backend backend) {
    SCOPED_TRACE(seed);
    const bool isLarge = backend == Backend::Gpu && seed % 2 == 1;
    const GraphVariety variety{
        .mostSteps = seed % 20 == 17 ? 40 : 10, .rareOps = seed % 3 == 2, .startsWithMiddleNorm = seed % 11 == 4};
    const int64_t smallElements = seed % 4 == 0 || variety.startsWithMiddleNorm ? 20'000 : 2'000;
    Graph graph = randomGraph(seed, isLarge ? 2'000'000 : smallElements, variety);
    if (seed % 5 == 3)
        returnViews(graph);
    PlanOptions options{.target = target, .cutEverywhere = seed % 16 == 15};
    // Tiles and short loops are the default only at sizes that few of these Graphs have.
    for (int segment = 0; segment < 10 && seed % 7 < 3; ++segment)
        options.overrides[segment] = {{"staged", 1}, {"turns", 1 + seed / 7 % 4}};
    Plan plan = makePlan(graph, options);
    return {"seed " + std::to_string(seed), std::move(graph), std::move(plan)};
}

class Fuzz : public DeviceTest {};

TEST_P(Fuzz, KernelsAgreeWithTheReference) {
    constexpr uint64_t batch = 40;
    const uint64_t first = fuzzSetting("FUSELENS_FUZZ_FIRST", 0);
    const uint64_t end = first + fuzzSetting("FUSELENS_FUZZ_GRAPHS", 80);
    for (uint64_t start = first; start < end; start += batch) {
        std::vector<Subject> subjects;
        for (uint64_t seed = start; seed < std::min(start + batch, end); ++seed)
            subjects.push_back(fuzzedSubject(seed, device().target(), GetParam()));
        expectAllRight(subjects, device());
    }
}

FUSELENS_ON_EVERY_DEVICE(Fuzz);

// With FUSELENS_TEST_CACHE, this does the compiling for a later run on an H100, and needs no GPU for it.
TEST(FuzzPlans, CompileForAGpu) {
    KernelCompiler compiler(testCacheFolder());
    const Target target;
    const uint64_t first = fuzzSetting("FUSELENS_FUZZ_FIRST", 0);
    for (uint64_t seed = first; seed < first + fuzzSetting("FUSELENS_FUZZ_GRAPHS", 4); ++seed) {
        const Subject subject = fuzzedSubject(seed, target, Backend::Gpu);
        EXPECT_NO_THROW(compiler.compile(kernelsOf(subject.plan), target.arch)) << subject.name;
    }
}

TEST(FuzzPlans, ReachVectorsOfRowsInBlocksAndInClusters) {
    std::string reasons;
    for (uint64_t seed = 4; seed < 300; seed += 11)
        for (const SegmentReport& segment : fuzzedSubject(seed, smallTarget(), Backend::Emulator).plan.segments)
            reasons += segment.why + "\n";
    EXPECT_THAT(reasons, testing::ContainsRegex("lanes and threads[^\n]*stays on chip"));
    EXPECT_THAT(reasons, testing::ContainsRegex("lanes and threads[^\n]*stays in a cluster"));
}

TEST(FuzzPlans, EveryCutHasAReasonAndEveryLaunchFits) {
    std::vector<std::string> targets = targetNames();
    // Little shared memory brings its limit within reach of small Graphs. A prime count keeps the choices independent.
    targets.resize(17, "small");
    const uint64_t first = fuzzSetting("FUSELENS_FUZZ_FIRST", 0);
    for (uint64_t seed = first; seed < first + fuzzSetting("FUSELENS_FUZZ_GRAPHS", 300); ++seed) {
        const std::string& name = targets[seed % targets.size()];
        const PlanOptions options{.target = name == "small" ? smallTarget() : targetNamed(name),
                                  .spills = {{0, static_cast<int>(seed % 13 / 3 % 4)}}};
        Graph graph = randomGraph(seed, int64_t{1} << (4 + seed % 30),
                                  {.mostSteps = seed % 7 == 0 ? 80 : 10,
                                   .rareOps = seed / 30 % 2 == 1,
                                   .startsWithMiddleNorm = seed % 11 == 4});
        if (seed % 5 == 3)
            returnViews(graph);
        EXPECT_TRUE(plansWithinLimits(graph, options)) << "seed " << seed << " on " << name << "\n" << graphText(graph);
    }
}

} // namespace
} // namespace fuselens
