// Matrix products with epilogues on the tensor cores, and residuals that cuBLASLt adds.
#include "engine/compiler/planner.h"
#include "engine/passes/rewrite.h"
#include "engine/runtime/targets.h"
#include "tests/compiler/check_all.h"
#include "tests/emulator/device_test.h"
#include "tests/support/fuzz_setting.h"
#include "tests/support/random_graph.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

namespace fuselens {
namespace {

using testing::HasSubstr;

constexpr int productOrigin = 7;

/// Builds 16-bit graphs as scripts do: every op widens its operands, and `narrow` rounds a result.
struct Layers {
    Graph graph;
    DType type = DType::BFloat16;

    NodeId input(const Shape& sizes, const Shape& strides = {}) {
        return graph.input({.type = type, .sizes = sizes, .strides = strides.empty() ? denseStrides(sizes) : strides});
    }
    NodeId multiply(NodeId left, NodeId right, NodeId bias = noNode) {
        graph.setSource(1, productOrigin);
        const NodeId product = graph.matmul(left, right, bias);
        graph.setSource(2, productOrigin + 1);
        return product;
    }
    NodeId linear(NodeId x, int64_t features, bool hasBias = true) {
        const int64_t depth = graph[x].shape[1];
        const NodeId weight = input({depth, features}, {1, depth});
        return multiply(x, weight, hasBias ? input({features}) : noNode);
    }
    NodeId op(Op which, std::vector<NodeId> operands) {
        for (NodeId& operand : operands)
            operand = graph[operand].type == type ? graph.cast(operand, DType::Float) : operand;
        return graph.elementwise(which, operands);
    }
    NodeId number(double value) { return graph.constant(DType::Float, value); }
    NodeId narrow(NodeId x) { return graph.cast(x, type); }
    NodeId gelu(NodeId x) {
        const NodeId gate = op(Op::Add, {op(Op::Erf, {op(Op::Mul, {x, number(0.70710678)})}), number(1)});
        return narrow(op(Op::Mul, {op(Op::Mul, {x, number(0.5)}), gate}));
    }
};

std::string schedulerNames(const Plan& plan) {
    std::vector<std::string> names;
    std::ranges::transform(plan.segments, std::back_inserter(names), &SegmentReport::scheduler);
    return fmt::format("{}", fmt::join(names, ", "));
}

class TensorCores : public testing::TestWithParam<Backend> {
protected:
    void SetUp() override {
        m_device = makeDevice(GetParam(), Target());
        if (!m_device || m_device->target().arch < 80)
            GTEST_SKIP() << "this needs a GPU of sm_80 or later";
    }

    /// Plans for two SMs, so that a block takes several tiles.
    Plan planOf(const Graph& graph, const ScheduleFields& knobs) {
        PlanOptions options{.target = m_device->target(),
                            .implementations = {{productOrigin, Implementation::TensorCore}},
                            .overrides = {{0, knobs}}};
        options.merges = {productOrigin};
        options.target.multiprocessors = 2;
        return makePlan(graph, options);
    }

    void add(const std::string& name, const Graph& graph, const ScheduleFields& knobs) {
        Plan plan = planOf(graph, knobs);
        EXPECT_EQ(schedulerNames(plan), "tensor core") << name;
        std::map<std::string, std::string> taken = plan.segments[0].schedule;
        for (const auto& [knob, value] : knobs) {
            if (m_device->target().arch == hopperArch && value != 0) {
                EXPECT_EQ(taken[knob], std::to_string(value)) << name << ": " << knob;
            }
        }
        m_subjects.push_back({fmt::format("{} {}", name, knobs), graph, std::move(plan)});
    }

    void addBothKinds(const std::string& name, const Graph& graph, const ScheduleFields& wgmmaKnobs = {}) {
        add(name, graph, wgmmaKnobs);
        add(name, graph, {{"wgmma", 0}});
    }

    void checkAll() { expectAllRight(m_subjects, *m_device); }

