// Values are small whole numbers, so that every order of summation gives exactly the result of a plain loop.
#include "engine/codegen/templates/template_kernels.h"

#include "engine/ir/print.h"
#include "engine/ir/rounding.h"
#include "engine/runtime/device_memory.h"
#include "engine/runtime/kernel_compiler.h"
#include "tests/emulator/device_test.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace fuselens {
namespace {

using Numbers = std::vector<double>;

struct Example {
    Graph graph;
    std::vector<Numbers> operands;
    Numbers expected;

    const Node& node() const { return graph[graph.size() - 1]; }
};

Numbers draw(const Shape& shape, int low, int high) {
    static std::mt19937 generator(7);
    Numbers numbers(elementCount(shape));
    for (double& number : numbers)
        number = low + static_cast<int>(generator() % (high - low + 1));
    return numbers;
}

/// Calls `visit` with the offsets of each line along the axis.
template <typename Visit>
void forEachLine(const Shape& shape, int axis, Visit visit) {
    const int64_t stride = denseStrides(shape)[axis];
    for (int64_t first = 0; first < elementCount(shape); ++first) {
        if (first / stride % shape[axis] != 0)
            continue;
        Shape offsets;
        for (int64_t i = 0; i < shape[axis]; ++i)
            offsets.push_back(first + i * stride);
        visit(offsets);
    }
}

Example scan(Reduction reduction, DType type, const Shape& shape, int axis) {
    Example example{.operands = {draw(shape, -3, 3)}};
    example.graph.scan(reduction, example.graph.input(type, shape), axis);
    Numbers& x = example.operands[0];
    if (reduction == Reduction::Prod)
        std::ranges::transform(x, x.begin(), [](double number) { return number < 0 ? -1 : 1; });
    if (reduction == Reduction::Max && isFloating(type))
        x[x.size() / 2] = NAN;
    example.expected = x;
    forEachLine(shape, axis, [&](const Shape& line) {
        double running = x[line[0]];
        for (const int64_t at : std::span(line).subspan(1)) {
            running = reduction == Reduction::Sum    ? running + x[at]
                      : reduction == Reduction::Prod ? running * x[at]
                      : std::isnan(x[at])            ? x[at]
                      : reduction == Reduction::Max  ? std::max(running, x[at])
                                                     : std::min(running, x[at]);
            example.expected[at] = realOf(convert(running, type));
        }
    });
    return example;
}

Example sort(DType type, const Shape& shape, int axis, bool descending) {
    Example example{.operands = {type == DType::Bool ? draw(shape, 0, 1) : draw(shape, -50, 50)}};
    example.graph.sort(example.graph.input(type, shape), axis, descending);
    Numbers& x = example.operands[0];
    const Numbers edges = {NAN, -0.0, INFINITY, -NAN, -INFINITY};
    for (size_t i = 0; isFloating(type) && i < x.size(); i += 7)
        x[i] = edges[i % edges.size()];
    const auto less = [](double a, double b) { return std::isnan(b) ? !std::isnan(a) : a < b; };
    example.expected = x;
    forEachLine(shape, axis, [&](const Shape& line) {
        Axes order = identityAxes(line.size());
        std::ranges::stable_sort(order, [&](int a, int b) {
            return descending ? less(x[line[b]], x[line[a]]) : less(x[line[a]], x[line[b]]);
        });
        for (size_t rank = 0; rank < line.size(); ++rank)
            example.expected[line[rank]] = order[rank];
    });
    return example;
}

/// A sort that ends after `kept` positions.
Example selection(DType type, const Shape& shape, int axis, bool descending, int64_t kept) {
    const Example whole = sort(type, shape, axis, descending);
    Example example{.operands = whole.operands};
    example.graph.input(type, shape);
    Node node = whole.node();
    node.shape[axis] = kept;
    example.graph.add(node);
    for (int64_t at = 0; at < elementCount(shape); ++at)
        if (at / denseStrides(shape)[axis] % shape[axis] < kept)
            example.expected.push_back(whole.expected[at]);
    return example;
}

/// Some positions are out of range. With `oneLine` they are a broadcast of one line.
Example scatter(DType type, const Shape& shape, const Shape& given, int axis, bool accumulate, bool oneLine = false) {
    const int size = static_cast<int>(shape[axis]);
    Example example{.operands = {draw(shape, -3, 3), draw(given, -2, size + 1), draw(given, -3, 3)}};
    Graph& graph = example.graph;
    const NodeId x = graph.input(type, shape);
    const NodeId positions = oneLine ? graph.broadcast(graph.input(DType::Int32, {given[axis]}), given, {axis})
                                     : graph.input(DType::Int, given);
    graph.scatter(x, positions, graph.input(type, given), axis, accumulate);

    Numbers& targets = example.operands[1];
    const Shape strides = denseStrides(given);
    example.expected = example.operands[0];
    for (int64_t at = 0; at < elementCount(given); ++at) {
        if (oneLine)
            targets[at] = targets[at / strides[axis] % given[axis] * strides[axis]];
        int64_t to = 0;
        for (int other = 0; other < std::ssize(shape); ++other)
            to = to * shape[other] +
                 (other == axis ? std::clamp<int64_t>(targets[at], 0, size - 1) : at / strides[other] % given[other]);
        example.expected[to] = example.operands[2][at] + (accumulate ? example.expected[to] : 0);
    }
    return example;
}

Layouts denseLayouts(const Graph& graph) {
    Layouts layouts;
    for (NodeId id = 0; id < graph.size(); ++id)
        layouts.push_back(storedLayout(id, graph[id].shape, denseStrides(graph[id].shape)));
    return layouts;
}

class Templates : public DeviceTest {
protected:
    /// Gives the number of launches of each example.
    std::vector<size_t> check(const std::vector<Example>& examples) {
        std::vector<TemplateKernels> emitted;
        emitted.reserve(examples.size());
        std::vector<const KernelReport*> kernels;
        for (const Example& example : examples) {
            emitted.push_back(emitTemplateKernels(example.graph, denseLayouts(example.graph), example.graph.size() - 1,
                                                  device().target()));
            for (const KernelReport& kernel : emitted.back().kernels)
                kernels.push_back(&kernel);
        }
        const std::vector<KernelHandle> handles = device().load(kernels);
        std::vector<size_t> launches;
        for (size_t i = 0, first = 0; i < examples.size(); first += emitted[i++].kernels.size()) {
            SCOPED_TRACE(nodeText(examples[i].graph, examples[i].graph.size() - 1));
            EXPECT_THAT(run(examples[i], emitted[i], std::span(handles).subspan(first)),
                        testing::Pointwise(testing::NanSensitiveDoubleEq(), examples[i].expected));
            launches.push_back(emitted[i].launches.size());
        }
        return launches;
    }

private:
    Numbers run(const Example& example, const TemplateKernels& emitted, std::span<const KernelHandle> handles) {
        std::vector<DeviceMemory> buffers;
        for (const Numbers& numbers : example.operands) {
            const DType type = example.graph[example.node().operands[buffers.size()]].type;
            std::vector<std::byte> bytes(numbers.size() * bytesOf(type));
            for (size_t i = 0; i < numbers.size(); ++i)
                storeElement(type, bytes.data(), i, numbers[i]);
            device().upload(buffers.emplace_back(device(), bytes.size()).address(), bytes.data(), bytes.size());
        }
        std::vector<std::byte> bytes(example.expected.size() * bytesOf(example.node().type));
        const DevicePointer result = buffers.emplace_back(device(), bytes.size()).address();
        if (example.node().kind == Kind::Scatter) {
            device().download(bytes.data(), buffers[0].address(), bytes.size());
            device().upload(result, bytes.data(), bytes.size());
        }
        for (const int64_t size : emitted.scratchBytes)
            buffers.emplace_back(device(), size);
        for (const KernelLaunch& launch : emitted.launches) {
            std::vector<uint64_t> parameters;
            parameters.reserve(launch.parameters.size());
            for (const Parameter& parameter : launch.parameters)
                parameters.push_back(parameter.source == Parameter::Source::Buffer
                                         ? buffers.at(parameter.index).address()
                                     : parameter.source == Parameter::Source::Line ? parameter.index
                                                                                   : device().indexFaultRecord());
            device().launch(handles[launch.kernel], parameters);
        }
        device().download(bytes.data(), result, bytes.size());
        Numbers numbers(example.expected.size());
        for (size_t i = 0; i < numbers.size(); ++i)
            numbers[i] = realOf(loadElement(example.node().type, bytes.data(), i));
        return numbers;
    }
};

TEST_P(Templates, ScanAlongAnyAxis) {
    const std::vector<size_t> launches = check({
        scan(Reduction::Sum, DType::Float, {20011}, 0),
        scan(Reduction::Sum, DType::BFloat16, {5, 2500}, 1),
        scan(Reduction::Sum, DType::Int32, {2, 700, 37}, 1),
        scan(Reduction::Prod, DType::Int, {301, 3}, 1),
        scan(Reduction::Max, DType::Half, {4500, 3}, 0),
        scan(Reduction::Min, DType::Double, {3, 1, 5}, 1),
        scan(Reduction::Max, DType::Int, {7, 41}, 1),
    });
    EXPECT_EQ(launches[0], 2) << "one long line is split across blocks";
    EXPECT_EQ(launches[3], 1);
}

TEST_P(Templates, SortStablyWithNanGreatest) {
    const std::vector<size_t> launches = check({
        sort(DType::Float, {9001}, 0, false),
        sort(DType::BFloat16, {2100, 2}, 0, true),
        sort(DType::Double, {70, 13}, 1, true),
        sort(DType::Int, {3, 100, 5}, 1, false),
        sort(DType::Int32, {600, 1}, 1, false),
        sort(DType::Bool, {2, 32}, 1, true),
    });
    EXPECT_EQ(launches[0], 4) << "runs of 2048, and three merges";
    EXPECT_EQ(launches[2], 1);
}

TEST_P(Templates, SelectTheFirstPositionsOfAStableSort) {
    const std::vector<size_t> launches = check({
        selection(DType::Float, {140'000}, 0, false, 8),
        selection(DType::BFloat16, {1030, 2}, 0, true, 50),
        selection(DType::Double, {70, 13}, 1, true, 3),
        selection(DType::Int, {3, 100, 5}, 1, false, 25),
        selection(DType::Int32, {300, 8}, 1, false, 2),
        selection(DType::Bool, {2, 256}, 1, true, 8),
        selection(DType::Half, {400, 4}, 1, false, 3),
    });
    EXPECT_EQ(launches[0], 3) << "lines of 140,000, then 1,096, then 16";
    EXPECT_EQ(launches[2], 1);
}

TEST_P(Templates, SelectManyPositionsByAThresholdAndSortOnlyThose) {
    const std::vector<size_t> launches = check({
        selection(DType::Float, {2, 20'000}, 1, true, 300),
        selection(DType::Bool, {4200, 2}, 0, false, 1000),
        selection(DType::Int, {2100}, 0, false, 9),
        selection(DType::Half, {3, 900}, 1, true, 200),
        selection(DType::Double, {9000}, 0, true, 2200),
    });
    EXPECT_LE(launches[0], 3) << "a whole sort takes five";
    EXPECT_EQ(launches[3], 1);
}

TEST_P(Templates, AddManyValuesToFewTargetsInTwoLaunches) {
    EXPECT_THAT(check({
                    scatter(DType::Float, {11}, {9000}, 0, true),
                    scatter(DType::BFloat16, {3, 37}, {120, 37}, 0, true, true),
                    scatter(DType::Int, {2, 25, 3}, {2, 3300, 3}, 1, true),
                }),
                testing::Each(2));
}

TEST_P(Templates, ScatterRepeatedAndStrayPositionsInOrder) {
    check({
        scatter(DType::Float, {4, 9, 5}, {3, 20, 4}, 1, false),
        scatter(DType::Int, {50}, {2500}, 0, true),
        scatter(DType::Half, {11, 33}, {40, 33}, 0, true, true),
        scatter(DType::Double, {6, 7}, {6, 3}, 1, false, true),
        scatter(DType::BFloat16, {9, 5}, {8, 1}, 1, true),
        scatter(DType::Half, {2, 11, 264}, {2, 14, 264}, 1, true, true),
        scatter(DType::Float, {7, 3, 30}, {9, 3, 22}, 0, false, true),
    });
}

TEST_P(Templates, AddALongRunOfSmallValuesToALargeOneWithoutLosingThem) {
    constexpr int count = 6000;
    constexpr double large = 0x1p24; // Adding 1 to this Float leaves it as it is.
    Example example = scatter(DType::Float, {count}, {count}, 0, true);
    Numbers& values = example.operands[2];
    example.operands[0] = example.operands[1] = values = Numbers(count);
    values.front() = large;
    std::fill(values.begin() + count / 2, values.end(), 1);
    example.expected = Numbers(count);
    example.expected.front() = large + count / 2.0;
    check({example});
}
FUSELENS_ON_EVERY_DEVICE(Templates);

TEST(TemplateSource, HugeTensorsGetWideIndicesAndCompile) {
    Graph graph;
    const NodeId x = graph.input(DType::Float8E4M3, {int64_t{1} << 20, 3000});
    const NodeId order = graph.sort(x, 1, true);
    std::vector<KernelReport> kernels;
    for (const NodeId node : {order, graph.scan(Reduction::Max, x, 0), graph.scatter(x, order, x, 1, true)})
        for (const KernelReport& kernel : emitTemplateKernels(graph, denseLayouts(graph), node, Target{}).kernels)
            kernels.push_back(kernel);
    std::vector<const KernelReport*> all;
    for (const KernelReport& kernel : kernels) {
        EXPECT_EQ(kernel.indexBits, 64) << kernel.name;
        all.push_back(&kernel);
    }
    for (const auto& compiled : KernelCompiler("").compile(all, 90))
        EXPECT_EQ(compiled->spillBytes, 0);
}

} // namespace
} // namespace fuselens
