// A segment's source must not depend on which segments were compiled before it.
#include "engine/compiler/link.h"
#include "engine/index/text.h"
#include "tests/support/fuzz_setting.h"
#include "tests/support/random_graph.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace fuselens {
namespace {

std::string sourcesOf(const CompiledSegment& segment) {
    std::string text;
    for (const KernelReport& kernel : segment.report.kernels)
        text += kernel.source;
    return text;
}

TEST(SegmentOrder, ChangesNoSource) {
    for (uint64_t seed = 0; seed < fuzzSetting("FUSELENS_FUZZ_GRAPHS", 60); ++seed) {
        const Graph graph = randomGraph(seed, int64_t{1} << (8 + seed % 16), {.mostSteps = 30});
        const PlanOptions options{.cutEverywhere = seed % 4 == 0};
        const std::vector<CompiledSegment> inOrder = compileSegments(segmentGraph(graph, options));

        const SegmentedGraph segmented = segmentGraph(graph, options);
        std::vector<int> numbers = identityAxes(inOrder.size());
        std::ranges::shuffle(numbers, std::mt19937_64(seed));
        for (const int number : numbers) {
            compileSegment(segmented, number, {.spills = 2});
            EXPECT_EQ(sourcesOf(compileSegment(segmented, number, inOrder[number].options)), sourcesOf(inOrder[number]))
                << "seed " << seed << ", segment " << number;
        }
    }
}

TEST(SegmentOrder, AnIndexReadsTheSameWhicheverOfItsPartsWasMadeFirst) {
    // Either quotient can claim x for a remainder, and neither reading has the tighter range.
    const auto textOf = [](bool makesSumFirst) {
        IndexAlgebra algebra;
        const Index x = algebra.variable("x", 100, 0);
        const Index y = algebra.variable("y", 100, 0);
        const Index z = algebra.variable("z", 100, 0);
        algebra.add(x, makesSumFirst ? y : z);
        const Index first = algebra.mod(algebra.add(x, z), 7);
        const Index second = algebra.add(y, algebra.floorDiv(algebra.add(x, y), 7), -7);
        return indexText(algebra, algebra.add(first, second));
    };
    EXPECT_EQ(textOf(true), textOf(false));
}

} // namespace
} // namespace fuselens
