// Planning is near-linear. Nearly every step of it allocates, so the heap's counts stand for its work.
#include "engine/report/experiment_text.h"
#include "tests/benchmarks/graphs.h"
#include "tests/benchmarks/heap_meter.h"
#include "tests/compiler/plan_limits.h"

namespace fuselens::benchmarks {
namespace {

struct Family {
    const char* name;
    Graph (*make)(int ops);
    int ops; ///< Of the smaller Graph.
};

void PrintTo(const Family& family, std::ostream* stream) {
    *stream << family.name;
}

class Scaling : public testing::TestWithParam<Family> {
protected:
    static HeapUse planningOf(int ops) {
        const Graph graph = GetParam().make(ops);
        return measureHeap([&] { EXPECT_TRUE(plansWithinLimits(graph)); });
    }
};

TEST_P(Scaling, TenTimesTheOpsTakeAtMostThirteenTimesTheWorkAndMemory) {
    const HeapUse small = planningOf(GetParam().ops);
    const HeapUse large = planningOf(10 * GetParam().ops);
    ASSERT_GT(small.allocations, GetParam().ops) << "the meter counts nothing";
    EXPECT_LE(large.allocations, 13 * small.allocations);
    EXPECT_LE(large.bytes, 13 * small.bytes);
    EXPECT_LE(large.peakBytes, 13 * small.peakBytes);
}

INSTANTIATE_TEST_SUITE_P(, Scaling,
                         testing::Values(Family{"LayerChain", layerChain, 10'000}, Family{"Diamonds", diamonds, 10'000},
                                         Family{"FanOut", fanOut, 10'000}, Family{"ManyInputs", manyInputs, 10'000},
                                         Family{"ResidualBlocks", residualBlocks, 1'000},
                                         Family{"ViewChain", viewChain, 2'000},
                                         Family{"GrowingTensor", growingTensor, 1'000},
                                         Family{"ShiftedUpdates", shiftedUpdates, 1'000}),
                         testing::PrintToStringParamName());

// A dump of a large fusion can bring thousands of cuts, which are all offered as one what-if.
TEST(ScalingOfText, NamingTenTimesTheCutsTakesAtMostThirteenTimesTheWork) {
    const auto allocationsFor = [](int cuts) {
        Definition definition;
        WhatIf whatIf;
        for (int value = 0; value < cuts; ++value) {
            definition.valueNames.push_back("T" + std::to_string(value));
            whatIf.cuts.push_back(value);
        }
        const auto describe = [&] {
            EXPECT_TRUE(whatIfCommand("FILE", definition, whatIf).ends_with("--cut " + definition.valueNames.back()));
            EXPECT_TRUE(describeChanges(definition, whatIf).starts_with("a cut after T0, "));
        };
        return measureHeap(describe).allocations;
    };
    EXPECT_LE(allocationsFor(1000), 13 * allocationsFor(100));
}

} // namespace
} // namespace fuselens::benchmarks