    std::shared_ptr<Device> m_device;
    std::vector<Subject> m_subjects;
};

TEST_P(TensorCores, TakeEveryLayoutOfTheirOperands) {
    struct Layout {
        Shape left;
        Shape right;
        ScheduleFields knobs;
    };
    // The rows of 133 x 75 and 75 x 139 matrices are padded to multiples of 8 elements.
    const std::vector<Layout> layouts = {
        {{80, 1}, {1, 88}, {{"tile_rows", 64}, {"tile_columns", 96}, {"stages", 2}}},
        {{80, 1}, {144, 1}, {{"tile_rows", 64}, {"tile_columns", 128}, {"cluster", 2}}},
        {{1, 136}, {1, 80}, {{"tile_rows", 128}, {"tile_columns", 256}, {"cluster", 2}}},
        {{1, 136}, {152, 1}, {{"tile_rows", 128}, {"tile_columns", 64}, {"tile_slots", 1}}},
    };
    for (const auto& [left, right, knobs] : layouts) {
        Layers layers{.type = left[0] == 1 ? DType::Half : DType::BFloat16};
        const NodeId x = layers.input({133, 75}, left);
        const NodeId weight = layers.input({75, 139}, right);
        layers.graph.output(layers.narrow(layers.op(Op::Relu, {layers.multiply(x, weight, layers.input({139}))})));
        addBothKinds(fmt::format("strides {} and {}", left, right), layers.graph, knobs);
    }
    Layers odd;
    const NodeId x = odd.input({3, 37});
    odd.graph.output(odd.multiply(x, odd.input({37, 9})));
    add("unaligned rows", odd.graph, {});
    checkAll();
}

TEST_P(TensorCores, RunAnyElementwiseEpilogue) {
    Layers dropout; // It saves the product and the mask, and scales rows and columns.
    Graph& graph = dropout.graph;
    const Shape shape = {70, 200};
    const NodeId product = dropout.linear(dropout.input({70, 200}), 200);
    const NodeId scales = dropout.op(
        Op::Mul, {graph.broadcast(dropout.input({70}), shape, {0}), graph.broadcast(dropout.input({200}), shape, {1})});
    const NodeId kept = dropout.op(Op::Lt, {graph.random(shape), dropout.number(0.5)});
    const NodeId dropped = dropout.op(Op::Where, {kept, dropout.gelu(product), dropout.number(0)});
    graph.output(dropout.op(Op::Add, {dropout.op(Op::Mul, {dropped, scales}), dropout.input(shape)}));
    graph.output(kept);
    graph.output(product);
    addBothKinds("dropout", graph, {{"tile_columns", 192}});

    Layers heads; // Batches share the right operand, and the result is stored head by head.
    const NodeId left = heads.graph.slice(heads.input({3, 50, 40}), {0, 1, 8}, {3, 49, 16});
    const NodeId scores = heads.multiply(left, heads.graph.broadcast(heads.input({16, 48}), {3, 16, 48}, {1, 2}));
    const NodeId halved = heads.narrow(heads.op(Op::Mul, {scores, heads.number(0.5)}));
    heads.graph.output(heads.graph.permute(heads.graph.reshape(halved, {3, 49, 2, 24}), {0, 2, 1, 3}));
    heads.graph.outputs[0].order = Axes{0, 1, 2, 3};
    addBothKinds("heads", heads.graph);
    checkAll();
}

TEST_P(TensorCores, ComputeAShallowProductInTheEpilogue) {
    struct Update {
        int64_t rank;
        Shape left;
        Shape right;
        ScheduleFields knobs;
    };
    const std::vector<Update> updates = {
        {16, {16, 1}, {1, 16}, {{"tile_rows", 128}, {"tile_columns", 256}, {"cluster", 2}}},
        {20, {24, 1}, {139, 1}, {{"tile_rows", 64}, {"tile_columns", 96}, {"epilogue_warpgroups", 2}}},
        {37, {1, 133}, {1, 37}, {{"tile_rows", 128}, {"tile_columns", 64}}},
        {1, {1, 1}, {1, 1}, {}},
    };
    for (const auto& [rank, left, right, knobs] : updates) {
        Layers layers{.type = rank % 2 == 1 ? DType::Half : DType::BFloat16};
        const NodeId frozen = layers.linear(layers.input({133, 72}), 139);
        const NodeId down = layers.input({133, rank}, left);
        const NodeId up = layers.input({rank, 139}, right);
        const NodeId update = layers.multiply(down, up, rank > 16 ? layers.input({139}) : noNode);
        const NodeId scaled = layers.narrow(layers.op(Op::Mul, {update, layers.number(0.3)}));
        layers.graph.output(layers.narrow(layers.op(Op::Add, {frozen, scaled})));
        addBothKinds(fmt::format("rank {}", rank), layers.graph, knobs);
    }

    Layers gate; // Batches share one weight, the epilogue loads a third tensor, and the shallow product is saved.
    const NodeId x = gate.input({3, 70, 40});
    const NodeId shared = gate.graph.broadcast(gate.input({32, 72}), {3, 32, 72}, {1, 2});
    const NodeId shallow = gate.multiply(gate.graph.slice(x, {0, 0, 8}, {3, 70, 32}), shared);
    const NodeId gated = gate.op(Op::Mul, {gate.gelu(shallow), gate.multiply(x, gate.input({3, 40, 72}))});
    gate.graph.output(gate.op(Op::Add, {gated, gate.input({3, 70, 72})}));
    gate.graph.output(shallow);
    addBothKinds("gate", gate.graph);
    checkAll();
}

TEST_P(TensorCores, OverwriteAnInputOnlyIfNoOperandLiesInIt) {
    for (const bool overwritesOperand : {false, true}) {
        Layers layers;
        const NodeId x = layers.input({200, 136});
        const NodeId other = layers.input({200, 136});
        layers.graph.output(layers.narrow(layers.op(Op::Mul, {layers.linear(x, 136), other})));
        layers.graph.outputs[0].overwrites = overwritesOperand ? 0 : 1;
        const Plan plan = planOf(layers.graph, {});
        EXPECT_EQ(schedulerNames(plan), overwritesOperand ? "tensor core, pointwise" : "tensor core");
        m_subjects.push_back({overwritesOperand ? "operand" : "factor", layers.graph, plan});
    }
    Layers pair;
    const NodeId x = pair.input({200, 48});
    const NodeId shallow = pair.linear(x, 48);
    pair.graph.output(pair.narrow(pair.op(Op::Mul, {shallow, pair.linear(pair.input({200, 72}), 48)})));
    pair.graph.outputs[0].overwrites = 0;
    m_subjects.push_back({"operand of a shallow product", pair.graph, planOf(pair.graph, {})});
    EXPECT_EQ(schedulerNames(m_subjects.back().plan), "tensor core, pointwise");
    checkAll();
}

/// Adds to the Graph's first floating input a product of its shape, so that random ops follow that product.
Graph withProductInFirstInput(const Graph& graph) {
    bool hasProduct = false;
    return rewrite(graph, [&](Graph& result, Node node) {
        const Shape shape = node.shape;
        const DType type = node.type;
        const bool isTaken = !hasProduct && node.kind == Kind::Input && isFloating(type) && elementCount(shape) >= 16;
        const NodeId id = result.add(std::move(node));
        if (!isTaken)
            return id;
        hasProduct = true;
        const int64_t columns = shape.back() >= 8 ? shape.back() : elementCount(shape);
        const NodeId left = result.input(DType::Half, {elementCount(shape) / columns, 8});
        const NodeId right = result.permute(result.input(DType::Half, {columns, 8}), {1, 0});
        result.setSource(1, productOrigin);
        const NodeId product = result.matmul(left, right);
        result.setSource(2, productOrigin + 1);
        return result.elementwise(Op::Maximum, {result.cast(result.reshape(product, shape), type), id});
    });
}

TEST_P(TensorCores, TakeRandomEpilogues) {
    const uint64_t wanted = fuzzSetting("FUSELENS_FUZZ_GRAPHS", 8);
    for (uint64_t seed = fuzzSetting("FUSELENS_FUZZ_FIRST", 0); m_subjects.size() < wanted; ++seed) {
        const Graph graph =
            withProductInFirstInput(randomGraph(seed, 4000, {.mostSteps = 5, .rareOps = seed % 3 == 2}));
        Plan plan = makePlan(graph, {.target = m_device->target(),
                                     .implementations = {{productOrigin, Implementation::TensorCore}},
                                     .merges = {productOrigin}});
        const auto hasEpilogue = [](const SegmentReport& s) {
            return s.scheduler == "tensor core" && s.ops.size() > 5;
        };
        if (std::ranges::any_of(plan.segments, hasEpilogue))
            m_subjects.push_back({fmt::format("seed {}", seed), graph, std::move(plan)});
    }
    checkAll();
}

FUSELENS_ON_EVERY_DEVICE(TensorCores);

Graph residualMlp(int64_t rows, int64_t width) {
    Layers layers;
    const NodeId x = layers.input({rows, width});
    const NodeId update = layers.linear(layers.gelu(layers.linear(x, 4 * width)), width);
    layers.graph.output(layers.narrow(layers.op(Op::Add, {x, update})));
    return layers.graph;
}

TEST(Epilogues, LeaveCublasOnlyWhereThatIsEstimatedToGain) {
    const Plan narrow = makePlan(residualMlp(100000, 96), {});
    ASSERT_EQ(schedulerNames(narrow), "tensor core, matmul");
    EXPECT_THAT(narrow.segments[0].why, HasSubstr("for cuBLASLt with the epilogue apart"));
    EXPECT_THAT(narrow.segments[1].libraryCall, HasSubstr("with bias, with a residual"));
    EXPECT_EQ(schedulerNames(makePlan(residualMlp(100000, 96), {.target = targetNamed("sm_80")})),
              "tensor core, matmul");
    EXPECT_EQ(schedulerNames(makePlan(residualMlp(100000, 96), {.target = targetNamed("sm_75")})),
              "matmul, pointwise, matmul");
    EXPECT_EQ(schedulerNames(
                  makePlan(residualMlp(100000, 96), {.implementations = {{productOrigin, Implementation::Library}}})),
              "matmul, pointwise, matmul");

    Layers deep; // It has few tiles and many terms, which cuBLASLt splits between blocks.
    deep.graph.output(deep.gelu(deep.linear(deep.input({128, 65536}), 128)));
    const Plan apart = makePlan(deep.graph, {});
    ASSERT_EQ(schedulerNames(apart), "matmul, pointwise");
    EXPECT_THAT(apart.cuts[0].reason, HasSubstr("would be slower than two"));
    EXPECT_EQ(schedulerNames(makePlan(deep.graph, {.merges = {productOrigin}})), "tensor core");

    Layers close; // The gain is within the estimates' error, so it is left to `tune` or a what-if.
    close.graph.output(close.narrow(close.op(Op::Relu, {close.linear(close.input({2048, 8192}), 2048)})));
    EXPECT_THAT(makePlan(close.graph, {}).cuts.at(0).reason, HasSubstr("hardly faster than two"));
    EXPECT_EQ(schedulerNames(makePlan(close.graph, {.implementations = {{productOrigin, Implementation::TensorCore}}})),
              "tensor core");
}

/// On an H200, products of these sizes were timed both ways.
TEST(Epilogues, AreTakenWhereTheyWereMeasuredToGain) {
    const auto schedulersOf = [](int64_t rows, int64_t depth, int64_t columns) {
        Layers layers;
        layers.graph.output(layers.gelu(layers.linear(layers.input({rows, depth}), columns)));
        return schedulerNames(makePlan(layers.graph, {}));
    };
    EXPECT_EQ(schedulersOf(16384, 768, 3072), "tensor core");
    EXPECT_EQ(schedulersOf(4096, 1000, 1001), "tensor core");
    EXPECT_EQ(schedulersOf(4096, 333, 1024), "matmul, pointwise");
    EXPECT_EQ(schedulersOf(4, 4096, 14336), "matmul, pointwise");
}

/// On an H200, low-rank updates of these sizes were timed both ways.
TEST(Epilogues, ComputeAShallowProductWhereThatWasMeasuredToGain) {
    const auto planOf = [](int64_t rows, int64_t depth, int64_t columns, int64_t rank,
                           const PlanOptions& options = {}) {
        Layers layers;
        const NodeId x = layers.input({rows, depth});
        const NodeId frozen = layers.linear(x, columns, false);
        const NodeId update = layers.linear(layers.linear(x, rank, false), columns, false);
        const NodeId scaled = layers.narrow(layers.op(Op::Mul, {update, layers.number(0.25)}));
        layers.graph.output(layers.narrow(layers.op(Op::Add, {frozen, scaled})));
        return makePlan(layers.graph, options);
    };
    const Plan paired = planOf(8192, 4096, 4096, 16);
    ASSERT_EQ(schedulerNames(paired), "matmul, tensor core");
    EXPECT_EQ(paired.segments[1].cost.flops, 2.0 * 8192 * 4096 * (4096 + 16));
    EXPECT_EQ(paired.segments[1].bytes, 2 * ((8192 + 4096) * (4096 + 16) + 8192 * 4096));
    EXPECT_THAT(paired.segments[1].why, HasSubstr("since it has only 16 terms"));
    EXPECT_EQ(schedulerNames(planOf(16384, 768, 768, 8)), "matmul, tensor core");

    for (const Plan& apart :
         {planOf(8192, 4096, 4096, 64), planOf(65536, 128, 512, 64), planOf(16, 4096, 4096, 16),
          planOf(8192, 4096, 4096, 16, {.implementations = {{productOrigin, Implementation::Library}}})})
        EXPECT_THAT(apart.segments.back().libraryCall, HasSubstr("with a residual"));
}

TEST(Epilogues, CountInTheEstimateThatTheReasonGives) {
    const auto estimateWith = [](int factors) {
        Layers layers;
        NodeId result = layers.op(Op::Relu, {layers.linear(layers.input({65536, 64}), 1024)});
        for (int i = 0; i < factors; ++i)
            result = layers.op(Op::Mul, {result, layers.input({65536, 1024})});
        layers.graph.output(layers.narrow(result));
        const Plan plan = makePlan(layers.graph, {});
        EXPECT_EQ(schedulerNames(plan), "tensor core");
        const SegmentReport& segment = plan.segments.at(0);
        EXPECT_EQ(segment.cost.flops, 2.0 * 65536 * 64 * 1024);
        EXPECT_GE(segment.cost.estimatedUs, segment.cost.floorUs);
        EXPECT_THAT(segment.why, HasSubstr(fmt::format("estimated at {:.1f} µs", segment.cost.estimatedUs.value())));
        return segment.cost.estimatedUs.value();
    };
    EXPECT_GT(estimateWith(2), 2.5 * estimateWith(0));
}

TEST(Epilogues, SayWhyTheyAreRefused) {
    const auto reasonFor = [](const std::function<NodeId(Layers&, NodeId)>& follow) {
        Layers layers;
        layers.graph.output(follow(layers, layers.linear(layers.input({4096, 128}), 512)));
        layers.graph.outputs[0].order = identityAxes(layers.graph[layers.graph.outputs[0].node].shape.size());
        return makePlan(layers.graph, {}).cuts.at(0).reason;
    };
    EXPECT_THAT(reasonFor([](Layers& l, NodeId x) { return l.graph.reduce(Reduction::Sum, l.op(Op::Exp, {x}), {1}); }),
                HasSubstr("combines several elements"));
    EXPECT_THAT(reasonFor([](Layers& l, NodeId x) { return l.graph.permute(l.op(Op::Exp, {x}), {1, 0}); }),
                HasSubstr("uncoalesced"));
    EXPECT_THAT(reasonFor([](Layers& l, NodeId x) {
                    const NodeId low = l.graph.slice(x, {0, 0}, {4096, 256});
                    return l.graph.cat({l.op(Op::Neg, {l.graph.slice(x, {0, 256}, {4096, 256})}), l.op(Op::Abs, {low})},
                                       1);
                }),
                HasSubstr("another thread"));
}

class Residuals : public DeviceTest {};

TEST_P(Residuals, AreAddedByCublasAndRoundedOnce) {
    std::vector<Subject> subjects;
    for (const DType type : {DType::BFloat16, DType::Half, DType::Float}) {
        Layers layers{.type = type};
        const NodeId x = layers.input({3, 11, 72});
        const NodeId product = layers.linear(layers.graph.reshape(x, {33, 72}), 72);
        const NodeId sum = layers.op(Op::Add, {layers.graph.reshape(product, {3, 11, 72}), x});
        layers.graph.output(isNarrow(type) ? layers.narrow(sum) : sum);
        subjects.push_back(
            {std::string(nameOf(type)), layers.graph, makePlan(layers.graph, {.target = device().target()})});
        EXPECT_EQ(schedulerNames(subjects.back().plan), "matmul");
    }
    expectAllRight(subjects, device());
}

TEST_P(Residuals, ThatAreLeftOutAreStillWrong) {
    Layers layers;
    const NodeId x = layers.input({33, 72});
    layers.graph.output(layers.narrow(layers.op(Op::Add, {layers.linear(x, 72), x})));
    Plan plan = makePlan(layers.graph, {.target = device().target()});
    std::get<MatmulCall>(plan.steps.at(0).work).residual.reset();
    EXPECT_FALSE(isRight(checkPlan(layers.graph, plan, device())));
}

FUSELENS_ON_EVERY_DEVICE(Residuals);

TEST(ResidualFolding, HappensOnlyWhereItSavesBytes) {
    const auto foldsOf = [](const std::function<NodeId(Layers&, NodeId, NodeId)>& follow) {
        Layers layers;
        const NodeId x = layers.input({4096, 1024});
        layers.graph.output(follow(layers, x, layers.linear(x, 1024, false)));
        const Plan plan = makePlan(layers.graph, {});
        const auto hasResidual = [](const SegmentReport& s) {
            return s.libraryCall.find("residual") != std::string::npos;
        };
        return fmt::format("{}: {}", std::ranges::count_if(plan.segments, hasResidual), schedulerNames(plan));
    };
    EXPECT_EQ(foldsOf([](Layers& l, NodeId x, NodeId product) { // A scaled low-rank update.
                  const NodeId update = l.op(Op::Mul, {l.linear(l.linear(x, 128, false), 1024, false), l.number(2)});
                  return l.narrow(l.op(Op::Add, {product, l.narrow(update)}));
              }),
              "1: matmul, tensor core, matmul");
    EXPECT_EQ(foldsOf([](Layers& l, NodeId x, NodeId product) { // The sum goes into a reduction.
                  return l.graph.reduce(Reduction::Max, l.narrow(l.op(Op::Add, {product, x})), {1});
              })
                  .substr(0, 9),
              "1: matmul");
    EXPECT_THAT(
        foldsOf([](Layers& l, NodeId x, NodeId product) { return l.gelu(l.narrow(l.op(Op::Add, {product, x}))); }),
        testing::StartsWith("0: "));
    EXPECT_EQ(foldsOf([](Layers& l, NodeId x, NodeId product) { return l.op(Op::Add, {product, x}); }),
              "0: tensor core");
    EXPECT_EQ(foldsOf([](Layers& l, NodeId, NodeId product) { // The sum must be column-major, as its first operand is.
                  return l.narrow(l.op(Op::Add, {l.input({4096, 1024}, {1, 4096}), product}));
              }),
              "0: matmul, transpose");
}

} // namespace
} // namespace fuselens
