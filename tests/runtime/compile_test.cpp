#include "engine/platform/error.h"
#include "engine/platform/files.h"
#include "engine/report/listing_lines.h"
#include "engine/runtime/listings.h"
#include "engine/runtime/occupancy.h"
#include "engine/runtime/targets.h"
#include "engine/tuning/compile_plan.h"
#include "tests/runtime/handwritten.h"

#include <gmock/gmock.h>

namespace fuselens {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

const KernelReport doubling = handwritten("doubling", 1, 32, "(float* x) { x[threadIdx.x] *= 2; }");
const KernelReport halving = handwritten("halving", 1, 32, "(float* x) { x[threadIdx.x] /= 2; }");

/// Holds `values` floats at once, in a block of 1024 threads, each of which can have 64 registers.
KernelReport holding(int values) {
    return handwritten("holding", 1, 1024, "(volatile float* x) { constexpr int n = " + std::to_string(values) + R"(;
        float held[n];
        #pragma unroll
        for (int i = 0; i < n; ++i) held[i] = x[threadIdx.x];
        #pragma unroll
        for (int i = 0; i < n; ++i) x[threadIdx.x] = held[i];
    })");
}

TEST(KernelCompiler, CompilesEachDistinctSourceOnceAndSaysWhy) {
    const ScratchFolder folder;
    const std::array kernels = {&doubling, &halving, &doubling};
    KernelCompiler compiler(folder.path());
    CompileReport cold;
    const auto results = compiler.compile(kernels, 90, &cold);
    EXPECT_EQ(results[0], results[2]);
    EXPECT_THAT(results[1]->ptx, HasSubstr(".entry halving"));
    EXPECT_THAT(results[1]->cubin, testing::StartsWith("\177ELF"));
    EXPECT_GT(results[1]->registers, 0);
    ASSERT_EQ(cold.misses.size(), 2);
    EXPECT_THAT(cold.misses[0].reason, HasSubstr("new"));

    CompileReport warm;
    compiler.compile(kernels, 90, &warm);
    const auto reloaded = KernelCompiler(folder.path()).compile(kernels, 90, &warm);
    EXPECT_EQ(warm.memoryHits, 2);
    EXPECT_EQ(warm.diskHits, 2);
    EXPECT_TRUE(warm.misses.empty());
    EXPECT_EQ(reloaded[1]->cubin, results[1]->cubin);
    EXPECT_EQ(reloaded[1]->registers, results[1]->registers);

    CompileReport other;
    compiler.compile(std::array{&doubling}, 80, &other);
    EXPECT_THAT(other.misses.at(0).reason, HasSubstr("another architecture"));
}

TEST(KernelCompiler, GivesTheLogOfASourceThatIsWrong) {
    const KernelReport broken = handwritten("broken", 1, 1, "() { undeclared(); }");
    EXPECT_THAT([&] { KernelCompiler("").compile(std::array{&doubling, &broken}, 90); },
                ThrowsMessage<Error>(HasSubstr("undeclared")));
}

TEST(Targets, EveryNameHasAnOccupancy) {
    for (const std::string& name : targetNames()) {
        const Target target = targetNamed(name);
        EXPECT_EQ(archName(target.arch), name);
        KernelReport kernel{.grid = {65536, 1, 1}, .block = {256, 1, 1}, .registers = 32};
        fillOccupancy(kernel, target);
        EXPECT_EQ(kernel.occupancy, 1.0) << name;
    }
    EXPECT_EQ(targetNamed("sm_90a").bytesPerUs, Target().bytesPerUs);
    EXPECT_EQ(targetNamed("sm_90").sharedPerBlock, Target().sharedPerBlock);
    EXPECT_THAT([] { targetNamed("hopper"); }, ThrowsMessage<Error>(HasSubstr("sm_75, sm_80")));
}

TEST(Occupancy, NamesItsLimit) {
    const auto fit = [](int threads, int registers, int sharedKilobytes) {
        KernelReport kernel{.grid = {65536, 1, 1},
                            .block = {threads, 1, 1},
                            .sharedBytes = sharedKilobytes << 10,
                            .registers = registers};
        fillOccupancy(kernel, Target());
        return std::to_string(kernel.blocksPerSm.value()) + " by " + kernel.occupancyLimit;
    };
    EXPECT_EQ(fit(256, 32, 0), "8 by warps");
    EXPECT_EQ(fit(256, 64, 0), "4 by registers");
    EXPECT_EQ(fit(512, 32, 80), "2 by shared memory");
    EXPECT_EQ(fit(32, 32, 0), "32 by blocks");
}

