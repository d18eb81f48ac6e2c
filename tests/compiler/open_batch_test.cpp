#include "engine/compiler/open_batch.h"

#include "engine/ir/batch.h"
#include "tests/compiler/check_all.h"
#include "tests/emulator/device_test.h"
#include "tests/support/row_fusions.h"

#include <fmt/core.h>

namespace fuselens {
namespace {

/// A bias on [batch, 3, 8], seen as rows of 8.
Graph biasedRows(int64_t batch) {
    Graph graph;
    const Shape shape{batch * 3, 8};
    const NodeId x = graph.reshape(graph.input(DType::Float, {batch, 3, 8}), shape);
    graph.output(graph.elementwise(Op::Add, {x, graph.broadcast(graph.input(DType::Float, {8}), shape, {1})}));
    return graph;
}

/// A result with a flat view and an expanded view of it.
Graph sharedOutputs(int64_t batch) {
    Graph graph;
    const NodeId y = graph.elementwise(Op::Exp, {graph.input(DType::Float, {batch, 8})});
    graph.outputs = {{.node = y, .viewedTensor = 0}, {.node = graph.reshape(y, {batch * 8}), .viewedTensor = 0}};
    graph.outputs.push_back({.node = graph.broadcast(y, {batch, 3, 8}, {0, 2}), .viewedTensor = 0});
    return graph;
}

class OpenBatches : public DeviceTest {};

TEST_P(OpenBatches, OneKernelServesEverySize) {
    const int64_t prime = GetParam() == Backend::Gpu ? 8191 : 211;
    std::vector<std::pair<std::string, Graph>> graphs{{"biased rows", biasedRows(prime)},
                                                      {"shared outputs", sharedOutputs(prime)}};
    for (const std::string_view name : rowFusionNames())
        for (const auto& [type, columns] : {std::pair{DType::BFloat16, 67}, {DType::Float, 320}})
            graphs.emplace_back(fmt::format("{} of {}", name, columns), rowFusion(name, type, prime, columns));

    std::vector<Subject> subjects;
    for (const auto& [name, graph] : graphs) {
        const Plan plan = makePlan(graph, {.target = device().target(), .openBatch = prime});
        ASSERT_TRUE(plan.batch) << name;
        for (const int64_t batch : {int64_t{2}, int64_t{37}, 2 * prime + 5})
            subjects.push_back(
                {fmt::format("{} at {}", name, batch), withBatch(graph, prime, batch), atBatch(plan, batch)});
    }
    expectAllRight(subjects, device());
}

FUSELENS_ON_EVERY_DEVICE(OpenBatches);

TEST(OpenBatchPlans, NeedNoMoreMemoryForAnOutputThatIsExpandedAlongTheBatch) {
    constexpr int64_t prime = 211;
    Graph graph;
    const NodeId y = graph.elementwise(Op::Neg, {graph.input({.sizes = {prime, 8}, .strides = {0, 1}})});
    graph.outputs = {{.node = y, .expandedAxes = {0}}};
    const Plan plan = atBatch(makePlan(graph, {.openBatch = prime}), 1000);
    EXPECT_EQ(plan.outputs[0].sizes, (Shape{1000, 8}));
    EXPECT_EQ(plan.outputs[0].strides, (Shape{0, 1}));
    EXPECT_EQ(plan.buffers[plan.outputs[0].buffer].bytes, 32);
    EXPECT_EQ(plan.compulsoryBytes, 64);
}

TEST(OpenBatchPlans, AreRefusedWhereAnOffsetOrAnIntermediateDependsOnTheBatch) {
    constexpr int64_t prime = 211;
    Graph transposed;
    transposed.output(
        transposed.elementwise(Op::Neg, {transposed.permute(transposed.input(DType::Float, {prime, 64}), {1, 0})}));
    EXPECT_FALSE(makePlan(transposed, {.openBatch = prime}).batch);

    const Graph softmax = rowFusion("softmax", DType::Float, prime, 64);
    EXPECT_FALSE(makePlan(softmax, {.cutEverywhere = true, .openBatch = prime}).batch);
}

TEST(OpenBatchPlans, StopBeforeAnOffsetOutgrows32Bits) {
    constexpr int64_t prime = 8191;
    const Plan plan = makePlan(rowFusion("layer_norm", DType::Half, prime, 1024), {.openBatch = prime});
    ASSERT_TRUE(plan.batch);
    EXPECT_LT(plan.batch->largest * 1024, int64_t{1} << 31);
    EXPECT_GT(plan.batch->largest * 1024, int64_t{1} << 30);
}

} // namespace
} // namespace fuselens
