// Faults planted in generated kernels and Plans must be found, and named.
#include "engine/compiler/planner.h"
#include "engine/platform/error.h"
#include "engine/reference/input_data.h"
#include "engine/reference/machine.h"
#include "tests/emulator/device_test.h"
#include "tests/support/check_plan.h"

#include <gmock/gmock.h>

namespace fuselens {
namespace {

using testing::HasSubstr;

/// Row sums of 2x, with a cut between the product and the sums.
Graph twoSegments() {
    Graph graph;
    const NodeId x = graph.input(DType::Float, {6, 1001});
    const NodeId doubled = graph.boundary(graph.elementwise(Op::Mul, {x, graph.constant(DType::Float, 2.0)}));
    graph.output(graph.reduce(Reduction::Sum, doubled, {1}));
    return graph;
}

/// Keeps a kernel's name and parameters, and gives it a body for its first thread to run.
void replaceBody(Plan& plan, int segment, const std::string& body) {
    const Step& step = *std::ranges::find(plan.steps, segment, &Step::segment);
    const std::vector<Parameter>& parameters = std::get<KernelLaunch>(step.work).parameters;
    ASSERT_EQ(parameters.size(), 2);
    KernelReport& kernel = plan.segments[segment].kernels.at(0);
    kernel.source = "extern \"C\" __global__ void " + kernel.name + "(float* in, float* out) {\n" +
                    "if (blockIdx.x + blockIdx.y + threadIdx.x + threadIdx.y > 0) return;\n" + body + "\n}\n";
    kernel.helperLines = 0;
}

class Check : public DeviceTest {
protected:
    Plan planFor(const Graph& bound) { return makePlan(bound, {.target = device().target()}); }

    CheckReport checkWithBody(int segment, const std::string& body) {
        Plan plan = planFor(graph);
        replaceBody(plan, segment, body);
        const InputData inputs(device(), randomCase(graph));
        return checkOnDevice(graph, plan, device(), inputs.arguments(), {.repeats = 3});
    }

    static std::string rowSums(const std::string& loop) {
        return "for (int row = 0; row < 6; ++row) { float sum = 0; const float* x = in + row * 1001; " + loop +
               " out[row] = sum; }";
    }