TEST(Occupancy, AllowsForASmallGrid) {
    KernelReport kernel{.grid = {33, 1, 1}, .block = {256, 1, 1}, .registers = 32};
    fillOccupancy(kernel, Target());
    EXPECT_EQ(kernel.blocksPerSm, 8);
    EXPECT_EQ(kernel.occupancy, 1.0 / 32);
    EXPECT_EQ(kernel.occupancyLimit, "the small grid");
}

TEST(CompilePlan, RetriesOnlyTheSegmentsThatSpillAndKeepsTheAttemptThatSpilledLeast) {
    // By segment and attempt: one that never spills, one that is cured, and one whose second attempt is the best.
    const std::vector<std::vector<int>> values = {{8}, {80, 16}, {96, 80, 88, 88}};
    std::vector<int> compiled;
    const Reschedule reschedule = [&](int number, const ScheduleOptions& options) {
        compiled.push_back(number);
        const int count = values[number].at(options.spills);
        return CompiledSegment{options, {.why = std::to_string(count), .kernels = {holding(count)}}};
    };
    std::vector<CompiledSegment> segments{reschedule(0, {}), reschedule(1, {}), reschedule(2, {})};
    KernelCompiler compiler("");
    CompileReport log;
    compileKernels(segments, reschedule, {}, compiler, &log);
    EXPECT_THAT(compiled, ElementsAre(0, 1, 2, 1, 2, 2, 2));
    Plan plan;
    for (const CompiledSegment& segment : segments)
        plan.segments.push_back(segment.report);
    const auto chose = [](const char* count) { return testing::Field(&SegmentReport::why, count); };
    EXPECT_THAT(plan.segments, ElementsAre(chose("8"), chose("16"), chose("80")));
    EXPECT_EQ(plan.segments[1].kernels[0].spillBytes, 0);
    EXPECT_GT(plan.segments[2].kernels[0].spillBytes, 0);
    EXPECT_EQ(plan.segments[2].kernels[0].registers, 64);
    EXPECT_EQ(log.misses.size(), 5);
    EXPECT_EQ(log.memoryHits, 0);

    const bool hasSass = addListings(plan.segments, 90);
    EXPECT_THAT(plan.segments[0].kernels[0].ptx, HasSubstr("ld.volatile"));
    EXPECT_EQ(plan.segments[0].kernels[0].sass.find("LDG") != std::string::npos, hasSass);
}

TEST(Listings, AnInstructionOfAnInlinedHelperBelongsToTheLineThatCalledIt) {
    std::vector<SegmentReport> segments(1);
    KernelReport& kernel = segments[0].kernels.emplace_back(
        KernelReport{.name = "k",
                     .source = "__device__ __forceinline__ float inner(float x) { return __sinf(x); }\n"
                               "__device__ __forceinline__ float outer(float x) { return inner(x); }\n"
                               "extern \"C\" __global__ void k(float* p) {\n"
                               "    const float a = outer(p[0]);\n"
                               "    const float b = outer(p[1]);\n"
                               "    p[2] = a * b;\n"
                               "}\n"});
    const auto originsOf = [](const std::string& listing, std::string_view instruction) {
        const std::vector<int> cudaLines = cudaLinesOf(listing);
        std::set<int> origins;
        for (size_t at = listing.find(instruction); at != std::string::npos; at = listing.find(instruction, at + 1))
            origins.insert(cudaLines[std::count(listing.data(), listing.data() + at, '\n')]);
        return origins;
    };
    const bool hasSass = addListings(segments, 90);
    EXPECT_THAT(originsOf(kernel.ptx, "sin.approx"), ElementsAre(4, 5));
    EXPECT_THAT(originsOf(kernel.ptx, "st.global"), ElementsAre(6));
    EXPECT_THAT(kernel.ptx, testing::Not(HasSubstr("debug_str")));
    if (!hasSass)
        GTEST_SKIP() << "there is no nvdisasm";
    // ptxas may give neighbouring instructions from one line of a helper to the first of their callers.
    EXPECT_THAT(originsOf(kernel.sass, "MUFU.SIN"), testing::AnyOf(ElementsAre(4), ElementsAre(4, 5)));
    EXPECT_THAT(originsOf(kernel.sass, "STG"), ElementsAre(6));
}

} // namespace
} // namespace fuselens
