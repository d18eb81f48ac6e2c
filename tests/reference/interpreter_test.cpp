#include "engine/reference/interpreter.h"

#include "engine/ir/rounding.h"
#include "engine/platform/error.h"
#include "tests/reference/claims.h"

#include <gmock/gmock.h>

namespace fuselens {
namespace {

using testing::ElementsAre;
using Doubles = std::vector<double>;

class Interpreter : public testing::Test {
protected:
    /// 0, 1, 2, … in that shape.
    NodeId counting(const Shape& shape, DType type = DType::Float) {
        return graph.cast(graph.reshape(graph.iota(elementCount(shape)), shape), type);
    }

    NodeId given(const Shape& shape, Floats values, DType type = DType::Float) {
        m_inputs.push_back(std::move(values));
        arguments.push_back(argumentFor(m_inputs.back()));
        return graph.cast(graph.input(DType::Float, shape), type);
    }

    HostTensor tensorOf(NodeId node) {
        graph.outputs.clear();
        graph.output(node);
        return evaluate(graph, arguments)[0];
    }

    Doubles valuesOf(NodeId node) {
        const HostTensor tensor = tensorOf(node);
        Doubles values;
        for (int64_t i = 0; i < elementCount(tensor.sizes); ++i)
            values.push_back(realOf(loadElement(tensor.type, tensor.bytes.data(), i)));
        return values;
    }