    const Graph graph = twoSegments();
};

TEST_P(Check, PassesHonestKernels) {
    EXPECT_TRUE(isRight(checkPlan(graph, planFor(graph), device())));
    const CheckReport report = checkWithBody(1, rowSums("for (int i = 1000; i >= 0; --i) sum += x[i];"));
    EXPECT_EQ(report.verdict, Verdict::Rounding);
    EXPECT_EQ(report.ran, "kernels");
    EXPECT_EQ(report.outputs.at(0).label, "output 0");
    EXPECT_THAT(report.outputs[0].error, testing::AllOf(testing::Gt(0), testing::Lt(1e-5)));
    EXPECT_FALSE(report.firstBadSegment);
}

TEST_P(Check, FindsPlantedFaults) {
    const CheckReport droppedTail = checkWithBody(1, rowSums("for (int i = 0; i < 1000; ++i) sum += x[i];"));
    EXPECT_EQ(droppedTail.verdict, Verdict::Wrong);
    EXPECT_EQ(droppedTail.firstBadSegment, 1);
    EXPECT_THAT(droppedTail.outputs[0].detail, HasSubstr("element [0] is"));

    const std::string halfSum = "sum = __uint_as_float((__float_as_uint(sum + x[i]) + 0x1000) & ~0x1fffu);";
    EXPECT_EQ(checkWithBody(1, rowSums("for (int i = 0; i < 1001; ++i) " + halfSum)).verdict, Verdict::Wrong);

    const CheckReport shifted = checkWithBody(0, "for (int i = 0; i < 6006; ++i) out[i] = 2 * in[i - (i > 2010)];");
    EXPECT_EQ(shifted.verdict, Verdict::Wrong);
    EXPECT_EQ(shifted.firstBadSegment, 0);
    EXPECT_THAT(shifted.notes, testing::Contains(HasSubstr("element [2, 9] is")));

    const CheckReport unwritten = checkWithBody(0, "for (int i = 0; i < 6005; ++i) out[i] = 2 * in[i];");
    EXPECT_EQ(unwritten.verdict, Verdict::Wrong);
    EXPECT_THAT(unwritten.outputs[0].detail, HasSubstr("element [5] is NaN"));
}

TEST_P(Check, FindsAValueThatIsRoundedInTwoWays) {
    // Each row holds its own maximum. The script's Graph leaves that in doubt, since its products have ranges.
    Graph marks;
    const NodeId x = marks.input(DType::Float, {6, 1001});
    const NodeId y = marks.elementwise(Op::Mul, {x, marks.constant(DType::Float, 0x1.666666p-1)});
    const NodeId peaks = marks.broadcast(marks.reduce(Reduction::Max, y, {1}), {6, 1001}, {0});
    marks.output(marks.cast(marks.elementwise(Op::Eq, {y, peaks}), DType::Float));
    Plan plan = planFor(marks);
    EXPECT_EQ(checkPlan(marks, plan, device()).verdict, Verdict::Exact);

    replaceBody(plan, 0, "for (int i = 0; i < 6006; ++i) out[i] = 0;");
    const CheckReport report = checkPlan(marks, plan, device());
    EXPECT_EQ(report.verdict, Verdict::Wrong);
    EXPECT_THAT(report.outputs[0].detail, HasSubstr("rounded once"));
}

TEST_P(Check, FindsAWriteToAnInputAndResultsThatDoNotRepeat) {
    const CheckReport report = checkWithBody(0, "in[0] += 1; for (int i = 0; i < 6006; ++i) out[i] = 2 * in[i];");
    EXPECT_EQ(report.verdict, Verdict::Unstable);
    EXPECT_THAT(report.outputs.at(0).detail, HasSubstr("2 of 2 repeats differ"));
    EXPECT_EQ(report.outputs.at(1).label, "input 0");
    EXPECT_EQ(report.outputs[1].verdict, Verdict::Wrong);
}

TEST_P(Check, JudgesAndRestoresAnInputWrittenInPlace) {
    Graph update;
    const NodeId x = update.input({.type = DType::Int, .sizes = {4, 3}, .strides = {5, 1}});
    update.outputs = {{.node = update.elementwise(Op::Add, {x, x}), .overwrites = 0, .returned = false}};
    const InputData inputs(device(), randomCase(update));
    std::array<int64_t, 18> before = {}, after = {};
    device().download(before.data(), inputs.storages()[0], sizeof before);
    const CheckReport report = checkOnDevice(update, planFor(update), device(), inputs.arguments());
    device().download(after.data(), inputs.storages()[0], sizeof after);
    EXPECT_EQ(report.verdict, Verdict::Exact);
    EXPECT_EQ(report.outputs.at(0).label, "input 0");
    EXPECT_EQ(before, after);
}

FUSELENS_ON_EVERY_DEVICE(Check);

CheckReport checkInterpreter(const Graph& graph, const Plan& plan, const CheckOptions& options = {}) {
    return checkOnCpu(graph, plan, InputData(randomCase(graph)).arguments(), options);
}

TEST(CheckOnCpu, FindsAPassThatChangedTheMeaning) {
    const Graph graph = twoSegments();
    EXPECT_TRUE(isRight(checkInterpreter(graph, makePlan(graph, {}))));
    Graph other = graph;
    other.outputs[0].node = other.elementwise(Op::Abs, {graph.outputs[0].node});
    const CheckReport report = checkInterpreter(graph, makePlan(other, {}));
    EXPECT_EQ(report.verdict, Verdict::Wrong);
    EXPECT_EQ(report.ran, "interpreter");
    EXPECT_EQ(report.firstBadSegment, 1);
}

TEST(CheckOnCpu, FindsWrongShapesTypesAndStrides) {
    Graph graph;
    const NodeId x = graph.input(DType::Float, {2, 3});
    graph.outputs = {{.node = graph.elementwise(Op::Neg, {x}), .order = Axes{1, 0}}};
    const auto detailAfter = [&](const std::function<void(TensorRef&)>& damage) {
        Plan plan = makePlan(graph, {});
        damage(plan.outputs[0]);
        return checkInterpreter(graph, plan).outputs.at(0).detail;
    };
    EXPECT_EQ(detailAfter([](TensorRef&) {}), "");
    EXPECT_EQ(detailAfter([](TensorRef& y) { y.sizes = {3, 2}; }), "it is Float[3, 2], and should be Float[2, 3]");
    EXPECT_EQ(detailAfter([](TensorRef& y) { y.type = DType::Half; }), "it is Half[2, 3], and should be Float[2, 3]");
    EXPECT_EQ(detailAfter([](TensorRef& y) { y.strides = {3, 1}; }), "its strides are [3, 1], and should be [1, 2]");
}

TEST(CheckOnCpu, CallsANarrowedSumExactThoughItIsRoundedTwice) {
    Graph graph;
    const NodeId x = graph.input(DType::Float, {1 << 18}), y = graph.input(DType::Float, {1 << 18});
    graph.output(graph.cast(graph.elementwise(Op::Add, {x, y}), DType::Half));
    EXPECT_EQ(checkInterpreter(graph, makePlan(graph, {})).verdict, Verdict::Exact);
}

TEST(CheckOnCpu, SaysWhenAResultIsMostlyNan) {
    const auto notesOfRoot = [](Op sign) {
        Graph graph;
        const NodeId magnitudes = graph.elementwise(Op::Abs, {graph.input(DType::Float, {20})});
        graph.output(graph.elementwise(Op::Sqrt, {graph.elementwise(sign, {magnitudes})}));
        return checkInterpreter(graph, makePlan(graph, {})).notes;
    };
    EXPECT_THAT(notesOfRoot(Op::Neg), testing::ElementsAre(HasSubstr("1 of the 1 results is mostly NaN")));
    EXPECT_THAT(notesOfRoot(Op::Set), testing::IsEmpty());
}

TEST(CheckOnCpu, MeasuresEagerExceptOnRandomDraws) {
    Graph graph;
    graph.output(graph.broadcast(graph.constant(DType::Float, 2.0), {2}, {}));
    graph.output(graph.random({2}));
    const float values[] = {2.5, 1.5};
    const PeerOutput eager = {reinterpret_cast<DevicePointer>(values), DType::Float, {2}, {1}};
    const CheckReport report = checkInterpreter(graph, makePlan(graph, {}), {.eager = {eager, eager}});
    EXPECT_EQ(report.verdict, Verdict::Exact);
    EXPECT_NEAR(report.outputs[0].eagerError.value(), 0.25, 1e-12);
    EXPECT_FALSE(report.outputs[1].eagerError);
}

TEST(CheckOnCpu, RefusesWhatCannotFitBeforeMakingAnything) {
    Graph graph;
    graph.output(graph.elementwise(Op::Exp, {graph.input(DType::Float, {1 << 20, 1 << 20})}));
    const HostCost cost = costOfCheckOnCpu(graph, makePlan(graph, {}), 0);
    EXPECT_GT(cost.seconds, 10);
    EXPECT_THAT([&] { requireFreeMemory(cost.bytes, "It", ""); },
                testing::ThrowsMessage<Error>(HasSubstr("(20480.0 GiB)")));
}

} // namespace
} // namespace fuselens
