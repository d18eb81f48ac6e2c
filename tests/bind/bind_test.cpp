// The Graph's structure. Its values are tested against PyTorch, in tests/bind/pytorch.
#include "engine/bind/bind.h"

#include "tests/script/script.h"

#include <gmock/gmock.h>

namespace fuselens {
namespace {

using enum DType;
using testing::ElementsAre;
using testing::FieldsAre;

int countOf(const Graph& graph, Kind kind) {
    int count = 0;
    for (NodeId id = 0; id < graph.size(); ++id)
        count += graph[id].kind == kind ? 1 : 0;
    return count;
}

TEST(Bind, AttentionLaysItsResultsOutLikeItsOperands) {
    Script script;
    const Shape headsInside{120, 8, 24, 1};
    const ValueRef query = script.op("permute", {script.tensor(Half, {2, 5, 3, 8}), {0, 2, 1, 3}});
    const ValueRef key = script.tensor(Half, {2, 3, 5, 8}, headsInside);
    const ValueRef value = script.tensor(Half, {2, 3, 5, 8});
    const ValueRef output = script.op("sdpfa_fwd", {query, key, value});
    const ValueRef gradients = script.op("sdpfa_bwd", {value, query, key, value, output, ValueRef{output.id + 1}});
    script.output(output);
    script.output(script.op("permute", {output, {0, 2, 1, 3}}));
    for (const int operand : {0, 1, 2})
        script.output(ValueRef{gradients.id + operand});
    std::vector<Shape> strides;
    for (const ReturnedTensor& tensor : returnedTensors(script.source))
        strides.push_back(tensor.strides);
    EXPECT_THAT(strides,
                ElementsAre(headsInside, Shape{120, 24, 8, 1}, headsInside, headsInside, Shape{120, 40, 8, 1}));
}

TEST(Bind, PinsOnlyTheScalarsThatShapeTheGraph) {
    Script script;
    const ValueRef x = script.tensor(Float, {4, 6});
    const ValueRef rows = script.op("mul", {script.scalar(Int, int64_t{2}), script.op("size", {x, 0})});
    const ValueRef scaled = script.op("mul", {x, script.op("add", {script.scalar(Double, 0.5), rows})});
    script.output(script.op("reshape", {scaled, {rows, -1}}));
    const Graph graph = bind(script.source);
    EXPECT_EQ(graph[graph.outputs[0].node].shape, (Shape{8, 3}));
    EXPECT_TRUE(graph.inputs[1].pinned);
    EXPECT_FALSE(graph.inputs[2].pinned);

    script.source.inputs[2].scalar = 7.0;
    const Graph other = bind(script.source);
    ASSERT_EQ(other.size(), graph.size());
    for (NodeId id = 0; id < graph.size(); ++id)
        EXPECT_EQ(other[id].constant, graph[id].constant);
}

TEST(Bind, AnUnsignedConstantKeepsItsValueThroughCasts) {
    Script script;
    const ValueRef large = script.op("cast", {script.op("define_scalar", {0x1.8p63}), UInt64});
    script.output(script.op("mul", {script.tensor(Double, {4}), script.op("cast", {large, Double})}));
    const Graph graph = bind(script.source);
    ASSERT_EQ(graph.size(), 3);
    EXPECT_EQ(graph[1].constant, Scalar(0x1.8p63));
}

TEST(Bind, AConstantTakesTheOpsTypeAndLine) {
    Script script;
    const ValueRef tenth = script.op("define_scalar", {0.1});
    script.output(script.op("mul", {script.tensor(Float, {4}), tenth}));
    const Graph graph = bind(script.source);
    ASSERT_EQ(graph.size(), 3);
    EXPECT_EQ(graph[1].constant, Scalar(double{0.1F}));
    EXPECT_EQ(graph[1].type, Float);
    EXPECT_EQ(graph[1].line, 3);
    EXPECT_EQ(graph[2].origin, 2);
}

TEST(Bind, InputsKeepTheirAlignmentAndSharedStorage) {
    Script script;
    script.output(script.tensor(Half, {8}, {}, 2));
    script.tensor(Half, {4});
    script.source.inputs[1].storage = 0;
    script.tensor(ComplexFloat, {2, 3}, {1, 2}, 1);
    const Graph graph = bind(script.source);
    EXPECT_THAT(graph.inputs, ElementsAre(FieldsAre(true, Half, Shape{8}, Shape{1}, 4, 0, false),
                                          FieldsAre(true, Half, Shape{4}, Shape{1}, 16, 0, false),
                                          FieldsAre(true, Float, Shape{2, 3, 2}, Shape{2, 4, 1}, 8, -1, false)));
}

TEST(Bind, ReturnsWhatTheScriptAsksForInItsOrder) {
    Script script;
    const ValueRef x = script.tensor(Float, {2, 3}, {1, 2});
    const ValueRef hidden = script.tensor(Half, {2, 3});
    const ValueRef y = script.op("neg", {x});
    script.overwrite(hidden, y);
    script.overwrite(x, y);
    script.op("add_output", {script.op("cast", {y, ComplexFloat}), {0, 1}});
    script.output(y);
    const Graph graph = bind(script.source);
    EXPECT_THAT(returnedTensors(graph), ElementsAre(FieldsAre(ComplexFloat, Shape{2, 3}, Shape{1, 2}),
                                                    FieldsAre(Float, Shape{2, 3}, Shape{1, 2})));
    ASSERT_EQ(graph.outputs.size(), 3);
    EXPECT_EQ(graph.outputs[1].overwrites, 0);
    EXPECT_EQ(graph.outputs[2].overwrites, 1);
    EXPECT_EQ(graph[graph.outputs[2].node].type, Half);
}

TEST(Bind, ContiguityIsListedInMemoryOrder) {
    Script script;
    const ValueRef x = script.tensor(Half, {4, 5, 6}, {0, 1, 8});
    script.amend("stride_order", {0, 1, 2});
    script.amend("contiguity", {false, true, {}});
    script.output(script.op("sum", {x, {0}}));
    script.output(script.op("sum", {x, {2}}));
    const std::vector<ReturnedTensor> sums = returnedTensors(script.source);
    EXPECT_EQ(sums[0].type, Float) << "axis 0 is expanded";
    EXPECT_EQ(sums[1].type, Half);
}

TEST(Bind, ALinearLayerIsOneProductWithItsBias) {
    Script script;
    script.output(
        script.op("linear", {script.tensor(Half, {2, 3, 8}), script.tensor(Half, {5, 8}), script.tensor(Half, {5})}));
    const Graph graph = bind(script.source);
    const Node& product = graph[graph[graph.outputs[0].node].operands[0]];
    EXPECT_EQ(product.kind, Kind::Matmul);
    EXPECT_EQ(product.shape, (Shape{6, 5}));
    EXPECT_EQ(product.operands.size(), 3);
}

TEST(Bind, DepthCostsNoStackAndSharingNoTime) {
    constexpr int depth = 10000;
    Script script;
    ValueRef x = script.tensor(Float, {4});
    ValueRef size = script.scalar(Int, int64_t{4});
    for (int i = 0; i < depth; ++i) {
        x = script.op("add", {x, x});
        size = script.op("maximum", {size, size});
    }
    script.output(script.op("reshape", {x, {size}}));
    const Graph graph = bind(script.source);
    EXPECT_EQ(countOf(graph, Kind::Elementwise), 2 * depth);
    EXPECT_TRUE(graph.inputs[1].pinned);
}

} // namespace
} // namespace fuselens
