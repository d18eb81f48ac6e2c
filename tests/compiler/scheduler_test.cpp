#include "engine/runtime/targets.h"
#include "engine/schedulers/choices.h"
#include "tests/compiler/check_all.h"
#include "tests/emulator/device_test.h"
#include "tests/support/row_fusions.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <set>

namespace fuselens {
namespace {

Graph transposeAdd(DType type, int64_t rows, int64_t columns, bool storesTransposed) {
    Graph graph;
    const NodeId a = graph.input(type, {2, rows, columns});
    const NodeId b = storesTransposed ? graph.input(type, {2, rows, columns})
                                      : graph.permute(graph.input(type, {2, columns, rows}), {0, 2, 1});
    graph.output(graph.elementwise(Op::Add, {a, b}));
    graph.outputs[0].order = storesTransposed ? Axes{0, 2, 1} : Axes{0, 1, 2};
    return graph;
}

/// More loads than a thread can make at once.
Graph transposedSum(int64_t rows, int64_t columns) {
    Graph graph;
    NodeId total = graph.input(DType::Float, {rows, columns});
    for (int i = 0; i < 3; ++i)
        total = graph.elementwise(Op::Add, {total, graph.input(DType::Float, {rows, columns})});
    graph.output(graph.cast(total, DType::Half));
    graph.outputs[0].order = {1, 0};
    return graph;
}

Graph broadcastAdd(int64_t repeats, int64_t length) {
    Graph graph;
    const Shape shape{2, repeats, length};
    const NodeId repeated = graph.broadcast(graph.input(DType::Float, {2, length}), shape, {0, 2});
    graph.output(graph.elementwise(Op::Add, {graph.input(DType::Float, shape), repeated}));
    return graph;
}

Graph normalised(const Shape& shape, const Axes& axes, bool softmax) {
    Graph graph;
    const NodeId x = graph.cast(graph.input(DType::Half, shape), DType::Float);
    graph.output(softmax ? softmaxOf(graph, x, axes) : standardised(graph, x, axes));
    return graph;
}

/// A norm over the channels of an NCHW tensor, with a factor for each sample, pixel and channel. Each pixel's largest
/// result, which takes a further pass, is stored too.
Graph channelNorm(DType type, int64_t batch, int64_t channels, int64_t pixels) {
    Graph graph;
    const Shape shape{batch, channels, pixels};
    const auto scaled = [&](NodeId x, const Shape& sizes, const Axes& axes) {
        return graph.elementwise(Op::Mul, {x, graph.broadcast(graph.input(DType::Float, sizes), shape, axes)});
    };
    const NodeId x = scaled(graph.cast(graph.input(type, shape), DType::Float), {batch, pixels}, {0, 2});
    const NodeId y = scaled(scaled(standardised(graph, x, {1}), {channels}, {1}), {batch}, {0});
    graph.output(graph.cast(y, type));
    graph.output(graph.reduce(Reduction::Max, y, {1}));
    return graph;
}

Graph storedByColumns(Graph graph) {
    graph.outputs[0].order = {1, 0};
    return graph;
}

Graph crossedDot(int64_t rows, int64_t columns) {
    Graph graph;
    const NodeId a = graph.input(DType::Float, {rows, columns});
    const NodeId b = graph.permute(graph.input(DType::Float, {columns, rows}), {1, 0});
    graph.output(graph.reduce(Reduction::Sum, graph.elementwise(Op::Mul, {a, b}), {1}));
    return graph;
}

/// A channels-first and a channels-last tensor are multiplied, and summed over all pixels of the batch. With
/// `alsoPixels` the product is first scaled by each pixel's sum, and is also stored channels-first.
Graph mixedChannelSums(int64_t batch, int64_t pixels, int64_t channels, bool alsoPixels) {
    Graph graph;
    const Shape shape{batch, pixels, channels};
    const NodeId last = graph.input(DType::Float, shape);
    const NodeId first = graph.permute(graph.input(DType::Half, {batch, channels, pixels}), {0, 2, 1});
    NodeId product = graph.elementwise(Op::Mul, {last, graph.cast(first, DType::Float)});
    if (alsoPixels) {
        const NodeId sums = graph.broadcast(graph.reduce(Reduction::Sum, product, {2}), shape, {0, 1});
        product = graph.elementwise(Op::Mul, {product, sums});
        graph.output(graph.cast(product, DType::Half));
        graph.outputs[0].order = {0, 2, 1};
    }
    graph.output(graph.reduce(Reduction::Sum, product, {0, 1}));
    return graph;
}

/// A running maximum that wrongly started at 0 would never be raised here.
Graph negativeColumnSoftmax(int64_t rows, int64_t columns) {
    Graph graph;
    const NodeId positive = graph.elementwise(Op::Exp, {graph.input(DType::Float, {rows, columns})});
    graph.output(softmaxOf(graph, graph.elementwise(Op::Neg, {positive}), {0}));
    return graph;
}

Graph softmaxDropout(int64_t rows, int64_t columns) {
    Graph graph;
    const NodeId x = graph.cast(graph.input(DType::Half, {rows, columns}), DType::Float);
    const NodeId weights = softmaxOf(graph, x, {1});
    const NodeId noise = graph.random({rows, columns});
    graph.output(graph.elementwise(Op::Mul, {weights, noise}));
    graph.output(graph.elementwise(Op::Lt, {noise, x}));
    return graph;
}

Graph comparedPositions(int64_t batch, int64_t queries, int64_t keys) {
    Graph graph;
    const Shape shape{batch, queries, keys};
    const NodeId query = graph.broadcast(graph.input(DType::Int, {queries}), shape, {1});
    graph.output(
        graph.elementwise(Op::Lt, {graph.broadcast(graph.input(DType::Int, {batch, keys}), shape, {0, 2}), query}));
    return graph;
}

Graph scaledChannels(int64_t pixels, int64_t channels) {
    Graph graph;
    const NodeId scale = graph.broadcast(graph.input(DType::Float, {channels}), {pixels, channels}, {1});
    graph.output(graph.elementwise(Op::Mul, {graph.input(DType::Float, {pixels, channels}), scale}));
    return graph;
}

/// The rows of an image are padded by one at their start and by two at their end, with zeros or with a number.
Graph paddedImages(DType type, int64_t images, int64_t side, double fill) {
    Graph graph;
    const NodeId x = graph.input(type, {images, side, side});
    graph.output(graph.pad(x, graph.constant(type, fill), {0, 1, 1}, {0, 0, 2}));
    return graph;
}

/// The first `rotated` columns of each row have their halves swapped, as in a partial rotary embedding.
Graph swappedHalves(int64_t rows, int64_t columns, int64_t rotated) {
    Graph graph;
    const NodeId x = graph.input(DType::Half, {rows, columns});
    const auto piece = [&](int64_t start, int64_t end) { return graph.slice(x, {0, start}, {rows, end - start}); };
    graph.output(graph.cat({piece(rotated / 2, rotated), piece(0, rotated / 2), piece(rotated, columns)}, 1));
    return graph;
}

Graph columnSumsOf(Graph graph) {
    graph.output(graph.reduce(Reduction::Sum, graph.cast(graph.outputs[0].node, DType::Float), {0}));
    return graph;
}

Graph scaledOddRows(int64_t rows, int64_t columns) {
    Graph graph;
    const NodeId scale = graph.broadcast(graph.input(DType::Half, {rows}), {rows, columns}, {0});
    graph.output(graph.elementwise(Op::Mul, {graph.input(DType::Half, {rows, columns}), scale}));
    return graph;
}

/// One fusion for each way of scheduling. Sizes are for smallTarget(), and `scale` stretches them for a real GPU.
std::vector<Subject> everySchedule(const Target& target, int64_t scale) {
    std::vector<Subject> subjects;
    const auto add = [&](std::string name, Graph graph, const ScheduleFields& overrides = {}) {
        Plan plan = makePlan(graph, {.target = target, .overrides = {{0, overrides}}});
        subjects.push_back({std::move(name), std::move(graph), std::move(plan)});
    };
    const auto addRows = [&](std::string_view name, DType type, int64_t rows, int64_t columns) {
        add(fmt::format("{} of {} × {} {}", name, rows, columns, nameOf(type)), rowFusion(name, type, rows, columns));
    };
    for (const std::string_view name : rowFusionNames()) {
        addRows(name, DType::BFloat16, 259 * scale, 67);
        addRows(name, DType::Float, 21 * scale, 320);
    }
    addRows("softmax", DType::Half, 4500 * scale, 6);
    addRows("layer_norm_backward", DType::Half, 1500 * scale, 6);
    addRows("rms_norm_backward", DType::Half, 259 * scale, 601);
    addRows("softmax", DType::Half, 5, 2400 * scale);
    addRows("softmax", DType::Float, 3, 9001 * scale);
    addRows("layer_norm", DType::Half, 2, 9000 * scale);
    addRows("layer_norm", DType::Half, 9, 2051);
    addRows("layer_norm", DType::BFloat16, 150 * scale, 808);
    addRows("row_sum", DType::Half, 17 * scale, 18'001);
    addRows("rms_norm_backward", DType::Float, 19 * scale, 2048 * scale);
    addRows("row_sum", DType::Half, 1, 70'001 * scale);
    addRows("row_sum", DType::Float, 2, 40'000 * scale);
    addRows("column_sum", DType::Float, 3, 5000 * scale);
    addRows("column_sum", DType::Half, 9000 * scale, 3);
    add("an odd row that is reduced as it arrives", rowFusion("softmax", DType::Half, 5 * scale, 1301),
        {{"shared_rows", 1}, {"threads_per_row", 32}});
    add("two rows that are reduced as they arrive", rowFusion("softmax_backward", DType::Float, 5 * scale, 520),
        {{"shared_rows", 1}, {"threads_per_row", 32}});
    add("a row of too many vectors to await in turn", rowFusion("softmax", DType::Half, 5 * scale, 1408),
        {{"shared_rows", 1}, {"threads_per_row", 32}, {"vector_width", 2}});
    add("large broadcast", broadcastAdd(3, 4096 * scale * scale));
    add("transposed load", transposeAdd(DType::Half, 72 * scale, 136, false));
    add("transposed store", transposeAdd(DType::Float, 101 * scale, 3, true));
    add("transposed store in rounds", transposedSum(72 * scale, 136));
    add("odd transpose", transposeAdd(DType::Half, 99 * scale, 131, true));
    add("joined runs, loaded", transposeAdd(DType::Half, 49, 200 * scale, false));
    add("joined runs, stored", transposeAdd(DType::Float, 3, 1001 * scale, true));
    add("joined runs of the larger layout", transposeAdd(DType::Half, 136 * scale, 37, false));
    add("crossed layouts in a sum", crossedDot(130 * scale, 203));
    add("a norm stored the other way", storedByColumns(normalised({130 * scale, 72}, {1}, false)));
    add("softmax over an outer axis", normalised({3 * scale, 40, 70}, {1}, true));
    add("vectors of rows, within a warp", channelNorm(DType::Half, 3 * scale, 19, 72),
        {{"rows_per_block", 8}, {"threads_per_row", 4}});
    add("vectors of rows, each to one thread", channelNorm(DType::Float, 3 * scale, 5, 100));
    add("vectors of rows in a block", channelNorm(DType::BFloat16, 5 * scale, 30, 200));
    add("vectors of rows in a cluster", channelNorm(DType::BFloat16, 2, 203 * scale, 88));
    add("a softmax over a long middle axis", normalised({3, 610 * scale, 24}, {1}, true));
    add("odd runs of rows in a cluster", normalised({3, 90 * scale, 35}, {1}, true), {{"staged", 0}});
    add("softmax down negative columns", negativeColumnSoftmax(7000 * scale, 16),
        {{"vector_width", 2}, {"vectors_per_thread", 2}});
    add("batch norm, channels first", normalised({3, 5 * scale, 56}, {0, 2}, false));
    add("batch norm, channels last", normalised({7000 * scale, 16}, {0}, false));
    add("group norm, channels last", normalised({3 * scale, 700, 4 * scale, 10}, {1, 3}, false));
    add("long crossed rows in a sum", crossedDot(24, 1500 * scale));
    add("channel sums of mixed layouts", mixedChannelSums(5 * scale, 200, 40, false));
    add("channel sums of mixed layouts, odd pixels", mixedChannelSums(9 * scale, 49, 136, false), {{"staged", 1}});
    add("channel sums of mixed layouts, through L1", mixedChannelSums(9 * scale, 49, 24, false));
    add("pixel and channel sums of mixed layouts", mixedChannelSums(7 * scale, 196, 24, true));
    add("staged softmax over an outer axis, in a loop", normalised({7 * scale, 40, 72}, {1}, true),
        {{"staged", 1}, {"turns", 3}});
    add("flat runs of a norm", rowFusion("layer_norm", DType::Half, 203 * scale, 49), {{"staged", 1}});
    add("flat runs of a sum", rowFusion("row_sum", DType::Float, 301 * scale, 21), {{"staged", 1}, {"turns", 2}});
    add("flat runs of a gradient", rowFusion("layer_norm_backward", DType::Half, 1203 * scale, 19), {{"staged", 1}});
    add("two threads for a short odd row", rowFusion("softmax", DType::BFloat16, 301 * scale, 49), {{"staged", 1}});
    add("flat runs with dropout", softmaxDropout(77 * scale, 37), {{"staged", 1}});
    add("a mask from wide operands", comparedPositions(3 * scale, 24, 200), {{"turns", 4}});
    add("a norm's weights in registers", scaledChannels(3000 * scale, 24), {{"turns", 4}});
    add("a pad that cuts vectors", paddedImages(DType::Half, 8 * scale, 14, 0));
    add("a pad with a number, and a ragged end", paddedImages(DType::Float, 3 * scale, 10, 2), {{"vector_width", 8}});
    add("a cat that cuts vectors into pairs", swappedHalves(37 * scale, 80, 20), {{"vector_width", 8}});
    add("column sums of such a cat", columnSumsOf(swappedHalves(900 * scale, 80, 20)), {{"vector_width", 8}});
    add("column sums of a pad", columnSumsOf(paddedImages(DType::Float, 300 * scale, 11, 0)),
        {{"vector_width", 4}, {"threads", 64}, {"shared_rows", 2}});
    add("a factor for each odd row", scaledOddRows(31 * scale, 49));
    add("narrow layers", linearChain(DType::Float, 37, {16, 16, 5, 64, 2}));
    add("narrow layers in Half", linearChain(DType::Half, 5, {3, 8, 1, 7}));
    return subjects;
}

class Schedulers : public DeviceTest {};

TEST_P(Schedulers, GiveRightResults) {
    expectAllRight(everySchedule(device().target(), GetParam() == Backend::Gpu ? 15 : 1), device());
}

/// How often the text occurs in the Plan's last kernel, after its helpers.
int countInLastKernel(const Plan& plan, std::string_view text) {
    const std::string& source = plan.segments.back().kernels.at(0).source;
    int count = 0;
    for (size_t at = source.find("extern \"C\""); (at = source.find(text, at)) != std::string::npos; ++at)
        ++count;
    return count;
}

TEST_P(Schedulers, ARollEvaluatesItsSourceOnceUnlessItSplitsVectors) {
    const auto make = [&](int64_t channels, int64_t before, int64_t overlap) {
        Graph graph;
        NodeId x = graph.elementwise(Op::Floor, {graph.input(DType::Float, {14, 10, channels})});
        x = graph.cat({graph.slice(x, {3, 0, 0}, {11, 10, channels}), graph.slice(x, {0, 0, 0}, {3, 10, channels})}, 0);
        x = graph.cat(
            {graph.slice(x, {0, 7, 0}, {14, 3, channels}), graph.slice(x, {0, overlap, 0}, {14, 7, channels})}, 1);
        x = graph.pad(x, graph.constant(DType::Float, 2.0), {before, before, 0}, {0, before, 0});
        graph.output(x);
        Plan plan = makePlan(graph, {.target = device().target()});
        return Subject{fmt::format("{} channels, pad {}, overlap {}", channels, before, overlap), graph,
                       std::move(plan)};
    };
    const std::vector<Subject> subjects = {make(16, 0, 0), make(16, 5, 0), make(16, 0, 1), make(3, 0, 0)};
    EXPECT_EQ(countInLastKernel(subjects[0].plan, "floorf("), 1);
    EXPECT_EQ(countInLastKernel(subjects[1].plan, "floorf("), 1);
    EXPECT_EQ(countInLastKernel(subjects[2].plan, "floorf("), 2);
    EXPECT_EQ(countInLastKernel(subjects[3].plan, "floorf("), 4);
    expectAllRight(subjects, device());
}

TEST_P(Schedulers, ANormWhoseQuartersAreInterleavedIsComputedOnce) {
    const auto make = [&](int64_t rows) {
        constexpr int64_t quarter = 96;
        Graph graph;
        const auto input = [&] { return graph.cast(graph.input(DType::Half, {rows, 4 * quarter}), DType::Float); };
        const NodeId x = input();
        const NodeId scaled =
            graph.elementwise(Op::Mul, {standardised(graph, graph.elementwise(Op::Add, {x, input()}), {1}), x});
        const NodeId y = graph.cast(graph.elementwise(Op::Abs, {scaled}), DType::Half);
        std::vector<NodeId> pieces;
        for (const int64_t piece : {0, 2, 1, 3})
            pieces.push_back(graph.slice(y, {0, piece * quarter}, {rows, quarter}));
        const NodeId joined = graph.cat(pieces, 0);
        graph.output(joined);
        graph.output(graph.reduce(Reduction::Sum, graph.cast(joined, DType::Float), {0}));
        Plan plan = makePlan(graph, {.target = device().target()});
        return Subject{"quarters", graph, std::move(plan)};
    };
    const Subject subject = make(40);
    for (const Plan& plan : {subject.plan, make(50'000).plan}) {
        ASSERT_EQ(plan.cuts.size(), 1);
        EXPECT_NE(plan.cuts[0].reason.find("computed once and stored"), std::string::npos) << plan.cuts[0].reason;
    }
    expectAllRight({subject}, device());
}

TEST_P(Schedulers, VectorsOfRowsThatDoNotFitAreReadInSteps) {
    Graph graph;
    const NodeId x = graph.cast(graph.input(DType::Half, {2, 801, 8}), DType::Float);
    graph.output(standardised(graph, x, {1}));
    const Plan plan = makePlan(graph, {.target = smallTarget()});
    EXPECT_THAT(plan.segments.at(0).why, testing::ContainsRegex("lanes and threads.*read once for each stage"));
    expectAllRight({{"a long norm", graph, plan}}, device());
}

/// Scales a norm by weights, and adds it to a residual in place. With `hasThirdPass`, a pass between those two also
/// loads the weights, and a further tensor.
Graph normWithResidual(DType type, const Shape& shape, int axis, bool hasThirdPass = false) {
    Graph graph;
    const auto input = [&](const Shape& sizes) { return graph.cast(graph.input(type, sizes), DType::Float); };
    const NodeId residual = input(shape);
    const NodeId normal = standardised(graph, input(shape), {axis});
    NodeId scaled = graph.elementwise(Op::Mul, {normal, graph.broadcast(input({shape[1]}), shape, {1})});
    if (hasThirdPass) {
        const NodeId peak = graph.reduce(Reduction::Max, graph.elementwise(Op::Add, {scaled, input(shape)}), {axis});
        scaled = graph.elementwise(Op::Sub, {scaled, graph.broadcast(peak, shape, {1 - axis})});
    }
    graph.outputs.push_back(
        {.node = graph.cast(graph.elementwise(Op::Add, {scaled, residual}), type), .overwrites = 0});
    return graph;
}

TEST_P(Schedulers, ALaterPassOverARowInSharedMemoryLoadsInBatches) {
    const Target target = device().target();
    std::vector<Subject> subjects;
    const auto add = [&](std::string name, Graph graph, int rowThreads, bool loadsAhead) {
        const ScheduleFields overrides = {{"shared_rows", 1}, {"threads_per_row", rowThreads}};
        Plan plan = makePlan(graph, {.target = target, .overrides = {{0, overrides}}});
        EXPECT_GT(countInLastKernel(plan, "for (int batch"), 0) << name;
        EXPECT_EQ(countInLastKernel(plan, "(batch + 1)") > 0, loadsAhead) << name;
        subjects.push_back({std::move(name), std::move(graph), std::move(plan)});
    };
    const int64_t manyRows = 17 * target.multiprocessors;
    add("whole batches", normWithResidual(DType::Float, {manyRows, 1024}, 1), 32, false);
    add("a short last batch", normWithResidual(DType::Half, {manyRows, 1200}, 1), 32, false);
    add("a single batch", normWithResidual(DType::Half, {3, 768}, 1), 32, false);
    add("batches that are loaded ahead", normWithResidual(DType::Half, {3, 1792}, 1), 32, true);
    add("an odd row, whose weights are batched too", normWithResidual(DType::Float, {5, 1301}, 1), 32, true);
    add("an odd row with 16-bit weights", normWithResidual(DType::Half, {5, 2301}, 1), 32, true);
    add("batches in two passes", normWithResidual(DType::Float, {3, 1101}, 1, true), 32, true);
    add("vectors of rows", normWithResidual(DType::Half, {150, 40}, 0), 8, true);
    EXPECT_EQ(countInLastKernel(subjects[6].plan, "for (int batch"), 2);
    expectAllRight(subjects, device());
}

TEST_P(Schedulers, ANormsGradientSpreadsFewRowsOverTheSmsUnlessOneBlockTakesThemAll) {
    const Target target = device().target();
    const auto make = [&](int64_t rows) {
        Graph graph = rowFusion("layer_norm_backward", DType::Half, rows, 256);
        Plan plan = makePlan(graph, {.target = target});
        return Subject{fmt::format("{} rows", rows), std::move(graph), std::move(plan)};
    };
    const std::vector<Subject> subjects = {make(4), make(10 * target.multiprocessors)};
    EXPECT_EQ(subjects[0].plan.segments.at(0).kernels.size(), 1);
    EXPECT_EQ(subjects[1].plan.segments.at(0).kernels.at(0).grid[0], target.multiprocessors);
    expectAllRight(subjects, device());
}

FUSELENS_ON_EVERY_DEVICE(Schedulers);

// These sizes are quick even under compute-sanitizer's racecheck.
TEST(SmallSchedules, GiveRightResultsOnARealGpu) {
    const std::shared_ptr<Device> gpu = makeDevice(Backend::Gpu);
    if (!gpu)
        GTEST_SKIP() << "there is no GPU";
    expectAllRight(everySchedule(smallTarget(), 1), *gpu);
}

// The assembler of CUDA 13.0 once miscounted this kernel's terms; see lanesWithin in resources/device/edges.cuh.
TEST(LongOddRows, AreNormalisedRightlyOnARealGpu) {
    const std::shared_ptr<Device> gpu = makeDevice(Backend::Gpu);
    if (!gpu)
        GTEST_SKIP() << "there is no GPU";
    const Graph graph = rowFusion("layer_norm", DType::Float, 261, 50'257);
    expectAllRight({{"layer norm", graph, makePlan(graph, {.target = gpu->target()})}}, *gpu);
}

TEST(SchedulerCoverage, TheFusionsAboveReachEverySchedule) {
    for (const auto& [target, scale] : {std::pair{smallTarget(), 1}, {Target{}, 15}}) {
        std::set<std::string> schedulers;
        std::string bodies;
        for (const Subject& subject : everySchedule(target, scale))
            for (const SegmentReport& segment : subject.plan.segments) {
                schedulers.insert(segment.scheduler);
                for (const KernelReport& kernel : segment.kernels)
                    bodies += kernel.source.substr(kernel.source.find("extern \"C\""));
            }
        EXPECT_EQ(schedulers, (std::set<std::string>{"pointwise", "transpose", "inner reduction", "full reduction",
                                                     "outer reduction", "inner persistent", "outer persistent",
                                                     "inner-outer persistent", "row product"}));
        for (const char* feature : {"postToCluster",
                                    "perRow",
                                    "combineRows",
                                    "postLayersToCluster",
                                    "narrowPack",
                                    "waitForGroup",
                                    "arrivesLast",
                                    "finish_columns",
                                    "prefetch(",
                                    "phase",
                                    "waitForCopies<0>",
                                    "keepPacked",
                                    "loadUnaligned",
                                    "started",
                                    "(round * ",
                                    "(firstColumn * 49 + start) / 8",
                                    "(firstColumn * 3 + start)",
                                    "(firstColumn * 37 + start)",
                                    "transposed through tiles",
                                    "one flat run, which",
                                    "fetch(rowBlock",
                                    "resultTile",
                                    "the same for every row",
                                    "loadRuns<8, 1>",
                                    "loadRuns<8, 2>",
                                    "joinRuns",
                                    "broadcastRuns",
                                    "copyRunsAsync",
                                    "decltype(v"})
            EXPECT_NE(bodies.find(feature), std::string::npos) << feature << " at scale " << scale;
    }
}

TEST(Knobs, EachOfEachSchedulerCanBeSetToACandidateAndReadBack) {
    const Target target = smallTarget();
    std::set<std::string> declared;
    std::set<std::string> taken;
    for (const Subject& subject : everySchedule(target, 1)) {
        const SegmentReport natural = makePlan(subject.graph, {.target = target}).segments.at(0);
        for (const Knob& knob : natural.knobs)
            declared.insert(natural.scheduler + ": " + knob.name);
        for (const ScheduleFields& candidate : candidatesOf(natural)) {
            const auto& [field, value] = *candidate.begin();
            if (taken.contains(natural.scheduler + ": " + field))
                continue;
            const Plan plan = makePlan(subject.graph, {.target = target, .overrides = {{0, candidate}}});
            const SegmentReport& changed = plan.segments[0];
            if (!refusalOf(changed, field, value, target).empty())
                continue;
            taken.insert(natural.scheduler + ": " + field);
            EXPECT_EQ(changed.schedule.contains(field) ? changed.schedule.at(field) : "0", std::to_string(value));
            EXPECT_NE(changed.schedule, natural.schedule) << subject.name << ", " << field;
        }
    }
    for (const std::string& knob : declared)
        EXPECT_TRUE(taken.contains(knob)) << knob;
    EXPECT_GE(declared.size(), 50);
}

TEST(MixedLayouts, LongRowsAreReducedAsColumnsAndNeverHeldUncoalesced) {
    const auto fieldsOf = [](const Graph& graph) {
        std::string text;
        for (const SegmentReport& segment : makePlan(graph, {}).segments)
            text += segment.scheduler + (segment.schedule.contains("staged") ? ", staged; " : "; ");
        return text;
    };
    EXPECT_EQ(fieldsOf(crossedDot(4096, 8192)), "outer reduction, staged; ");
    EXPECT_EQ(fieldsOf(mixedChannelSums(64, 196, 384, true)), "inner-outer persistent, staged; ");
    EXPECT_EQ(fieldsOf(storedByColumns(normalised({128, 100'352}, {1}, false))), "inner reduction; transpose; ");
    EXPECT_EQ(fieldsOf(rowFusion("softmax", DType::Half, 100'000, 13)), "inner persistent, staged; ");
}

TEST(Transposes, AnOddAxisIsTakenWholeOnlyWhereItFits) {
    const auto tileOf = [](DType type, int64_t odd, const std::map<std::string, int64_t>& overrides) {
        const Plan plan = makePlan(transposeAdd(type, odd, 32'768, false), {.overrides = {{0, overrides}}});
        const auto& fields = plan.segments.at(0).schedule;
        return fields.at("tile_rows") + " x " + fields.at("tile_columns") + " by " + fields.at("threads");
    };
    EXPECT_EQ(tileOf(DType::Half, 197, {}), "197 x 64 by 512");
    EXPECT_EQ(tileOf(DType::Double, 197, {}), "80 x 128 by 1024");
    EXPECT_EQ(tileOf(DType::Half, 3, {{"threads", 1024}}), "3 x 4096 by 1024");
}

TEST(SchedulerCoverage, SourceCompilesForTheOldestAndNewestGpus) {
    KernelCompiler compiler;
    for (const char* arch : {"sm_75", "sm_120"}) {
        const Target target = targetNamed(arch);
        for (const auto& [name, columns] :
             {std::pair{"softmax", 131'073}, {"layer_norm_backward", 4096}, {"column_sum", 197}}) {
            const Plan plan =
                compilePlan(rowFusion(name, DType::BFloat16, 4096, columns), {.target = target}, compiler);
            for (const KernelReport* kernel : kernelsOf(plan)) {
                EXPECT_GT(kernel->blocksPerSm.value(), 0) << name << " on " << arch;
                EXPECT_LE(kernel->cluster, target.largestCluster);
            }
        }
    }
}

} // namespace
} // namespace fuselens
