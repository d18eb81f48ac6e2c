#include "engine/compiler/planner.h"
#include "tests/compiler/check_all.h"
#include "tests/emulator/device_test.h"

namespace fuselens {
namespace {

class RowProduct : public DeviceTest {};

TEST_P(RowProduct, ASingleColumnReachesEveryElementOfItsRow) {
    std::vector<Subject> subjects;
    for (const Shape& shape : {Shape{37, 16}, Shape{1, 3}, Shape{5, 50}}) {
        Graph graph;
        const NodeId x = graph.input(DType::Float, shape);
        const NodeId weights = graph.input(DType::Float, {shape[1], 1});
        const NodeId gate = graph.matmul(x, weights, graph.input(DType::Float, {1}));
        graph.output(graph.elementwise(Op::Mul, {x, graph.broadcast(gate, shape, {0, 1})}));
        graph.output(gate);
        Plan plan = makePlan(graph, {.target = device().target()});
        EXPECT_EQ(plan.steps.size(), 1);
        subjects.push_back({shapeText(shape), std::move(graph), std::move(plan)});
    }
    expectAllRight(subjects, device());
}

/// A product of a strided operand, which cuBLASLt cannot read in place, and a ReLU. The product's origin is 7.
Graph stridedProduct(int64_t rows) {
    Graph graph;
    const NodeId x = graph.input({.sizes = {rows, 16}, .strides = {32, 2}});
    const NodeId weights = graph.input(DType::Float, {16, 8});
    graph.setSource(1, 7);
    const NodeId product = graph.matmul(x, weights);
    graph.setSource(2, 8);
    graph.output(graph.elementwise(Op::Relu, {product}));
    return graph;
}

std::string schedulersOf(const Plan& plan) {
    std::string names;
    for (const SegmentReport& segment : plan.segments)
        names += (names.empty() ? "" : ", ") + segment.scheduler;
    return names;
}

TEST_P(RowProduct, ASmallProductCanBeForcedToCublas) {
    const Graph graph = stridedProduct(24);
    EXPECT_EQ(schedulersOf(makePlan(graph, {})), "row product");
    const Plan plan = makePlan(graph, {.target = device().target(), .implementations = {{7, Implementation::Library}}});
    EXPECT_EQ(schedulersOf(plan), "pointwise, matmul, pointwise");
    expectAllRight({{"forced", graph, plan}}, device());
}

FUSELENS_ON_EVERY_DEVICE(RowProduct);

TEST(Implementations, AChoiceHoldsOnlyWhereItIsACandidate) {
    const Graph graph = stridedProduct(1 << 20);
    EXPECT_EQ(schedulersOf(makePlan(graph, {})), "pointwise, matmul, pointwise");
    EXPECT_EQ(schedulersOf(makePlan(graph, {.implementations = {{7, Implementation::RowProduct}}})), "row product");
    EXPECT_EQ(schedulersOf(makePlan(graph, {.implementations = {{8, Implementation::Library}}})),
              "pointwise, matmul, pointwise");
}

} // namespace
} // namespace fuselens
