// The fused structure of typical fusions on the default Target. Other tests check their numbers.
#include "engine/runtime/targets.h"
#include "engine/tuning/compile_plan.h"
#include "tests/compiler/plan_limits.h"
#include "tests/support/row_fusions.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const Shape matrix = {4096, 1024};
/// Of the op that a test expects to be blamed.
constexpr int blamedLine = 7;

class Segmenter : public testing::Test {
protected:
    NodeId input(const Shape& sizes = matrix) { return m_graph.input(DType::Float, sizes); }
    NodeId apply(Op op, std::vector<NodeId> operands) { return m_graph.elementwise(op, std::move(operands)); }
    NodeId sum(NodeId x, Axes axes) { return m_graph.reduce(Reduction::Sum, x, std::move(axes)); }

    /// The same node again, on the blamed line.
    NodeId blamed(NodeId id) {
        m_graph.setSource(blamedLine, -1);
        const NodeId again = m_graph.add(m_graph[id]);
        m_graph.setSource(0, -1);
        return again;
    }

    Plan planFor(const std::vector<NodeId>& outputs, const PlanOptions& options = {}) {
        for (const NodeId output : outputs)
            m_graph.output(output);
        return makePlan(m_graph, options);
    }

    Plan planOverwriting(NodeId value) {
        m_graph.outputs.push_back({.node = value, .overwrites = 0});
        return makePlan(m_graph, {});
    }

    Graph m_graph;
};

void expectOneCut(const Plan& plan, const std::string& reason) {
    ASSERT_EQ(plan.cuts.size(), 1);
    EXPECT_THAT(plan.cuts[0].reason, AllOf(HasSubstr(reason), HasSubstr("at line 7")));
    EXPECT_EQ(plan.cuts[0].line, blamedLine);
}

std::vector<std::string> reasonsOf(const Plan& plan) {
    std::vector<std::string> reasons(plan.cuts.size());
    std::ranges::transform(plan.cuts, reasons.begin(), &CutReport::reason);
    return reasons;
}

TEST_F(Segmenter, EveryRowFusionIsOneSegment) {
    for (const std::string_view name : rowFusionNames())
        EXPECT_EQ(makePlan(rowFusion(name, DType::BFloat16, 8192, 1024), {}).segments.size(), 1) << name;
}

TEST_F(Segmenter, ThirtyNarrowLayersAreOneLaunch) {
    EXPECT_EQ(makePlan(linearChain(DType::Float, 256, Shape(31, 16)), {}).steps.size(), 1);
}

TEST_F(Segmenter, ViewsNeedNoCut) {
    const NodeId x = apply(Op::Exp, {input()});
    const NodeId halves = m_graph.cat({m_graph.slice(x, {0, 512}, {4096, 512}), input({4096, 512})}, 1);
    const NodeId padded = m_graph.pad(halves, m_graph.constant(DType::Float, 0.0), {0, 8}, {0, 8});
    EXPECT_EQ(planFor({sum(m_graph.reshape(padded, {64, 64, 1040}), {2})}).steps.size(), 1);
}

TEST_F(Segmenter, OutputsThatViewAnInputNeedNoKernel) {
    const NodeId x = input();
    const Plan plan = planFor({m_graph.permute(x, {1, 0}), m_graph.slice(x, {2, 0}, {8, 1024})});
    EXPECT_THAT(plan.steps, IsEmpty());
    EXPECT_THAT(plan.outputs[0].strides, ElementsAre(1, 1024));
    EXPECT_EQ(plan.outputs[1].offset, 2048);
    EXPECT_EQ(plan.buffers[plan.outputs[1].buffer].role, Buffer::Role::Input);
}

TEST_F(Segmenter, EmptyOutputsNeedNoKernel) {
    EXPECT_THAT(planFor({apply(Op::Exp, {input({0, 8})})}).steps, IsEmpty());
}

TEST_F(Segmenter, UnrelatedLightKernelsShareALaunch) {
    const Plan plan = planFor({apply(Op::Exp, {input({100})}), apply(Op::Neg, {input({7, 9})}), sum(input(), {1})});
    ASSERT_EQ(plan.steps.size(), 1);
    EXPECT_THAT(plan.segments[0].why, HasSubstr("2 more parts of other sizes share the launch"));
}

TEST_F(Segmenter, EqualLayersHaveEqualSource) {
    NodeId x = input();
    for (int layer = 0; layer < 5; ++layer)
        x = standardised(m_graph, m_graph.matmul(x, input({1024, 1024})), {1});
    const Plan plan = planFor({x});
    std::set<std::string> sources;
    for (const KernelReport* kernel : kernelsOf(plan))
        sources.insert(kernel->source);
    EXPECT_EQ(plan.steps.size(), 10);
    EXPECT_EQ(sources.size(), 1);
}

