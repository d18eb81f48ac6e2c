#include "engine/bind/bind.h"
#include "engine/compiler/planner.h"
#include "tests/compiler/check_all.h"
#include "tests/emulator/device_test.h"
#include "tests/script/attention_scripts.h"
#include "tests/support/fuzz_setting.h"

#include <gmock/gmock.h>

#include <random>

namespace fuselens {
namespace {

using testing::HasSubstr;

/// An H100's shared memory, with so few SMs and so little L2 that a block takes several items from several sections.
Target attentionTarget() {
    return {.multiprocessors = 2, .cacheBytes = 128 << 10};
}

std::string schedulersIn(const Plan& plan) {
    std::string names;
    for (const SegmentReport& segment : plan.segments)
        names += (names.empty() ? "" : ", ") + segment.scheduler;
    return names;
}

class FusedAttention : public testing::TestWithParam<Backend> {
protected:
    void SetUp() override {
        m_device = makeDevice(GetParam(), attentionTarget());
        if (!m_device || m_device->target().arch < 80)
            GTEST_SKIP() << "there is no GPU with these tensor cores";
    }
    void TearDown() override {
        if (!m_subjects.empty())
            expectAllRight(m_subjects, *m_device);
    }

    /// Plans the script with these knobs in every segment, and has the Plan checked when the test ends. With no
    /// `schedulers`, any will do beside attention's, but for cuBLASLt.
    const Plan& add(const std::string& name, const Script& script, const std::string& schedulers,
                    const std::map<std::string, int64_t>& knobs = {}) {
        Graph graph = fuselens::bind(script.source);
        PlanOptions options{.target = m_device->target()};
        const Plan first = makePlan(graph, options);
        for (int segment = 0; segment < std::ssize(first.segments); ++segment)
            if (first.segments[segment].scheduler == "attention")
                options.overrides[segment] = knobs;
        Plan plan = makePlan(graph, options);
        if (schedulers.empty())
            EXPECT_THAT(schedulersIn(plan), testing::AllOf(HasSubstr("attention"), testing::Not(HasSubstr("matmul"))))
                << name;
        else
            EXPECT_EQ(schedulersIn(plan), schedulers) << name;
        return m_subjects.emplace_back(Subject{name, std::move(graph), std::move(plan)}).plan;
    }

    void addWithBothInstructions(const std::string& name, const Script& script, const std::string& schedulers) {
        add(name + " with mma.sync", script, schedulers, {{"wgmma", 0}, {"tile_columns", 32}});
        if (m_device->target().arch == hopperArch)
            add(name + " with wgmma", script, schedulers, {{"wgmma", 1}, {"warpgroups", 2}, {"tile_columns", 32}});
    }

