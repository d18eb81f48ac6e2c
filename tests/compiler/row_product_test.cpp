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

FUSELENS_ON_EVERY_DEVICE(RowProduct);

} // namespace
} // namespace fuselens