TEST_F(Segmenter, TheNarrowValueCrossesACut) {
    const NodeId narrow = m_graph.cast(apply(Op::Add, {input(), input()}), DType::BFloat16);
    const NodeId x = m_graph.cast(narrow, DType::Float);
    const Plan plan = planFor({apply(Op::Div, {x, sum(x, {0, 1})})});
    ASSERT_EQ(plan.cuts.size(), 1);
    EXPECT_EQ(plan.cuts[0].bytes, elementCount(matrix) * 2 + 4);
    EXPECT_EQ(plan.graph[plan.cuts[0].values[0]].type, DType::BFloat16);
}

TEST_F(Segmenter, ACheapValueIsComputedOnBothSidesOfACut) {
    const NodeId x = apply(Op::Relu, {input()});
    const Plan plan = planFor({apply(Op::Div, {x, sum(x, {0, 1})})});
    ASSERT_EQ(plan.cuts.size(), 1);
    EXPECT_EQ(plan.cuts[0].bytes, 4);
    EXPECT_THAT(plan.segments[0].ops, Contains(x));
    EXPECT_THAT(plan.segments[1].ops, Contains(x));
}

TEST_F(Segmenter, CutsWhereAColumnSumFeedsElements) {
    const Shape tall{1 << 20, 64};
    const NodeId x = input(tall);
    expectOneCut(planFor({apply(Op::Sub, {x, m_graph.broadcast(blamed(sum(x, {0})), tall, {1})})}),
                 "complete only when every block has finished");
}

TEST_F(Segmenter, CutsWhereARowsResultIsNeededInOtherRows) {
    const Shape square{2048, 2048};
    const NodeId x = input(square);
    const NodeId turned = m_graph.broadcast(blamed(sum(x, {1})), square, {1});
    const NodeId y = apply(Op::Sub, {x, m_graph.slice(m_graph.cat({turned, turned}, 1), {0, 1}, square)});
    expectOneCut(planFor({y}), "needed in another row");
}

TEST_F(Segmenter, CutsBetweenReductionsOfOtherShapes) {
    expectOneCut(planFor({blamed(sum(sum(input({64, 256, 1024}), {2}), {1}))}), "does not reduce along those of");
}

TEST_F(Segmenter, CutsWhereOneKernelWouldLeaveTheGpuIdle) {
    const NodeId x = input();
    const Plan plan = planFor({apply(Op::Div, {x, blamed(sum(x, {0, 1}))})});
    EXPECT_THAT(reasonsOf(plan), ElementsAre(AllOf(HasSubstr("an estimated"), HasSubstr("SMs busy"))));
    EXPECT_EQ(plan.cuts.at(0).line, blamedLine);
}

TEST_F(Segmenter, CutsAtALibraryCall) {
    expectOneCut(planFor({apply(Op::Relu, {blamed(m_graph.matmul(input(), input({1024, 1024})))})}), "cuBLASLt");
}

TEST_F(Segmenter, CutsAtAScanDownColumns) {
    expectOneCut(planFor({blamed(m_graph.scan(Reduction::Sum, apply(Op::Exp, {input()}), 0))}), "kernels of its own");
}

TEST_F(Segmenter, CutsWhereTheScriptAsks) {
    expectOneCut(planFor({apply(Op::Neg, {blamed(m_graph.boundary(apply(Op::Exp, {input()})))})}), "asks for a cut");
}

TEST_F(Segmenter, CutsAfterACatOfManyPieces) {
    std::vector<NodeId> pieces(9);
    std::ranges::generate(pieces, [&] { return input(); });
    expectOneCut(planFor({apply(Op::Neg, {blamed(m_graph.cat(pieces, 0))})}), "joins 9 pieces");
}

TEST_F(Segmenter, CutsWhereAThirdSegmentLiesBetween) {
    const NodeId x = apply(Op::Exp, {input()});
    const Plan plan = planFor({apply(Op::Mul, {x, blamed(m_graph.matmul(x, input({1024, 1024})))})});
    const auto around = std::ranges::find_if(plan.cuts, [](const CutReport& cut) { return cut.to - cut.from == 2; });
    ASSERT_NE(around, plan.cuts.end());
    EXPECT_THAT(around->reason, AllOf(HasSubstr("Segment 1, which computes the matmul"),
                                      HasSubstr("after segment 0 and before segment 2")));
    EXPECT_EQ(around->line, blamedLine);
}

TEST_F(Segmenter, CutsARegionTooLargeForOneKernel) {
    NodeId x = input();
    for (int i = 0; i < 7000; ++i)
        x = apply(Op::Neg, {x});
    EXPECT_THAT(reasonsOf(planFor({x})), ElementsAre(HasSubstr("too large a region")));
}

TEST_F(Segmenter, CutsBeforeParametersRunOut) {
    NodeId x = input();
    for (int i = 0; i < 600; ++i)
        x = apply(Op::Add, {x, input()});
    EXPECT_THAT(reasonsOf(planFor({x})), ElementsAre(HasSubstr("tensors and scalars")));
}