    Device& device() { return *m_device; }

private:
    std::shared_ptr<Device> m_device;
    std::vector<Subject> m_subjects;
};

TEST_P(FusedAttention, IsRightWithAndWithoutACausalMask) {
    const Script causal = forwardScript({.batch = {3}, .queries = 150, .keys = 150, .isCausal = true});
    addWithBothInstructions("causal", causal, "attention");
    add("three warpgroups", causal, "attention", {{"warpgroups", 3}, {"tile_columns", 64}, {"overlap", 0}});
    addWithBothInstructions("plain", forwardScript({.type = DType::Half, .queries = 20, .keys = 100, .width = 72}),
                            "attention");
}

TEST_P(FusedAttention, TakesAnyLengthAndHeadSize) {
    add("one query", forwardScript({.batch = {2}, .queries = 1, .keys = 4097, .width = 16}), "attention");
    add("many queries", forwardScript({.queries = 4097, .keys = 2, .width = 8, .isCausal = true}), "attention");
    addWithBothInstructions("odd heads", forwardScript({.queries = 17, .keys = 35, .width = 21, .valueWidth = 3}),
                            "pointwise, attention, pointwise");
    addWithBothInstructions("wide heads", forwardScript({.queries = 9, .keys = 40, .width = 256}), "attention");
}

TEST_P(FusedAttention, ReadsViewsInPlaceOrThroughACopy) {
    Script packed;
    const auto part = [&](int64_t number) {
        return packed.tensor(DType::Half, {2, 2, 40, 16}, {3840, 16, 96, 1}, 32 * number);
    };
    const ValueRef query = part(0);
    const ValueRef key = part(1);
    packed.output(packed.op("sdpfa_fwd", {query, key, part(2)}));
    addWithBothInstructions("heads inside tokens", packed, "attention");

    Script strided;
    const ValueRef everyOther = strided.tensor(DType::Half, {2, 40, 16}, {1280, 32, 2});
    const ValueRef columnMajor = strided.tensor(DType::Half, {2, 40, 16}, {640, 1, 40});
    strided.output(strided.op("sdpfa_fwd", {everyOther, columnMajor, strided.tensor(DType::Half, {2, 40, 16}, {}, 1)}));
    add("strided", strided, "pointwise, attention");

    Script same;
    const ValueRef x = same.tensor(DType::BFloat16, {100, 16});
    same.output(same.op("sdpfa_fwd", {x, x, x}));
    addWithBothInstructions("one tensor thrice", same, "attention");
}

TEST_P(FusedAttention, TakesABiasAMaskWithEmptyRowsAndGroupedHeads) {
    AttentionScript script({.batch = {2, 2}, .queries = 24, .keys = 45, .width = 16, .keyBatch = {2, 1}});
    const ValueRef bias = script.tensor(DType::BFloat16, {2, 1, 1, 45});
    // Some rows see nothing, and others nothing in their first tile.
    const ValueRef seen = script.op("bitwise_and", {script.op("gt", {script.tensor(DType::Float, {24, 1}), -1.0}),
                                                    script.op("gt", {script.tensor(DType::Float, {24, 45}), 1.7})});
    const ValueRef output = script.op("sdpfa_fwd", {script.query, script.key, script.value, bias, seen});
    script.output(output);
    script.output(ValueRef{output.id + 1});
    addWithBothInstructions("masked", script, "pointwise, attention");
}

// Each sample's mask is a band with a width of its own, and in the first one no query sees any key.
TEST_P(FusedAttention, SkipsTheTilesThatAStoredMaskHides) {
    for (const bool isAdded : {false, true}) {
        AttentionScript script({.batch = {2, 2}, .queries = 130, .keys = 168, .width = 16});
        const ValueRef distance = script.op("abs", {script.op("sub", {script.position(true), script.position(false)})});
        const ValueRef width = script.op("reshape", {script.op("iota", {2, 0, 90, DType::Int}), Shape{2, 1, 1, 1}});
        ValueRef mask = script.op("lt", {distance, width});
        if (isAdded)
            mask = script.op(
                "cast", {script.op("where", {mask, 0.0, -std::numeric_limits<double>::infinity()}), DType::BFloat16});
        mask = script.op("segment_set", {mask});
        script.output(script.op("sdpfa_fwd", {script.query, script.key, script.value, isAdded ? Given(mask) : Given(),
                                              isAdded ? Given() : Given(mask)}));
        for (const int wgmma : {0, 1}) {
            const Plan plan = add("band", script, "pointwise, attention",
                                  {{"wgmma", wgmma}, {"warpgroups", 2}, {"tile_columns", 32}, {"scan_mask", 1}});
            EXPECT_EQ(plan.segments.back().kernels.size(), 2);
        }
    }
}

// The stored mask hides the later tiles, but a choice after it gives some of their scores a finite value again.
TEST_P(FusedAttention, VisitsTheTilesThatALaterChoiceBringsBack) {
    AttentionScript script({.queries = 16, .keys = 96, .width = 16});
    const ValueRef isSeen = script.op("segment_set", {script.op("lt", {script.position(false), 20})});
    script.spellOut([&](ValueRef scores) {
        const ValueRef masked = script.op("where", {isSeen, scores, -std::numeric_limits<double>::infinity()});
        return script.op("where", {script.op("gt", {script.position(false), 80}), 5.0, masked});
    });
    add("sinks", script, "pointwise, attention", {{"tile_columns", 32}, {"scan_mask", 1}});
}

// The first rows see no key, so their softmax is NaN. Those that keep a weight stay NaN, and the others become 0.
TEST_P(FusedAttention, GivesZerosWhereAScriptClearsTheWeightsOfEmptyRows) {
    AttentionScript script({.batch = {2}, .queries = 20, .keys = 24, .width = 12});
    const auto isBehindBy = [&](int rows) {
        return script.op("lt", {script.position(true), script.op("add", {script.position(false), rows})});
    };
    script.spellOut(
        [&](ValueRef scores) {
            return script.op("where", {isBehindBy(5), -std::numeric_limits<double>::infinity(), scores});
        },
        [&](ValueRef weights) { return script.op("where", {isBehindBy(3), 0.0, weights}); });
    add("cleared", script, "");
}

TEST_P(FusedAttention, LoadsABiasInVectors) {
    AttentionScript script({.type = DType::Half, .batch = {2}, .queries = 70, .keys = 88, .width = 16});
    script.output(
        script.op("sdpfa_fwd", {script.query, script.key, script.value, script.tensor(DType::Half, {2, 70, 88})}));
    for (const int wgmma : {0, 1})
        EXPECT_THAT(
            add("bias", script, "attention", {{"wgmma", wgmma}, {"tile_columns", 64}}).segments[0].kernels[0].source,
            HasSubstr("loadPack<8, 8>"));
}

// Under the causal mask, some blocks get no tile.
TEST_P(FusedAttention, SharesFewRowsAmongBlocks) {
    add("causal", backwardScript({.queries = 70, .keys = 70, .width = 16, .isCausal = true}),
        "attention, inner reduction, attention, attention",
        {{"wgmma", 0}, {"warps", 2}, {"tile_columns", 16}, {"column_blocks", 3}});
}

TEST_P(FusedAttention, FusesWhatAScriptSpellsOut) {
    constexpr double minusInfinity = -std::numeric_limits<double>::infinity();
    AttentionScript window({.queries = 200, .keys = 200, .width = 16});
    window.spellOut([&](ValueRef scores) {
        const ValueRef distance = window.op("sub", {window.position(true), window.position(false)});
        const ValueRef capped = window.op("mul", {window.op("tanh", {window.op("mul", {scores, 0.1})}), 3.0});
        const ValueRef sloped =
            window.op("add", {capped, window.op("mul", {window.op("cast", {distance, DType::Float}), -0.01})});
        return window.op("where", {window.op("lt", {window.op("abs", {distance}), 70}), sloped, minusInfinity});
    });
    addWithBothInstructions("capped window", window, "attention");

    // A huge finite mask leaves a row that it covers wholly with equal weights.
    AttentionScript lowest({.type = DType::Half, .batch = {2}, .queries = 20, .keys = 49, .width = 16});
    const ValueRef isHidden = lowest.op("lt", {lowest.position(true), lowest.op("add", {lowest.position(false), 3})});
    const ValueRef kept = lowest.tensor(DType::Bool, {2, 20, 49});
    lowest.spellOut(
        [&](ValueRef scores) { return lowest.op("where", {isHidden, -3.4e38, scores}); },
        [&](ValueRef weights) { return lowest.op("where", {kept, lowest.op("mul", {weights, 2.0}), 0.0}); });
    addWithBothInstructions("lowest float", lowest, "attention, inner reduction, pointwise");
}

TEST_P(FusedAttention, HasGradientsInTwoKernels) {
    addWithBothInstructions("causal", backwardScript({.queries = 140, .keys = 100, .isCausal = true}),
                            "attention, inner reduction, attention, attention");
}

TEST_P(FusedAttention, DropsTheSameWeightsInBothPasses) {
    addWithBothInstructions("grouped",
                            backwardScript({.type = DType::Half,
                                            .batch = {2},
                                            .queries = 21,
                                            .keys = 36,
                                            .width = 16,
                                            .keyBatch = {1},
                                            .dropout = 0.25}),
                            "attention, inner reduction, attention, attention, pointwise");
}

/// A condition on positions, in one of the forms that models use.
ValueRef randomMask(AttentionScript& script, const std::function<int(int)>& below) {
    const ValueRef row = script.position(true);
    const ValueRef column = script.position(false);
    const int size = 1 + below(90);
    switch (below(5)) {
    case 0: return script.op("ge", {script.op("add", {row, size - 30}), column});
    case 1: return script.op("le", {script.op("abs", {script.op("sub", {row, column})}), size});
    case 2: return script.op("eq", {script.op("div", {row, size}), script.op("div", {column, size})});
    case 3: return script.op("logical_not", {script.op("gt", {script.op("remainder", {column, 2 * size}), size})});
    default:
        return script.op("gt",
                         {script.tensor(DType::Float, {below(2) ? script.shape.queries : 1, script.shape.keys}), -1.9});
    }
}

TEST_P(FusedAttention, IsRightForRandomShapesMasksAndKnobs) {
    const uint64_t first = fuzzSetting("FUSELENS_FUZZ_FIRST", 0);
    for (uint64_t seed = first; seed < first + fuzzSetting("FUSELENS_FUZZ_GRAPHS", 3); ++seed) {
        std::mt19937 random(seed);
        const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
        const auto length = [&] { return below(2) ? 8 + 8 * below(20) : 2 + below(160); };
        const AttentionShape shape{.type = below(2) ? DType::Half : DType::BFloat16,
                                   .batch = {1 + below(2)},
                                   .queries = length(),
                                   .keys = length(),
                                   .width = 8 + 8 * below(below(4) ? 4 : 16),
                                   .valueWidth = 8 + 8 * below(4),
                                   .isCausal = below(2) == 1,
                                   .dropout = below(4) ? 0 : 0.5};
        const int columns = 32 << below(2);
        const std::map<std::string, int64_t> knobs = {{"wgmma", below(2)},
                                                      {"warps", 1 + below(8)},
                                                      {"warpgroups", 1 + below(2)},
                                                      {"tile_columns", columns},
                                                      {"stages", 2 + below(2)},
                                                      {"overlap", below(2)},
                                                      {"column_blocks", 1 + below(2)},
                                                      {"scan_mask", below(2)}};
        if (below(4) == 0) {
            add(std::to_string(seed), backwardScript(shape), "", knobs);
            continue;
        }
        AttentionScript script(shape);
        ValueRef mask = randomMask(script, below);
        if (below(2)) {
            const ValueRef other = randomMask(script, below);
            mask = script.op(below(2) ? "logical_and" : "logical_or", {mask, other});
        }
        const Given bias = below(3) ? Given() : script.tensor(shape.type, {below(2) ? shape.queries : 1, shape.keys});
        const ValueRef output =
            script.op("sdpfa_fwd", {script.query, script.key, script.value, bias, mask, shape.dropout, shape.isCausal});
        script.output(output);
        script.output(ValueRef{output.id + 1});
        add(std::to_string(seed), script, "", knobs);
    }
}

// Each fault is planted in the source of a kernel that is right without it.
TEST_P(FusedAttention, HasABoundThatCatchesFaults) {
    const auto verdictWith = [&](const Plan& right, const Graph& graph, const std::string& text,
                                 const std::string& fault) {
        Plan plan = right;
        std::string& source = plan.segments.at(0).kernels.at(0).source;
        source.replace(source.find(text), text.size(), fault);
        return checkPlan(graph, plan, device()).verdict;
    };
    const AttentionShape shape{.queries = 32, .keys = 1024, .width = 16};
    AttentionScript spelled(shape);
    spelled.spellOut([&](ValueRef scores) { return spelled.op("mul", {scores, 0.125}); });
    for (const Script& script : {forwardScript(shape), Script(spelled)}) {
        const Plan plan = add("long", script, "attention", {{"tile_columns", 16}, {"column_blocks", 1}});
        const Graph graph = fuselens::bind(script.source);
        EXPECT_EQ(verdictWith(plan, graph, "tile < span.end", "tile < span.end - 1"), Verdict::Wrong);
        EXPECT_EQ(verdictWith(plan, graph, "softmax.rescale(sums0);",
                              "softmax.rescale(sums0); for (float& x : sums0) x = widen(convert<BFloat16>(x));"),
                  Verdict::Wrong);
    }
    AttentionScript causal({.queries = 200, .keys = 200, .width = 16});
    causal.output(causal.op("sdpfa_fwd", {causal.query, causal.key, causal.value, {}, {}, 0.0, true}));
    // The mask is shifted only in the last rows, where one key matters least.
    EXPECT_EQ(verdictWith(add("causal", causal, "attention", {{"wgmma", 0}}), fuselens::bind(causal.source),
                          "const Index row = ", "const Index row = -(firstRow >= 192) + "),
              Verdict::Wrong);
}

// Equal keys have equal weights, whose rounding errors add up where the values are equal too.
TEST_P(FusedAttention, HasABoundThatAdmitsRepeatedTokens) {
    Script script;
    const ValueRef query = script.tensor(DType::BFloat16, {32, 16});
    const auto repeated = [&] {
        const ValueRef tokens = script.tensor(DType::BFloat16, {4, 16});
        return script.op("reshape",
                         {script.op("broadcast_in_dim", {tokens, Shape{256, 4, 16}, Shape{1, 2}}), Shape{1024, 16}});
    };
    const ValueRef key = repeated();
    script.output(script.op("sdpfa_fwd", {query, key, repeated()}));
    add("four tokens", script, "pointwise, attention");
}

FUSELENS_ON_EVERY_DEVICE(FusedAttention);

Plan planOfAttention(const Script& script, const PlanOptions& options = {}) {
    return makePlan(fuselens::bind(script.source), options);
}

TEST(AttentionPlans, StoreNoScoresAndSkipMaskedTiles) {
    const AttentionShape shape{.batch = {2, 16}, .queries = 4096, .keys = 4096, .width = 128, .isCausal = true};
    const Plan plan = planOfAttention(backwardScript(shape));
    for (const Buffer& buffer : plan.buffers)
        EXPECT_LE(buffer.bytes, 2 * elementCount(shape.sizes(4096, 128)));
    const SegmentReport& forward = plan.segments.at(0);
    EXPECT_THAT(forward.why, HasSubstr("Of each matrix's 1024 tiles, 496 are wholly masked"));
    const double half = 2.0 * 32 * 4096 * 4096 * 128;
    EXPECT_NEAR(forward.cost.flops.value(), half, half / 200);
    EXPECT_THAT(plan.segments.back().why, HasSubstr("wholly masked"));
}

TEST(AttentionPlans, AreEstimatedByTheWorkThatTheyDo) {
    const auto usOf = [](const AttentionShape& shape, int64_t wgmma = 1) {
        const Plan plan = planOfAttention(forwardScript(shape), {.overrides = {{0, {{"wgmma", wgmma}}}}});
        EXPECT_GT(plan.cost.estimatedUs, plan.segments.at(0).cost.floorUs);
        return plan.cost.estimatedUs.value();
    };
    AttentionShape shape{.batch = {8, 16}, .queries = 2048, .keys = 2048, .width = 64};
    const double plain = usOf(shape);
    EXPECT_GT(usOf(shape, 0), 1.5 * plain);
    shape.isCausal = true;
    EXPECT_NEAR(usOf(shape) / plain, 0.55, 0.05);
    shape.dropout = 0.1;
    EXPECT_GT(usOf(shape), plain);
}

TEST(AttentionPlans, KeepTheDecompositionWhereTheKernelCannotServe) {
    const auto isFused = [](const Script& script, const PlanOptions& options = {}) {
        return schedulersIn(planOfAttention(script, options)).find("attention") != std::string::npos;
    };
    const AttentionShape shape{.queries = 100, .keys = 100};
    EXPECT_TRUE(isFused(forwardScript(shape), {.target = {.arch = 80}}));
    EXPECT_FALSE(isFused(forwardScript(shape), {.target = {.arch = 75}}));
    EXPECT_FALSE(isFused(forwardScript({.type = DType::Float, .queries = 100, .keys = 100})));
    EXPECT_FALSE(isFused(forwardScript({.queries = 100, .keys = 100, .width = 264})));

    AttentionScript returnsWeights(shape);
    returnsWeights.spellOut([](ValueRef scores) { return scores; },
                            [&](ValueRef weights) { return returnsWeights.output(weights), weights; });
    EXPECT_FALSE(isFused(returnsWeights));
    AttentionScript squaresWeights(shape);
    squaresWeights.spellOut(
        [](ValueRef scores) { return scores; },
        [&](ValueRef weights) { return squaresWeights.op("mul", {weights, squaresWeights.op("neg", {weights})}); });
    EXPECT_FALSE(isFused(squaresWeights));
}

} // namespace
} // namespace fuselens
