#include "engine/ir/print.h"
#include "engine/passes/contraction.h"
#include "engine/passes/copies.h"
#include "engine/passes/online_reductions.h"
#include "engine/passes/rewrite.h"
#include "engine/passes/simplify.h"
#include "engine/passes/split_reductions.h"
#include "tests/support/row_fusions.h"

#include <gmock/gmock.h>

#include <algorithm>

namespace fuselens {
namespace {

using testing::ElementsAre;

Graph simplified(const Graph& graph) {
    return rewrite(simplify(graph), [](Graph& result, Node node) { return result.add(std::move(node)); });
}

std::vector<std::string_view> opsOf(const Graph& graph) {
    std::vector<std::string_view> names;
    for (NodeId id = 0; id < graph.size(); ++id)
        if (!graph[id].operands.empty())
            names.push_back(opNameOf(graph[id]));
    return names;
}

std::vector<Reduction> reductionsOf(const Graph& graph) {
    std::vector<Reduction> reductions;
    for (NodeId id = 0; id < graph.size(); ++id)
        if (graph[id].kind == Kind::Reduce)
            reductions.push_back(graph[id].reduction);
    return reductions;
}

TEST(Simplify, DropsOpsThatChangeNothingOrThatNoOutputNeeds) {
    Graph graph;
    NodeId x = graph.input(DType::Float, {4, 6});
    graph.elementwise(Op::Exp, {x});
    x = graph.reshape(graph.reshape(x, {24}), {4, 6});
    x = graph.slice(graph.permute(graph.broadcast(x, {4, 6}, {0, 1}), {0, 1}), {0, 0}, {4, 6});
    x = graph.cat({graph.pad(x, graph.constant(DType::Float, 0.0), {0, 0}, {0, 0})}, 0);
    graph.output(graph.elementwise(Op::Neg, {graph.elementwise(Op::Set, {x})}));
    EXPECT_THAT(opsOf(simplified(graph)), ElementsAre("neg"));
}

TEST(Simplify, AReshapeAbsorbsTheViewsThatKeepTheOrderOfElements) {
    const auto opsAfterPermuting = [](const Axes& first, const Axes& second) {
        Graph graph;
        const NodeId x = graph.broadcast(graph.input(DType::Float, {4, 6}), {4, 6, 1}, {0, 1});
        graph.output(graph.reshape(graph.permute(graph.permute(x, first), second), {24}));
        return opsOf(simplified(graph));
    };
    EXPECT_THAT(opsAfterPermuting({2, 0, 1}, {1, 0, 2}), ElementsAre("reshape"));
    EXPECT_THAT(opsAfterPermuting({1, 2, 0}, {2, 0, 1}), ElementsAre("reshape"));
    EXPECT_THAT(opsAfterPermuting({1, 2, 0}, {1, 0, 2}), ElementsAre("broadcast", "permute", "reshape"));
}

TEST(Simplify, KeepsEveryCastThatRounds) {
    const auto castsLeft = [](DType type, DType through) {
        Graph graph;
        graph.output(graph.elementwise(Op::Neg, {graph.cast(graph.cast(graph.input(type, {8}), through), type)}));
        return opsOf(simplified(graph)).size() - 1;
    };
    EXPECT_EQ(castsLeft(DType::Half, DType::Float), 0);
    EXPECT_EQ(castsLeft(DType::Float, DType::Double), 0);
    EXPECT_EQ(castsLeft(DType::Float, DType::Half), 2);
    EXPECT_EQ(castsLeft(DType::Half, DType::BFloat16), 2);
    EXPECT_EQ(castsLeft(DType::Int32, DType::Float), 2);
}

TEST(Simplify, MergesEqualNodesButNotDrawsOrZerosOfTwoSigns) {
    Graph graph;
    const NodeId x = graph.input(DType::Float, {8});
    for (const double addend : {0.0, 0.0, -0.0})
        graph.output(graph.elementwise(Op::Add, {x, graph.constant(DType::Float, addend)}));
    graph.output(graph.random({8}));
    graph.output(graph.random({8}));
    const std::vector<GraphOutput> outputs = simplified(graph).outputs;
    EXPECT_EQ(outputs[0].node, outputs[1].node);
    EXPECT_NE(outputs[0].node, outputs[2].node);
    EXPECT_NE(outputs[3].node, outputs[4].node);
}

TEST(Simplify, AReductionOfNothingIsItsIdentity) {
    const auto resultOf = [](Reduction reduction, DType type) {
        Graph graph;
        graph.output(graph.reduce(reduction, graph.input(type, {3, 0}), {1}));
        return simplified(graph)[0].constant;
    };
    EXPECT_EQ(resultOf(Reduction::Sum, DType::Float), Scalar(0.0));
    EXPECT_EQ(resultOf(Reduction::Prod, DType::Int), Scalar(int64_t{1}));
    EXPECT_EQ(resultOf(Reduction::Max, DType::Int32), Scalar(int64_t{INT32_MIN}));
    EXPECT_EQ(resultOf(Reduction::Max, DType::Bool), Scalar(false));
    EXPECT_EQ(resultOf(Reduction::Min, DType::Bool), Scalar(true));
}

TEST(Simplify, ASortEndsAfterTheFewPositionsThatAreUsed) {
    const auto sortedShape = [](const Shape& starts, const Shape& sizes) {
        Graph graph;
        graph.output(graph.slice(graph.sort(graph.input(DType::Float, {6, 1000}), 1, true), starts, sizes));
        const Graph result = simplify(graph);
        const Node& last = result[result.outputs[0].node];
        return last.kind == Kind::Sort ? last.shape : result[last.operands[0]].shape;
    };
    EXPECT_EQ(sortedShape({0, 0}, {6, 8}), (Shape{6, 8}));
    EXPECT_EQ(sortedShape({0, 0}, {6, 200}), (Shape{6, 200}));
    EXPECT_EQ(sortedShape({0, 0}, {6, 300}), (Shape{6, 1000}));
    EXPECT_EQ(sortedShape({0, 1}, {6, 8}), (Shape{6, 1000}));
    EXPECT_EQ(sortedShape({0, 0}, {5, 8}), (Shape{6, 1000}));
}

TEST(OnlineReductions, SoftmaxAndVarianceTakeOnePass) {
    Graph graph;
    const NodeId x = graph.input(DType::Float, {17, 6});
    graph.output(softmaxOf(graph, x, {1}));
    graph.output(standardised(graph, x, {0}));
    EXPECT_THAT(reductionsOf(simplified(useOnlineReductions(graph))),
                ElementsAre(Reduction::Max, Reduction::SumExp, Reduction::Mean, Reduction::SquaredDeviations));
}

TEST(OnlineReductions, OnlyAFastSoftmaxMultipliesByItsReciprocal) {
    const auto divisionsAfter = [](bool dividesPowers, bool precise) {
        Graph graph;
        const NodeId x = graph.input(DType::Float, {17, 6});
        const auto along = [&](Reduction reduction, NodeId terms) {
            return graph.broadcast(graph.reduce(reduction, terms, {1}), {17, 6}, {0});
        };
        const NodeId powers = graph.elementwise(Op::Exp, {graph.elementwise(Op::Sub, {x, along(Reduction::Max, x)})});
        graph.output(graph.elementwise(Op::Div, {dividesPowers ? powers : x, along(Reduction::Sum, powers)}));
        return std::ranges::count(opsOf(useOnlineReductions(graph, precise)), "div");
    };
    EXPECT_EQ(divisionsAfter(true, false), 0);
    EXPECT_EQ(divisionsAfter(true, true), 1);
    EXPECT_EQ(divisionsAfter(false, false), 1);
}

TEST(OnlineReductions, TheMaximumMustBeOfTheElementsOwnRow) {
    Graph graph;
    const NodeId x = graph.input(DType::Float, {6, 6});
    const NodeId turned = graph.broadcast(graph.reduce(Reduction::Max, x, {1}), {6, 6}, {1});
    graph.output(
        graph.reduce(Reduction::Sum, graph.elementwise(Op::Exp, {graph.elementwise(Op::Sub, {x, turned})}), {1}));
    EXPECT_THAT(reductionsOf(useOnlineReductions(graph)), ElementsAre(Reduction::Max, Reduction::Sum));
}

TEST(Contraction, FusesAProductOnlyIntoItsSingleUse) {
    using Use = std::function<void(Graph&, NodeId product, NodeId other)>;
    const auto opsAfter = [](const Use& use) {
        Graph graph;
        const NodeId x = graph.input(DType::Float, {4, 8}), y = graph.input(DType::Float, {4, 8});
        use(graph, graph.elementwise(Op::Mul, {x, y}), y);
        return opsOf(simplified(contractProducts(graph)));
    };
    EXPECT_THAT(opsAfter([](Graph& g, NodeId p, NodeId y) { g.output(g.elementwise(Op::Add, {p, y})); }),
                ElementsAre("mul_add"));
    EXPECT_THAT(opsAfter([](Graph& g, NodeId p, NodeId y) { g.output(g.elementwise(Op::Sub, {y, p})); }),
                ElementsAre("sub_mul"));
    EXPECT_THAT(opsAfter([](Graph& g, NodeId p, NodeId) { g.output(g.elementwise(Op::Sub, {p, p})); }),
                ElementsAre("mul", "sub"));
    EXPECT_THAT(opsAfter([](Graph& g, NodeId p, NodeId y) {
                    g.output(p);
                    g.output(g.elementwise(Op::Add, {p, y}));
                }),
                ElementsAre("mul", "add"));
    // A maximum that another fusion saved.
    EXPECT_THAT(opsAfter([](Graph& g, NodeId p, NodeId) {
                    g.output(g.elementwise(Op::Sub, {p, g.broadcast(g.input(DType::Float, {4}), {4, 8}, {0})}));
                }),
                ElementsAre("mul", "broadcast", "sub"));
}

TEST(Layouts, AResultFollowsTheOrderOfItsOperandUnlessTheScriptFixesIt) {
    Graph graph;
    const Shape channelsLast{60, 1, 15, 3};
    const NodeId x = graph.input({.sizes = {2, 3, 4, 5}, .strides = channelsLast});
    graph.output(graph.elementwise(Op::Neg, {x}));
    graph.output(graph.elementwise(Op::Exp, {x}));
    graph.outputs[1].order = identityAxes(4);
    const LaidOutGraph laidOut = addCopies(graph, {});
    EXPECT_EQ(laidOut.layouts[laidOut.outputBases[0]].strides, channelsLast);
    EXPECT_THAT(laidOut.layouts[laidOut.outputBases[1]].strides, ElementsAre(60, 20, 5, 1));
}

TEST(Layouts, AReshapeIsAViewOnlyWithinRunsOfOneStride) {
    EXPECT_EQ(reshapedStrides({4, 6}, {8, 1}, {2, 2, 2, 3}), (Shape{16, 8, 3, 1}));
    EXPECT_EQ(reshapedStrides({4, 6}, {8, 1}, {24}), std::nullopt);
}

TEST(Copies, AMatrixIsCopiedOnlyWhereCublasCannotReadIt) {
    const auto copiesFor = [](const Shape& strides) {
        Graph graph;
        graph.output(graph.matmul(graph.input({.sizes = {128, 128}, .strides = strides}),
                                  graph.input(DType::Float, {128, 128})));
        return std::ranges::count(opsOf(addCopies(graph, {}).graph), "set");
    };
    EXPECT_EQ(copiesFor({128, 1}), 0);
    EXPECT_EQ(copiesFor({1, 256}), 0);
    EXPECT_EQ(copiesFor({256, 2}), 1);
}

TEST(Copies, OutputsThatMerelyProveEqualStayApart) {
    Graph graph;
    const NodeId y = graph.elementwise(Op::Neg, {graph.input(DType::Float, {8})});
    graph.output(y);
    graph.output(y);
    const std::vector<NodeId> bases = addCopies(graph, {}).outputBases;
    EXPECT_NE(bases[0], bases[1]);
}

TEST(SplitReductions, GoDownTheColumnsFirstOnlyWhereRunsAreShort) {
    for (const auto& [run, splits] : {std::pair{10, true}, {49, true}, {64, false}}) {
        Graph graph;
        graph.output(graph.reduce(Reduction::Sum, graph.input(DType::Float, {100, 6, run}), {0, 2}));
        const Graph result = splitScatteredReductions(graph, 1000).value_or(graph);
        const Node& last = result[result.outputs[0].node];
        EXPECT_EQ(result[last.operands[0]].shape, splits ? (Shape{6, run}) : (Shape{100, 6, run}));
        EXPECT_FALSE(splitScatteredReductions(graph, 1'000'000));
    }
}

TEST(SplitReductions, LeaveASumWholeIfOneOfAnotherLayoutStaysWhole) {
    Graph graph;
    graph.output(graph.reduce(Reduction::Sum, graph.input(DType::Float, {100, 6, 49}), {0, 2}));
    graph.output(graph.reduce(Reduction::Sum, graph.input({.sizes = {100, 6, 49}, .strides = {294, 1, 6}}), {0, 2}));
    EXPECT_FALSE(splitScatteredReductions(graph, 1000));
}

} // namespace
} // namespace fuselens
