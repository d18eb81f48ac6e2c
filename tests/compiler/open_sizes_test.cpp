// FUSELENS_FUZZ_FIRST and FUSELENS_FUZZ_GRAPHS choose other seeds, and more of them.
#include "engine/compiler/open_plan.h"
#include "engine/runtime/executor.h"
#include "tests/compiler/check_all.h"
#include "tests/emulator/device_test.h"
#include "tests/support/fuzz_setting.h"
#include "tests/support/random_graph.h"
#include "tests/support/row_fusions.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <random>

namespace fuselens {
namespace {

using Sizes = std::vector<int64_t>;
using OpenGraphMaker = std::function<Graph(const std::vector<Size>& sizes)>;

/// A Plan for a Graph whose sizes are open, with these hints.
class OpenCase {
public:
    OpenCase(const OpenGraphMaker& make, const Sizes& hints, PlanOptions options = {}) {
        Symbols& symbols = *(options.symbols = std::make_shared<Symbols>());
        for (const int64_t hint : hints)
            symbols.add(fmt::format("n{}", symbols.count()), hint);
        const auto build = [&] {
            std::vector<Size> sizes(hints.size());
            for (int symbol = 0; symbol < symbols.count(); ++symbol)
                sizes[symbol] = symbols.current(symbol);
            return m_graph = make(sizes);
        };
        plan = makeOpenPlan(build, options);
    }

    SizeValues valuesOf(const Sizes& sizes) const {
        SizeValues values;
        plan.open->symbols->evaluate(sizes, values);
        return values;
    }
    bool serves(const Sizes& sizes) const { return plan.open->firstBroken(valuesOf(sizes)) == nullptr; }
    Subject at(const std::string& name, const Sizes& sizes) const {
        const SizeValues values = valuesOf(sizes);
        return {fmt::format("{} at {}", name, sizes), withValues(m_graph, std::cref(values)), withValues(plan, values)};
    }
    std::vector<std::string> conditions() const {
        std::vector<std::string> texts;
        texts.reserve(plan.conditions.size());
        for (const ConditionReport& condition : plan.conditions)
            texts.push_back(condition.text);
        return texts;
    }

