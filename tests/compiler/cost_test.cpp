// What the cost model counts, and how its estimates order. tests/benchmarks/estimate_accuracy.py measures their error.
#include "engine/compiler/planner.h"
#include "tests/support/row_fusions.h"

#include <gmock/gmock.h>

namespace fuselens {
namespace {

using testing::HasSubstr;
using testing::Not;

const AccessReport& accessTo(const Plan& plan, NodeId op) {
    const std::vector<AccessReport>& accesses = plan.segments.at(0).kernels.at(0).accesses;
    return accesses.at(std::ranges::find(accesses, op, &AccessReport::op) - accesses.begin());
}

double partOf(const Plan& plan, const std::string& part) {
    return plan.cost.estimateParts.contains(part) ? plan.cost.estimateParts.at(part) : 0;
}

/// Input 1 is read across its layout.
Graph crossedSum(int64_t side) {
    Graph graph;
    const NodeId a = graph.input(DType::Float, {side, side});
    const NodeId b = graph.input(DType::Float, {side, side});
    graph.output(graph.elementwise(Op::Add, {a, graph.permute(b, {1, 0})}));
    return graph;
}

TEST(CostModel, CountsTheSectorsOfAWarpWithAndWithoutATile) {
    const Plan tiled = makePlan(crossedSum(4096), {});
    EXPECT_EQ(accessTo(tiled, 1).sectorUse, 1);
    EXPECT_EQ(partOf(tiled, "uncoalesced"), 0);

    const Plan flat =
        makePlan(crossedSum(4096), {.schedulers = {{0, "pointwise"}}, .overrides = {{0, {{"vector_width", 1}}}}});
    EXPECT_EQ(accessTo(flat, 0).sectorUse, 1);
    EXPECT_EQ(accessTo(flat, 1).sectorUse, 4.0 / 32);
    EXPECT_EQ(accessTo(flat, 1).threadStrideBytes, 4 * 4096);
    EXPECT_DOUBLE_EQ(accessTo(flat, 1).wastedUs.value(), partOf(flat, "uncoalesced"));
    EXPECT_GT(flat.cost.estimatedUs, 1.3 * tiled.cost.estimatedUs.value());
}

TEST(CostModel, ABlockFetchesASectorOnceForAllItsWarps) {
    // A block of 1024 elements spans 8 rows of 128, and so uses all 8 floats of each sector of a transposed operand.
    const auto uncoalescedUs = [](int64_t rows, int64_t columns) {
        Graph graph;
        const NodeId a = graph.input(DType::Float, {rows, columns});
        const NodeId b = graph.input(DType::Float, {columns, rows});
        graph.output(graph.elementwise(Op::Add, {a, graph.permute(b, {1, 0})}));
        return partOf(makePlan(graph, {.schedulers = {{0, "pointwise"}}}), "uncoalesced");
    };
    EXPECT_LT(uncoalescedUs(1 << 17, 128), 0.5 * uncoalescedUs(4096, 4096));
}

TEST(CostModel, ChargesForTheGapsOfAStridedInput) {
    const auto usWith = [](int64_t stride) {
        Graph graph;
        graph.output(graph.reduce(Reduction::Sum,
                                  graph.input({.sizes = {4096, 4096}, .strides = {4096 * stride, stride}}), {1}));
        return makePlan(graph, {}).cost.estimatedUs.value();
    };
    EXPECT_NEAR(usWith(2) / usWith(1), 2, 0.2);
}

TEST(CostModel, TheBytesOfAGatherAreThoseThatItTakes) {
    Graph graph;
    const NodeId table = graph.input(DType::Float, {1 << 20});
    graph.output(graph.gather(table, graph.input(DType::Int, {4096}), 0));
    const Plan plan = makePlan(graph, {});
    EXPECT_EQ(accessTo(plan, table).bytes, 4 * 4096);
    EXPECT_EQ(accessTo(plan, table).sectorUse, 4.0 / 32);
}

TEST(CostModel, CostlyArithmeticOutlastsMemory) {
    Graph graph;
    NodeId x = graph.input(DType::Float, {1 << 24});
    for (int i = 0; i < 16; ++i)
        x = graph.elementwise(Op::Sin, {x});
    graph.output(x);
    const Plan plan = makePlan(graph, {});
    EXPECT_GT(partOf(plan, "instructions"), 4 * partOf(plan, "memory"));
    EXPECT_EQ(plan.cost.flops, 16.0 * (1 << 24));
}

TEST(CostModel, BlocksThatShareARowPayForMeeting) {
    Graph graph;
    graph.output(graph.reduce(Reduction::Sum, graph.input(DType::Float, {128, 1 << 16}), {1}));
    const auto usWith = [&](int64_t blocks) {
        return makePlan(graph, {.overrides = {{0, {{"column_blocks", blocks}}}}}).cost.estimatedUs.value();
    };
    EXPECT_GT(usWith(2), usWith(1) + 2);
}

TEST(CostModel, AWideVectorIsStoredInWholeSectors) {
    Graph graph;
    graph.output(graph.cast(graph.input(DType::Half, {1 << 24}), DType::Float));
    const auto usWith = [&](int64_t width) {
        return makePlan(graph, {.overrides = {{0, {{"vector_width", width}}}}}).cost.estimatedUs.value();
    };
    EXPECT_LT(usWith(8), 1.2 * usWith(4));
}

TEST(CostModel, OnlyWhatTheChipCannotHoldNeedsASecondPass) {
    const auto secondPassUs = [](const Shape& shape, const Axes& axes) {
        Graph graph;
        graph.output(standardised(graph, graph.input(DType::Float, shape), axes));
        return makePlan(graph, {}).floor.secondPassUs;
    };
    EXPECT_NEAR(secondPassUs({65536, 256}, {0}), 24, 1);
    EXPECT_EQ(secondPassUs({16384, 256}, {0}), 0);
    EXPECT_EQ(secondPassUs({65536, 256}, {1}), 0);
    EXPECT_EQ(secondPassUs({16, 4096, 256}, {1}), 0);
}

TEST(CostModel, ALargeProductIsBoundByItsFlops) {
    Graph graph;
    graph.output(graph.matmul(graph.input(DType::BFloat16, {4096, 4096}), graph.input(DType::BFloat16, {4096, 4096})));
    const Plan plan = makePlan(graph, {});
    EXPECT_EQ(plan.cost.flops, 2.0 * 4096 * 4096 * 4096);
    EXPECT_NEAR(plan.floor.arithmeticUs, 140, 2);
    EXPECT_GT(plan.cost.estimatedUs, plan.floor.arithmeticUs);
}

TEST(CostModel, OverrulesARuleForAClearGainAndGivesWayToTheUserAndToSpills) {
    const auto segmentWith = [](int64_t rows, PlanOptions options) {
        // With memory this fast, the gain is a third of the time, far above the least that overrules a rule.
        options.target.bytesPerUs *= 4;
        const Shape shape = {rows, 100'352};
        Graph graph;
        const NodeId x = graph.cast(graph.input(DType::BFloat16, shape), DType::Float);
        const NodeId sums = graph.broadcast(graph.reduce(Reduction::Sum, x, {1}), shape, {0});
        const NodeId once = graph.elementwise(Op::Erf, {graph.elementwise(Op::Sub, {x, sums})});
        graph.output(graph.cast(graph.elementwise(Op::Erf, {once}), DType::BFloat16));
        return makePlan(graph, options).segments.at(0);
    };
    // Clusters of 2 give each of 128 SMs one block, and start at once.
    const SegmentReport chosen = segmentWith(64, {});
    EXPECT_EQ(chosen.schedule.at("column_blocks"), "2");
    EXPECT_THAT(chosen.why, HasSubstr("The cost model chose column_blocks = 2"));

    const SegmentReport byUser = segmentWith(64, {.overrides = {{0, {{"column_blocks", 4}}}}});
    EXPECT_EQ(byUser.schedule.at("column_blocks"), "4");
    EXPECT_THAT(byUser.why, Not(HasSubstr("cost model")));
    EXPECT_LT(chosen.cost.estimatedUs.value(), 0.75 * byUser.cost.estimatedUs.value());
    EXPECT_EQ(segmentWith(64, {.spills = {{0, 1}}}).schedule, byUser.schedule);
    EXPECT_THAT(segmentWith(4096, {}).why, Not(HasSubstr("cost model")));
}

TEST(CostModel, ChoosesAnotherSchedulerWhereTheRulesWouldLeaveManyLanesIdle) {
    const auto segmentWith = [](int64_t columns, const PlanOptions& options) {
        Graph graph;
        NodeId x = graph.cast(graph.input(DType::BFloat16, {1'000'000, columns}), DType::Float);
        for (int i = 0; i < 8; ++i)
            x = graph.elementwise(Op::Erf, {x});
        graph.output(graph.reduce(Reduction::Sum, x, {1}));
        return makePlan(graph, options).segments.at(0);
    };
    // The kernel is bound by its instructions, and by rule a row's 65 vectors would leave a third of 96 slots idle.
    const SegmentReport chosen = segmentWith(520, {});
    EXPECT_EQ(chosen.scheduler, "outer persistent");
    EXPECT_THAT(chosen.why, HasSubstr("The cost model chose this scheduler"));

    const SegmentReport byUser = segmentWith(520, {.schedulers = {{0, "inner reduction"}}});
    EXPECT_EQ(byUser.scheduler, "inner reduction");
    EXPECT_THAT(byUser.why, Not(HasSubstr("cost model")));
    EXPECT_LT(chosen.cost.estimatedUs.value(), 0.75 * byUser.cost.estimatedUs.value());
    EXPECT_EQ(segmentWith(520, {.spills = {{0, 1}}}).schedule, byUser.schedule);
    EXPECT_THAT(segmentWith(768, {}).why, Not(HasSubstr("cost model")));
}

TEST(VectorWidth, ANarrowAccessNamesWhatSetTheWidth) {
    const auto limitWith = [](const PlanOptions& options) {
        Graph graph;
        graph.valueNames = std::make_shared<const std::vector<std::string>>(std::vector<std::string>{"wide"});
        const NodeId narrow = graph.input(DType::Half, {4096, 1024});
        graph.setSource(1, 0);
        const NodeId wide = graph.input(DType::Double, {4096, 1024});
        graph.setSource(2, -1);
        graph.output(graph.elementwise(Op::Add, {graph.cast(narrow, DType::Double), wide}));
        return accessTo(makePlan(graph, options), narrow).limit;
    };
    EXPECT_THAT(limitWith({}), HasSubstr("elements of wide already fill the widest access"));
    EXPECT_EQ(limitWith({.overrides = {{0, {{"vector_width", 1}}}}}), "a what-if or a tuning sets vector_width to 1");
}

} // namespace
} // namespace fuselens
