// Rolls, cats, returned layouts and updates in place that must cost neither a cut nor repeated work, with their
// numbers.
#include "engine/compiler/planner.h"
#include "tests/compiler/check_all.h"
#include "tests/emulator/device_test.h"
#include "tests/support/row_fusions.h"

#include <string>
#include <utility>
#include <vector>

namespace fuselens {
namespace {

class Lowerings : public DeviceTest {
protected:
    int64_t rows(int64_t perSm) { return perSm * device().target().multiprocessors; }

    Subject planned(std::string name, const Graph& graph) {
        return {std::move(name), graph, makePlan(graph, {.target = device().target()})};
    }
};

NodeId rolledBy(Graph& graph, NodeId x, int axis, int64_t shift) {
    Shape starts(graph[x].shape.size(), 0);
    Shape end = graph[x].shape;
    Shape start = graph[x].shape;
    starts[axis] = start[axis] = shift;
    end[axis] -= shift;
    return graph.cat({graph.slice(x, starts, end), graph.slice(x, Shape(starts.size(), 0), start)}, axis);
}

TEST_P(Lowerings, ANormSharesItsKernelWithShiftedWindowsOfItsResultAndTheirSums) {
    std::vector<Subject> subjects;
    for (const bool sums : {false, true}) {
        Graph graph;
        const NodeId normal = standardised(graph, graph.input(DType::Float, {2, 14, 21, 16}), {3});
        const NodeId shifted = rolledBy(graph, rolledBy(graph, normal, 1, 3), 2, 4);
        const NodeId windows = graph.permute(graph.reshape(shifted, {2, 2, 7, 3, 7, 16}), {0, 1, 3, 2, 4, 5});
        const NodeId tokens = graph.reshape(windows, {588, 16});
        graph.output(tokens);
        if (sums)
            graph.output(graph.reduce(Reduction::Sum, tokens, {0}));
        subjects.push_back(planned(sums ? "with sums" : "alone", graph));
        EXPECT_EQ(subjects.back().plan.segments.size(), 1) << sums;
    }
    expectAllRight(subjects, device());
}

/// Every piece is a costly function of one gate, as in the gradient of a gated activation.
Graph gatedPieces(const Shape& shape, int axis, int count, bool sums) {
    Graph graph;
    const NodeId gate = graph.elementwise(Op::Erf, {graph.cast(graph.input(DType::Half, shape), DType::Float)});
    std::vector<NodeId> pieces(count);
    for (NodeId& piece : pieces)
        piece = graph.elementwise(Op::Mul, {gate, graph.input(DType::Float, shape)});
    const NodeId joined = graph.cat(pieces, axis);
    graph.output(graph.elementwise(Op::Add, {joined, graph.random(graph[joined].shape)}));
    if (sums)
        graph.output(graph.reduce(Reduction::Sum, joined, {0}));
    return graph;
}

TEST_P(Lowerings, AThreadTakesTheSameElementOfEveryCostlyPiece) {
    struct Example {
        Shape shape;
        int axis;
        int count;
        bool sums;
        int64_t columns;
    };
    const std::vector<Example> examples = {{{rows(37), 48}, 1, 2, false, rows(37) * 48},
                                           {{rows(17), 6, 8}, 1, 3, false, rows(17) * 48},
                                           {{rows(80), 7}, 0, 4, false, rows(80) * 7},
                                           {{rows(61), 48}, 1, 2, true, 48},
                                           {{rows(61), 3, 32}, 2, 2, true, 96},
                                           // These pieces would split vectors.
                                           {{rows(61), 20}, 1, 2, false, rows(61) * 40}};
    std::vector<Subject> subjects;
    for (const auto& [shape, axis, count, sums, columns] : examples) {
        subjects.push_back(planned(shapeText(shape), gatedPieces(shape, axis, count, sums)));
        ASSERT_EQ(subjects.back().plan.segments.size(), 1) << shapeText(shape);
        EXPECT_EQ(subjects.back().plan.segments[0].schedule.at("columns"), std::to_string(columns));
    }
    expectAllRight(subjects, device());
}

TEST_P(Lowerings, APadKeepsItsZerosBesideCostlyPieces) {
    std::vector<Subject> subjects;
    for (const bool padsInput : {false, true}) {
        Graph graph;
        const NodeId x = graph.input(DType::Float, {rows(33), 32});
        const NodeId zero = graph.constant(DType::Float, 0.0);
        const NodeId left = graph.pad(padsInput ? x : graph.elementwise(Op::Tanh, {x}), zero, {0, 0}, {0, 32});
        const NodeId right = graph.pad(graph.elementwise(Op::Erf, {x}), zero, {0, 32}, {0, 0});
        graph.output(graph.elementwise(Op::Add, {left, right}));
        subjects.push_back(planned(padsInput ? "a masked load" : "two results", graph));
    }
    EXPECT_EQ(subjects[0].plan.segments.at(0).schedule.at("columns"), std::to_string(rows(33) * 32));
    expectAllRight(subjects, device());
}

TEST_P(Lowerings, AResultThatIsReturnedInAnotherOrderIsStoredOnceForItsReadersToo) {
    Graph graph;
    const NodeId x = graph.elementwise(Op::Exp, {graph.permute(graph.input(DType::Float, {40, 72}), {1, 0})});
    graph.output(x);
    graph.outputs[0].order = {0, 1};
    graph.output(graph.matmul(x, graph.input(DType::Float, {40, 80})));
    const Subject subject = planned("returned and multiplied", graph);
    EXPECT_EQ(subject.plan.segments.at(0).writes.size(), 1);
    EXPECT_EQ(subject.plan.outputs[0].strides, (Shape{40, 1}));
    expectAllRight({subject}, device());
}

TEST_P(Lowerings, OneRowMajorCopyServesBothAProductAndTheCaller) {
    Graph graph;
    const NodeId x = graph.permute(graph.input(DType::Float, {3, 40, 24}), {0, 2, 1});
    graph.output(x);
    graph.outputs[0].order = {0, 1, 2};
    graph.output(graph.matmul(graph.reshape(x, {72, 40}), graph.input(DType::Float, {40, 80})));
    const Subject subject = planned("copied once", graph);
    EXPECT_EQ(subject.plan.segments.at(0).writes.size(), 1);
    EXPECT_EQ(subject.plan.outputs[0].strides, (Shape{960, 40, 1}));
    expectAllRight({subject}, device());
}

TEST_P(Lowerings, ATensorAndTheProductOfItsHalvesShareTheirLoads) {
    Graph graph;
    const NodeId x = graph.elementwise(Op::Abs, {graph.input(DType::Float, {rows(47), 96})});
    graph.output(x);
    graph.output(
        graph.elementwise(Op::Mul, {graph.slice(x, {0, 0}, {rows(47), 48}), graph.slice(x, {0, 48}, {rows(47), 48})}));
    const Subject subject = planned("halves", graph);
    ASSERT_EQ(subject.plan.segments.size(), 1);
    EXPECT_EQ(subject.plan.segments[0].schedule.at("columns"), std::to_string(rows(47) * 48));
    expectAllRight({subject}, device());
}

TEST_P(Lowerings, ACatOfCostlyPiecesSharesItsKernelWithAResultOfOnePiecesSize) {
    Graph graph = gatedPieces({rows(47), 48}, 1, 4, false);
    const NodeId gate = 2;
    ASSERT_TRUE(graph[gate].is(Op::Erf));
    graph.output(graph.elementwise(Op::Neg, {gate}));
    const Subject subject = planned("gates and a cell", graph);
    ASSERT_EQ(subject.plan.segments.size(), 1);
    EXPECT_EQ(subject.plan.segments[0].schedule.at("columns"), std::to_string(rows(47) * 48));
    expectAllRight({subject}, device());
}

TEST_P(Lowerings, TheKernelThatReducesUpdatesARunningMeanInPlaceUnlessElementsNeedIt) {
    std::vector<Subject> subjects;
    for (const Shape& shape : {Shape{24, 200}, Shape{3, 40000}, Shape{3000, 16}}) {
        for (const int axis : {0, 1}) {
            for (const bool elementsNeedIt : {false, true}) {
                Graph graph;
                const NodeId running = graph.input(DType::Float, {shape[1 - axis]});
                NodeId x = graph.input(DType::Float, shape);
                if (elementsNeedIt)
                    x = graph.elementwise(Op::Sub, {x, graph.broadcast(running, shape, {1 - axis})});
                const NodeId updated = graph.elementwise(Op::Add, {running, graph.reduce(Reduction::Mean, x, {axis})});
                graph.outputs.push_back({.node = updated, .overwrites = 0});
                subjects.push_back(planned(shapeText(shape) + " along " + std::to_string(axis), graph));
                EXPECT_EQ(subjects.back().plan.segments.size(), elementsNeedIt ? 2 : 1) << subjects.back().name;
            }
        }
    }
    expectAllRight(subjects, device());
}

TEST_P(Lowerings, ANormAddsItsResultToAResidualInPlace) {
    std::vector<Subject> subjects;
    for (const Shape& shape : {Shape{70, 49}, Shape{24, 200}, Shape{9, 1501}, Shape{40, 512}}) {
        for (const int axis : {0, 1}) {
            Graph graph;
            const NodeId residual = graph.input(DType::Float, shape);
            const NodeId normal = standardised(graph, graph.input(DType::Float, shape), {axis});
            graph.outputs.push_back({.node = graph.elementwise(Op::Add, {residual, normal}), .overwrites = 0});
            subjects.push_back(planned(shapeText(shape) + " along " + std::to_string(axis), graph));
        }
    }
    EXPECT_EQ(subjects[3].plan.segments.size(), 1);
    expectAllRight(subjects, device());
}

FUSELENS_ON_EVERY_DEVICE(Lowerings);

TEST(LongColumnMajorRows, StayInAClusterWhileALaterPassStreamsAResidual) {
    const Shape shape{6272, 512};
    Graph graph;
    const auto input = [&] { return graph.cast(graph.input(DType::BFloat16, shape), DType::Float); };
    const NodeId normal = standardised(graph, input(), {0});
    graph.output(graph.cast(graph.elementwise(Op::Add, {normal, input()}), DType::BFloat16));
    const Plan plan = makePlan(graph, {});
    ASSERT_EQ(plan.segments.size(), 1);
    EXPECT_EQ(plan.segments[0].kernels.at(0).cluster, 8);
}

TEST(Recomputation, ACutCarriesNoValueThatItsReaderCanMakeFromWhatItLoadsAnyway) {
    const Shape shape{65536, 1024};
    Graph graph;
    const NodeId x = graph.input(DType::Float, shape);
    const NodeId product = graph.elementwise(Op::Mul, {x, graph.input(DType::Float, shape)});
    const NodeId sums = graph.broadcast(graph.reduce(Reduction::Sum, product, {0}), shape, {1});
    graph.output(graph.elementwise(Op::Add, {graph.elementwise(Op::Div, {product, sums}), x}));
    const Plan plan = makePlan(graph, {});
    ASSERT_EQ(plan.cuts.size(), 1);
    EXPECT_EQ(plan.cuts[0].bytes, 1024 * sizeof(float));
}

} // namespace
} // namespace fuselens