    Plan plan;

private:
    Graph m_graph;
};

OpenGraphMaker openRowFusion(std::string_view name, DType type) {
    return [=](const std::vector<Size>& sizes) { return rowFusion(name, type, sizes[0], sizes[1]); };
}

class OpenSizesOnDevice : public DeviceTest {};

TEST_P(OpenSizesOnDevice, OneRowKernelServesItsWholeBucket) {
    const std::vector<std::pair<DType, std::vector<Sizes>>> buckets = {
        {DType::BFloat16, {{37, 131}, {2, 122}, {301, 249}}}, {DType::Float, {{40, 320}, {3, 264}, {299, 320}}}};
    std::vector<Subject> subjects;
    for (const std::string_view name : rowFusionNames()) {
        for (auto [type, calls] : buckets) {
            // A kernel that is planned to sum a few rows serves any length, but not many rows.
            if (name == "column_sum")
                std::ranges::reverse(calls);
            const OpenCase open(openRowFusion(name, type), calls[0], {.target = device().target()});
            for (const Sizes& sizes : calls) {
                ASSERT_TRUE(open.serves(sizes)) << fmt::format("{} at {}: {}", name, sizes, open.conditions());
                subjects.push_back(open.at(std::string(name), sizes));
            }
        }
    }
    expectAllRight(subjects, device());
}

TEST_P(OpenSizesOnDevice, ShortOddRowsMoveAsOneFlatRun) {
    const auto make = [](const std::vector<Size>& sizes) {
        Graph graph;
        const NodeId x = graph.cast(graph.input(DType::Half, {sizes[0], sizes[1]}), DType::Float);
        const NodeId weights = softmaxOf(graph, x, {1});
        graph.output(weights);
        graph.output(graph.cast(graph.elementwise(Op::Mul, {weights, graph.random(graph[x].shape)}), DType::Half));
        return graph;
    };
    EXPECT_THAT(OpenCase(make, {100'000, 197}).plan.segments[0].why, testing::HasSubstr("one flat run"));
    std::vector<Subject> subjects;
    for (const auto& [shortest, longest] : {std::pair{10, 25}, {26, 57}}) {
        const OpenCase open(make, {50, longest - 2}, {.target = device().target()});
        EXPECT_THAT(open.plan.segments[0].why, testing::HasSubstr("one flat run"));
        for (const Sizes& sizes : {Sizes{131, shortest}, {2, shortest + 1}, {67, longest}}) {
            ASSERT_TRUE(open.serves(sizes)) << fmt::format("{}: {}", sizes, open.conditions());
            subjects.push_back(open.at("softmax", sizes));
        }
    }
    // For so many rows, these kernels loop over them.
    for (const std::string_view name : {"layer_norm", "layer_norm_backward"}) {
        const OpenCase open(openRowFusion(name, DType::Half), {100'000, 49}, {.target = device().target()});
        EXPECT_THAT(open.plan.segments[0].why, testing::HasSubstr("one flat run"));
        for (const Sizes& sizes : {Sizes{701, 26}, {45, 57}}) {
            ASSERT_TRUE(open.serves(sizes)) << fmt::format("{}: {}", sizes, open.conditions());
            subjects.push_back(open.at(std::string(name), sizes));
        }
    }
    expectAllRight(subjects, device());
}

TEST_P(OpenSizesOnDevice, AMiddleAxisIsNormalisedInVectorsOfRows) {
    const auto make = [](const std::vector<Size>& sizes) {
        Graph graph;
        const NodeId x = graph.cast(graph.input(DType::Half, {sizes[0], sizes[1], sizes[2]}), DType::Float);
        graph.output(softmaxOf(graph, standardised(graph, x, {1}), {1}));
        return graph;
    };
    const OpenCase open(make, {3, 100, 40}, {.target = device().target()});
    EXPECT_THAT(open.plan.segments[0].why, testing::HasSubstr("lanes and threads"));
    std::vector<Subject> subjects;
    for (const Sizes& sizes : {Sizes{3, 100, 40}, {2, 61, 72}, {5, 121, 16}}) {
        ASSERT_TRUE(open.serves(sizes)) << fmt::format("{}: {}", sizes, open.conditions());
        subjects.push_back(open.at("norm", sizes));
    }
    expectAllRight(subjects, device());
}

TEST_P(OpenSizesOnDevice, AStagedResultTakesOverATileThatHasBeenRead) {
    const auto make = [](const std::vector<Size>& sizes) {
        Graph graph;
        const NodeId x = graph.cast(graph.input(DType::Half, {sizes[0], sizes[1]}), DType::Float);
        const NodeId weights = softmaxOf(graph, x, {1});
        const NodeId isKept =
            graph.elementwise(Op::Lt, {graph.random(graph[x].shape), graph.constant(DType::Float, 0.5)});
        graph.output(isKept);
        graph.output(graph.elementwise(Op::Mul, {weights, graph.cast(isKept, DType::Float)}));
        return graph;
    };
    const OpenCase open(make, {50, 55}, {.target = device().target()});
    EXPECT_THAT(open.plan.segments[0].kernels[0].source, testing::HasSubstr("resultTile1 = tile"));
    expectAllRight({open.at("dropout", {131, 26}), open.at("dropout", {67, 57})}, device());
}

TEST_P(OpenSizesOnDevice, ARollWrapsAroundAnOpenAxis) {
    const auto make = [](const std::vector<Size>& sizes) {
        Graph graph;
        const NodeId x = graph.input(DType::Float, {sizes[0], sizes[1], 8});
        const NodeId end = graph.slice(x, {0, 3, 0}, {sizes[0], sizes[1] - 3, 8});
        graph.output(graph.cat({end, graph.slice(x, {0, 0, 0}, {sizes[0], 3, 8})}, 1));
        return graph;
    };
    const OpenCase open(make, {5, 14}, {.target = device().target()});
    ASSERT_TRUE(open.serves({3, 23})) << fmt::format("{}", open.conditions());
    expectAllRight({open.at("roll", {5, 14}), open.at("roll", {3, 23})}, device());
}

TEST_P(OpenSizesOnDevice, AnExecutorFollowsTheSizesThroughIntermediatesAndProducts) {
    // The Gram matrix of a matrix of ones has the number of rows everywhere, and so its row sums are rows × columns.
    const auto make = [](const std::vector<Size>& sizes) {
        Graph graph;
        const NodeId x = graph.elementwise(Op::Abs, {graph.input(DType::Float, {sizes[0], sizes[1]})});
        graph.output(graph.reduce(Reduction::Sum, graph.matmul(graph.permute(x, {1, 0}), x), {1}));
        return graph;
    };
    const OpenCase open(make, {9, 70}, {.target = device().target()});
    Executor executor(device(), open.plan);
    for (const Sizes& sizes : {Sizes{9, 70}, {200, 99}, {3, 61}}) {
        ASSERT_TRUE(open.serves(sizes)) << fmt::format("{}", open.conditions());
        const std::vector<float> ones(sizes[0] * sizes[1], -1);
        const DeviceMemory input(device(), std::span(ones).size_bytes());
        device().upload(input.address(), ones.data(), input.bytes());
        executor.setSizes(open.valuesOf(sizes));
        executor.run(std::array{CallArgument{input.address()}});
        std::vector<float> sums(sizes[1]);
        device().download(sums.data(), executor.addressOf(open.plan.outputs[0]), std::span(sums).size_bytes());
        EXPECT_THAT(sums, testing::Each(static_cast<float>(sizes[0] * sizes[1])));
    }
}

TEST_P(OpenSizesOnDevice, ASumOverASmallBatchServesEveryLength) {
    const auto make = [](const std::vector<Size>& sizes) {
        Graph graph;
        graph.output(graph.reduce(Reduction::Sum, graph.input(DType::Float, {sizes[0], sizes[1], 32}), {0}));
        return graph;
    };
    const OpenCase open(make, {5, 43}, {.target = device().target()});
    EXPECT_TRUE(open.serves({64, 100'000}));
    EXPECT_FALSE(open.serves({65, 43}));
    expectAllRight({open.at("short", {64, 2}), open.at("long", {3, 301})}, device());
}

TEST_P(OpenSizesOnDevice, ProductsKeepTheirRowsOpenBesideBiasesResidualsAndEpilogues) {
    constexpr int width = 96;
    const auto make = [](const std::vector<Size>& sizes) {
        Graph graph;
        const auto widened = [&](NodeId x) { return graph.cast(x, DType::Float); };
        const auto linear = [&](NodeId x) {
            const NodeId weight = graph.input(DType::BFloat16, {width, width});
            return graph.matmul(x, weight, graph.input(DType::BFloat16, {width}));
        };
        const NodeId x = graph.input(DType::BFloat16, {sizes[0], sizes[1], width});
        const NodeId hidden = linear(graph.reshape(x, {sizes[0] * sizes[1], width}));
        const NodeId update = linear(graph.cast(graph.elementwise(Op::Tanh, {widened(hidden)}), DType::BFloat16));
        const NodeId sum = graph.elementwise(Op::Add, {widened(graph.reshape(update, graph[x].shape)), widened(x)});
        graph.output(graph.cast(sum, DType::BFloat16));
        return graph;
    };
    // For exact sizes as large as these, the first product would take its epilogue onto the tensor cores.
    const OpenCase open(make, {64, 1500}, {.target = device().target()});
    EXPECT_THAT(open.plan.segments.back().libraryCall, testing::HasSubstr("with bias, with a residual"));
    std::vector<Subject> subjects;
    for (const Sizes& sizes : {Sizes{3, 11}, {7, 2}}) {
        ASSERT_TRUE(open.serves(sizes)) << fmt::format("{}", open.conditions());
        subjects.push_back(open.at("two layers", sizes));
    }
    expectAllRight(subjects, device());
}

/// Walks one symbol, and those that equal it, away from the hints. Returns the last sizes that the Plan serves, and the
/// first beyond them that it does not, if those are within `limit`.
std::pair<Sizes, std::optional<Sizes>> walkToEdge(const OpenCase& open, const Sizes& from, size_t symbol, int step,
                                                  int64_t limit) {
    constexpr int longestGap = 8; // The sizes that a Plan serves may be only the multiples of a vector's width.
    Sizes served = from;
    std::optional<Sizes> refused;
    for (int64_t size = from[symbol] + step; std::abs(size - served[symbol]) <= longestGap; size += step) {
        if (size < smallestOpenSize || size > limit)
            break;
        Sizes sizes = from;
        std::ranges::replace(sizes, from[symbol], size);
        if (open.serves(sizes)) {
            served = sizes;
            refused.reset();
        } else if (!refused) {
            refused = sizes;
        }
    }
    return {served, refused};
}

TEST_P(OpenSizesOnDevice, FuzzedGraphsAreRightOnBothSidesOfTheirConditions) {
    const uint64_t first = fuzzSetting("FUSELENS_FUZZ_FIRST", 0);
    const uint64_t count = fuzzSetting("FUSELENS_FUZZ_GRAPHS", 30);
    int staysOpen = 0;
    std::vector<Subject> subjects;
    for (uint64_t seed = first; seed < first + count; ++seed) {
        SCOPED_TRACE(seed);
        const std::string name = "seed " + std::to_string(seed);
        const int64_t elements = GetParam() == Backend::Gpu && seed % 2 == 1 ? 500'000 : seed % 4 == 0 ? 8'000 : 1'000;
        const PlanOptions options{.target = device().target(), .cutEverywhere = seed % 16 == 15};
        Sizes hints;
        GraphVariety variety{.rareOps = seed % 5 == 2, .startsWithMiddleNorm = seed % 9 == 4};
        variety.openSize = [&](int64_t hint) { return hints.emplace_back(hint); };
        randomGraph(seed, elements, variety);
        const auto make = [&](const std::vector<Size>& sizes) {
            variety.openSize = [&, next = 0](int64_t) mutable { return sizes.at(next++); };
            return randomGraph(seed, elements, variety);
        };
        const OpenCase open(make, hints, options);
        ASSERT_TRUE(open.serves(hints));

        // Each symbol goes to both ends of its range in turn, and then all go to one end together.
        std::set<Sizes> served{hints};
        std::vector<Sizes> refused;
        for (const int step : {-1, 1}) {
            Sizes corner = hints;
            for (size_t symbol = 0; symbol < hints.size(); ++symbol) {
                const int64_t limit = 2 * hints[symbol] + 9;
                const auto [inside, outside] = walkToEdge(open, hints, symbol, step, limit);
                served.insert(inside);
                if (outside)
                    refused.push_back(*outside);
                corner = walkToEdge(open, corner, symbol, step, limit).first;
            }
            served.insert(corner);
        }
        staysOpen += served.size() > 1 ? 1 : 0;
        for (const Sizes& sizes : served)
            subjects.push_back(open.at(name, sizes));
        // Beyond a condition, the sizes get another Plan. That takes new kernels, so the emulator tries only some
        // seeds.
        for (const Sizes& sizes : refused) {
            if (seed % 4 == 1 || GetParam() == Backend::Gpu)
                subjects.push_back(OpenCase(make, sizes, options).at(name + ", planned again", sizes));
        }
    }
    EXPECT_GE(staysOpen, 3 * count / 4);
    expectAllRight(subjects, device());
}

FUSELENS_ON_EVERY_DEVICE(OpenSizesOnDevice);

TEST(OpenPlans, NeedFewKernelsForEverySoftmaxLength) {
    std::vector<int64_t> lengths(8191);
    std::iota(lengths.begin(), lengths.end(), smallestOpenSize);
    std::ranges::shuffle(lengths, std::mt19937_64(1));
    std::vector<OpenCase> plans;
    for (const int64_t length : lengths)
        if (std::ranges::none_of(plans, [&](const OpenCase& open) { return open.serves({512, length}); }))
            plans.emplace_back(openRowFusion("softmax", DType::BFloat16), Sizes{512, length});
    // A fusion's first call and the length 1 each take one more.
    EXPECT_LE(plans.size(), 22U);
}

TEST(OpenPlans, StopBeforeAnOffsetOutgrows32Bits) {
    const OpenCase narrow(openRowFusion("layer_norm", DType::Half), {8191, 1024});
    EXPECT_TRUE(narrow.serves({1 << 20, 1024}));
    EXPECT_FALSE(narrow.serves({(1 << 21) + 1, 1024}));
    const OpenCase wide(openRowFusion("layer_norm", DType::Half), {(1 << 21) + 1, 1024});
    EXPECT_EQ(wide.plan.segments[0].kernels[0].indexBits, 64);
}

TEST(OpenPlans, KeepNoEstimateForOtherSizesThanTheirHints) {
    const OpenCase open(openRowFusion("layer_norm", DType::Half), {100'000, 1024});
    EXPECT_TRUE(open.at("", {100'000, 1024}).plan.cost.estimatedUs);
    const Plan larger = open.at("", {400'000, 1024}).plan;
    EXPECT_FALSE(larger.cost.estimatedUs);
    EXPECT_NEAR(larger.floor.copyUs / open.plan.floor.copyUs, 4, 0.1);
}

TEST(OpenPlans, FixTheSizesOfAKernelThatKnowsNothingOfThem) {
    const auto make = [](const std::vector<Size>& sizes) {
        Graph graph;
        graph.output(graph.sort(graph.input(DType::Float, {sizes[0], 2000}), 1, false));
        graph.output(graph.elementwise(Op::Neg, {graph.input(DType::Float, {sizes[1], 64})}));
        return graph;
    };
    const OpenCase open(make, {5, 7});
    EXPECT_THAT(open.conditions(), testing::Contains("n0 == 5"));
    EXPECT_TRUE(open.serves({5, 100}));
}

TEST(OpenPlans, StoreTheScoresOfAttentionOnlyWhileTheyAreFew) {
    const auto make = [](const std::vector<Size>& sizes) {
        Graph graph;
        const auto heads = [&] { return graph.input(DType::Half, {16, sizes[0], 64}); };
        const NodeId query = heads();
        const NodeId scores = graph.cast(graph.matmul(query, graph.permute(heads(), {0, 2, 1})), DType::Float);
        const auto spread = [&](Reduction reduction, NodeId x) {
            return graph.broadcast(graph.reduce(reduction, x, {2}), graph[x].shape, {0, 1});
        };
        const NodeId shifted = graph.elementwise(Op::Sub, {scores, spread(Reduction::Max, scores)});
        const NodeId powers = graph.elementwise(Op::Exp, {shifted});
        const NodeId weights = graph.elementwise(Op::Div, {powers, spread(Reduction::Sum, powers)});
        const NodeId narrowed = graph.cast(weights, DType::Half);
        graph.output(graph.matmul(narrowed, heads()));
        return graph;
    };
    const OpenCase few(make, {300});
    EXPECT_EQ(few.plan.segments.size(), 3);
    EXPECT_TRUE(few.serves({301}));
    const OpenCase many(make, {5000});
    EXPECT_EQ(many.plan.segments[0].scheduler, "attention");
    EXPECT_THAT(many.conditions(), testing::ElementsAre("n0 == 5000"));
}

TEST(OpenPlans, NeedNoMoreMemoryForAnOutputThatIsExpandedAlongAnOpenAxis) {
    const auto make = [](const std::vector<Size>& sizes) {
        Graph graph;
        const NodeId y = graph.elementwise(Op::Neg, {graph.input({.sizes = {sizes[0], 8}, .strides = {0, 1}})});
        graph.outputs = {{.node = y, .expandedAxes = {0}}};
        return graph;
    };
    const Plan plan = OpenCase(make, {211}).at("", {1000}).plan;
    EXPECT_EQ(plan.outputs[0].sizes, (Shape{1000, 8}));
    EXPECT_EQ(plan.outputs[0].strides, (Shape{0, 1}));
    EXPECT_EQ(plan.buffers[plan.outputs[0].buffer].bytes, 32);
}

TEST(OpenPlans, DivideExactlyByAReciprocal) {
    std::mt19937_64 random(1);
    for (int i = 0; i < 20'000; ++i) {
        const uint64_t divisor = i < 300 ? i + 1 : 1 + random() % (uint64_t{1} << (1 + i % 31));
        const uint64_t bits = sizeBits(Parameter::Source::Reciprocal, static_cast<int64_t>(divisor));
        for (const uint64_t x : {uint64_t{INT32_MAX}, INT32_MAX / divisor * divisor, random() >> 33})
            for (const uint64_t dividend : {x, x - (x > 0 ? 1 : 0)})
                ASSERT_EQ(dividend * static_cast<uint32_t>(bits) >> (bits >> 32), dividend / divisor) << divisor;
    }
}

} // namespace
} // namespace fuselens