    Graph graph;
    std::vector<CallArgument> arguments;

private:
    std::vector<Floats> m_inputs;
};

TEST_F(Interpreter, FollowsViewsOfViews) {
    const NodeId swapped = graph.permute(counting({2, 3}), {1, 0});
    EXPECT_THAT(valuesOf(graph.reshape(swapped, {6})), ElementsAre(0, 3, 1, 4, 2, 5));
    EXPECT_THAT(valuesOf(graph.reshape(graph.slice(counting({2, 5}), {0, 1}, {2, 4}), {2, 1, 2, 2})),
                ElementsAre(1, 2, 3, 4, 6, 7, 8, 9));
    EXPECT_THAT(valuesOf(graph.reshape(graph.broadcast(counting({2}), {3, 2}, {1}), {2, 3})),
                ElementsAre(0, 1, 0, 1, 0, 1));
    EXPECT_THAT(valuesOf(graph.pad(counting({1, 2}), graph.constant(DType::Float, 7.0), {1, 0}, {0, 1})),
                ElementsAre(7, 7, 7, 0, 1, 7));
    EXPECT_THAT(valuesOf(graph.cat({swapped, counting({3, 0}), counting({3, 1})}, 1)),
                ElementsAre(0, 3, 0, 1, 4, 1, 2, 5, 2));
}

TEST_F(Interpreter, Reduces) {
    const NodeId x = counting({2, 2, 3});
    EXPECT_THAT(valuesOf(graph.reduce(Reduction::Sum, x, {0, 2})), ElementsAre(24, 42));
    EXPECT_THAT(valuesOf(graph.reduce(Reduction::Prod, x, {0, 1})), ElementsAre(0, 280, 880));
    EXPECT_THAT(valuesOf(graph.reduce(Reduction::Min, x, {1, 2})), ElementsAre(0, 6));
    EXPECT_THAT(valuesOf(graph.reduce(Reduction::SquaredDeviations, x, {2})), ElementsAre(2, 2, 2, 2));
    EXPECT_NEAR(valuesOf(graph.reduce(Reduction::SumExp, x, {2}))[3], 1 + std::exp(-1) + std::exp(-2), 1e-6);
    EXPECT_THAT(valuesOf(graph.reduce(Reduction::Max, counting({2, 1000}), {1})), ElementsAre(999, 1999));
    EXPECT_THAT(valuesOf(graph.reduce(Reduction::Max, given({3}, {1, NAN, 2}), {0})), ElementsAre(testing::IsNan()));
    EXPECT_THAT(valuesOf(graph.reduce(Reduction::Sum, counting({2, 0}), {1})), ElementsAre(0, 0));
    EXPECT_THAT(valuesOf(graph.reduce(Reduction::Sum, counting({2, 0}), {0})), ElementsAre());
}

TEST_F(Interpreter, KeepsAllBitsOfIntegers) {
    const int64_t large = (int64_t{1} << 60) + 1;
    const NodeId copies = graph.broadcast(graph.constant(DType::Int, large), {5}, {});
    EXPECT_EQ(loadElement(DType::Int, tensorOf(graph.reduce(Reduction::Sum, copies, {0})).bytes.data()),
              Scalar(5 * large));
}

TEST_F(Interpreter, ScansAcrossChunks) {
    const Doubles sums = valuesOf(graph.scan(Reduction::Sum, counting({700, 2}, DType::Int), 0));
    for (int row = 0; row < 700; ++row)
        ASSERT_EQ(sums[2 * row + 1], (row + 1) * (row + 1));
}

TEST_F(Interpreter, MultipliesBatchesWithABias) {
    const NodeId right = graph.permute(counting({2, 9, 3}), {0, 2, 1});
    const Doubles product = valuesOf(graph.matmul(counting({2, 37, 3}), right, counting({9})));
    for (int i = 0; i < 2 * 37 * 9; ++i) {
        const int row = i / 9, column = i % 9;
        int expected = column;
        for (int k = 0; k < 3; ++k)
            expected += (row * 3 + k) * ((row / 37 * 9 + column) * 3 + k);
        ASSERT_EQ(product[i], expected) << i;
    }
    EXPECT_THAT(valuesOf(graph.matmul(counting({1, 0}), counting({0, 2}))), ElementsAre(0, 0));
}

TEST_F(Interpreter, SortsStablyWithNanGreatest) {
    const NodeId x = given({7}, {2, NAN, -1, 2, INFINITY, -1, NAN});
    EXPECT_THAT(valuesOf(graph.sort(x, 0, false)), ElementsAre(2, 5, 0, 3, 4, 1, 6));
    EXPECT_THAT(valuesOf(graph.sort(x, 0, true)), ElementsAre(1, 6, 4, 0, 3, 2, 5));
    EXPECT_THAT(valuesOf(graph.sort(given({2, 2}, {5, 1, 4, 2}), 0, false)), ElementsAre(1, 0, 0, 1));
}

TEST_F(Interpreter, ClampsPositions) {
    const NodeId positions = given({4}, {-9, 1, 9, 1}, DType::Int), values = given({4}, {10, 20, 30, 40});
    EXPECT_THAT(valuesOf(graph.gather(values, positions, 0)), ElementsAre(10, 20, 40, 20));
    EXPECT_THAT(valuesOf(graph.scatter(counting({4}), positions, values, 0, false)), ElementsAre(10, 40, 2, 30));
    EXPECT_THAT(valuesOf(graph.scatter(counting({4}), positions, values, 0, true)), ElementsAre(10, 61, 2, 33));
}

TEST_F(Interpreter, AccumulatesIntoALargeTensorInSlabs) {
    const NodeId zeros = graph.broadcast(graph.constant(DType::Float, 0.0), {3'000'000, 3}, {});
    const NodeId rows = given({2, 3}, {0, 1, 1, 0, 0, 1}, DType::Int);
    const NodeId sums = graph.scatter(zeros, rows, counting({2, 3}), 0, true);
    EXPECT_THAT(valuesOf(graph.slice(sums, {0, 0}, {2, 3})), ElementsAre(3, 4, 0, 0, 1, 7));
    DryMachine dry;
    interpretOutputs({dry, graph, arguments});
    EXPECT_LT(dry.peakBytes(), 9'000'000 * sizeof(portable::Tally));
}

TEST_F(Interpreter, DrawsPhiloxsKnownAnswer) {
    const auto draw = [](uint32_t word) { return (word >> 8) * 0x1p-24; };
    EXPECT_THAT(valuesOf(graph.random({4})),
                ElementsAre(draw(0x6627e8d5), draw(0xe169c58d), draw(0xbc57ac4c), draw(0x9b00dbd8)));
}

TEST_F(Interpreter, OverwritesAnInputWithItsOwnTranspose) {
    const Floats values = {0, 1, 2, 3};
    const NodeId x = graph.input(DType::Float, {2, 2});
    graph.outputs = {{.node = graph.permute(x, {1, 0}), .overwrites = 0}, {.node = x, .order = Axes{1, 0}}};
    const HostTensor old = evaluate(graph, std::array{argumentFor(values)})[1];
    EXPECT_THAT(values, ElementsAre(0, 2, 1, 3));
    EXPECT_THAT(old.strides, ElementsAre(1, 2));
    EXPECT_EQ(loadElement(DType::Float, old.bytes.data(), 1), Scalar(2.0));
}

TEST_F(Interpreter, RefusesWhatCannotFitInMemory) {
    EXPECT_THAT([&] { tensorOf(graph.iota(int64_t{1} << 44)); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("needs 281474976710656 bytes")));
}

TEST_F(Interpreter, HoldsOneTensorThroughAChainOfOpsAndViews) {
    NodeId x = graph.broadcast(counting({1000}, DType::Double), {1 << 20, 1000}, {1});
    for (int round = 0; round < 10; ++round)
        x = graph.permute(graph.elementwise(Op::Sin, {x}), {1, 0});
    graph.output(x);
    DryMachine dry;
    interpretOutputs({dry, graph, arguments});
    // The iota and its cast.
    EXPECT_EQ(dry.peakBytes(), 2 * 1000 * sizeof(double));
}

} // namespace
} // namespace fuselens