TEST_F(Segmenter, SaysWhyReadersOfOneTensorStayApart) {
    const NodeId x = input({64, 256, 1024});
    const Plan plan = planFor({sum(x, {0}), sum(x, {1})});
    ASSERT_EQ(plan.segments.size(), 2);
    EXPECT_THAT(plan.cuts, IsEmpty());
    EXPECT_THAT(plan.segments[1].why, HasSubstr("Segment 0 reads some of the same data"));
}

TEST_F(Segmenter, CutsEverywhereWhenAsked) {
    const Plan plan = planFor({apply(Op::Neg, {apply(Op::Exp, {input()})})}, {.cutEverywhere = true});
    EXPECT_THAT(reasonsOf(plan), ElementsAre("Every op was asked to run by itself."));
}

TEST_F(Segmenter, OverwritesAnInputDirectlyWhereEachThreadReadsItsOwnElements) {
    EXPECT_EQ(planOverwriting(apply(Op::Neg, {input()})).steps.size(), 1);
}

TEST_F(Segmenter, OverwritesAnInputFromATemporaryWhereOtherThreadsReadIt) {
    const Plan plan = planOverwriting(apply(Op::Neg, {m_graph.permute(input({512, 512}), {1, 0})}));
    EXPECT_THAT(reasonsOf(plan), ElementsAre(HasSubstr("waits in a temporary")));
}

TEST_F(Segmenter, OverwritesAnInputFromATemporaryWhereAnotherInputOverlapsIt) {
    const GraphInput view{.sizes = matrix, .strides = denseStrides(matrix), .storage = 0};
    const Plan plan = planOverwriting(apply(Op::Add, {m_graph.input(view), m_graph.input(view)}));
    EXPECT_THAT(reasonsOf(plan), ElementsAre(HasSubstr("waits in a temporary")));
}

TEST_F(Segmenter, CutsWhereAProductIsTheRightOperandOfAnother) {
    const NodeId row = m_graph.matmul(input({1, 8}), input({8, 8}));
    expectOneCut(planFor({blamed(m_graph.matmul(input({1, 1}), row))}), "the whole of its right operand");
}

TEST_F(Segmenter, ScalarExpressionsCountTowardsTheParameters) {
    const auto scalar = [&] { return m_graph.input({.isTensor = false, .type = DType::Double}); };
    std::vector<NodeId> factors(200);
    std::ranges::generate(factors, [&] { return apply(Op::Mul, {apply(Op::Mul, {scalar(), scalar()}), scalar()}); });
    NodeId x = m_graph.input(DType::Double, matrix);
    for (const NodeId factor : factors)
        x = apply(Op::Mul, {x, factor});
    m_graph.output(x);
    EXPECT_TRUE(plansWithinLimits(m_graph));
}

TEST_F(Segmenter, RowsNearTheCapacityOfSharedMemoryFitOnEveryTarget) {
    for (const std::string& target : targetNames())
        for (const std::string_view name : {"layer_norm", "layer_norm_backward"})
            for (int64_t columns = 4096; columns < 1 << 20; columns += columns / 256 * 8)
                ASSERT_TRUE(
                    plansWithinLimits(rowFusion(name, DType::BFloat16, 512, columns), {.target = targetNamed(target)}))
                    << name << " of " << columns << " on " << target;
}

TEST_F(Segmenter, ACatOfThousandsOfInputsFits) {
    std::vector<NodeId> pieces(1025);
    std::ranges::generate(pieces, [&] { return input({3}); });
    m_graph.output(m_graph.cat(pieces, 0));
    EXPECT_TRUE(plansWithinLimits(m_graph));
}

TEST_F(Segmenter, ChainsOfSlicesDoNotGrowExponentially) {
    NodeId x = input({4096});
    for (int64_t length = 4095; length > 3900; --length)
        x = apply(Op::Add, {m_graph.slice(x, {0}, {length}), m_graph.slice(x, {1}, {length})});
    m_graph.output(x);
    EXPECT_TRUE(plansWithinLimits(m_graph));
}

TEST_F(Segmenter, ChainsOfShufflesDoNotGrowExponentially) {
    NodeId x = input({30030});
    for (int i = 0; i < 60; ++i) {
        const Shape shape = i % 2 ? Shape{2, 3, 5, 7, 11, 13} : Shape{13, 5, 11, 2, 7, 3};
        x = m_graph.permute(m_graph.reshape(x, shape), {4, 2, 0, 5, 3, 1});
    }
    m_graph.output(apply(Op::Neg, {x}));
    EXPECT_TRUE(plansWithinLimits(m_graph));
}

TEST_F(Segmenter, ALanesOffsetIsComputedIn64BitsWhereItNeedsThem) {
    const NodeId column = m_graph.slice(input({8, int64_t{1} << 30}), {0, 0}, {8, 1});
    const Plan plan = planFor({apply(Op::Neg, {column})}, {.overrides = {{0, {{"vector_width", 4}}}}});
    EXPECT_EQ(plan.segments[0].kernels[0].indexBits, 64);
    EXPECT_THAT(plan.segments[0].kernels[0].source, HasSubstr("lane * 1073741824LL"));
}

} // namespace
} // namespace fuselens
