#include "engine/profiler/counters.h"
#include "engine/profiler/kernel_timer.h"
#include "engine/runtime/kernel_compiler.h"
#include "resources/resource.h"
#include "tests/emulator/device_test.h"
#include "tests/runtime/handwritten.h"

#include <gmock/gmock.h>

namespace fuselens {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

const Activity flush{std::string(CacheFlush::kernelName), 0, 70'000};

Activity lasting(const char* name, uint64_t us) {
    return {name, 5000, 5000 + us * 1000};
}

TEST(Timing, SumsEachExecutionWithoutItsFlush) {
    const Timing timing =
        timingOf(std::vector{lasting("earlier", 99), flush, lasting("a", 1), lasting("memset", 2), lasting("a", 4),
                             flush, lasting("a", 8), lasting("memset", 16), lasting("a", 32)});
    EXPECT_THAT(timing.samplesUs, ElementsAre(7, 56));
    EXPECT_THAT(timing.activities, ElementsAre(FieldsAre("a", std::nullopt, ElementsAre(1, 8), IsEmpty()),
                                               FieldsAre("memset", std::nullopt, ElementsAre(2, 16), IsEmpty()),
                                               FieldsAre("a", std::nullopt, ElementsAre(4, 32), IsEmpty())));
}

TEST(Timing, GroupsByNameWhenExecutionsDiffer) {
    const Timing timing =
        timingOf(std::vector{flush, lasting("a", 1), lasting("a", 2), flush, lasting("b", 4), lasting("a", 8)});
    EXPECT_THAT(timing.samplesUs, ElementsAre(3, 12));
    EXPECT_THAT(timing.activities, ElementsAre(FieldsAre("a", std::nullopt, ElementsAre(3, 8), IsEmpty()),
                                               FieldsAre("b", std::nullopt, ElementsAre(0, 4), IsEmpty())));
}

TEST(FlushAndCopyKernels, CompileToWholeVectorLoads) {
    const auto ptxOf = [](const std::string& name) {
        const KernelReport kernel{.name = name, .source = std::string(resource("profiler/" + name + ".cuh"))};
        return KernelCompiler("").compile(std::array{&kernel}, 90).front()->ptx;
    };
    EXPECT_THAT(ptxOf("flush_cache"), ContainsRegex("ld.global.*v4"));
    EXPECT_THAT(ptxOf("copy"), testing::AllOf(ContainsRegex("ld.global.*v4"), ContainsRegex("st.global.*v4")));
    EXPECT_THAT(ptxOf("scramble"), ContainsRegex("st.global"));
}

class FlushAndCopy : public DeviceTest {};

TEST_P(FlushAndCopy, TheCopyMovesHalfTheBytesEachWay) {
    CacheFlush(device(), 1000).launch();
    PlainCopy copy(device(), 2 * 4800);
    copy.launch();
    ASSERT_EQ(copy.source().bytes(), 4800);
    std::vector<float> values = downloaded<float>(device(), copy.source().address(), 1200);
    EXPECT_GT(std::set(values.begin(), values.end()).size(), 1100);
    for (float& value : values)
        value = -value;
    EXPECT_EQ(downloaded<float>(device(), copy.result().address(), 1200), values);
}

FUSELENS_ON_EVERY_DEVICE(FlushAndCopy);

class GpuTimer : public DeviceTest {};

TEST_P(GpuTimer, CountsKernelsMemsetsAndMemcpysEachTimeItStarts) {
    PlainCopy copy(device(), 1 << 20);
    for (int round = 0; round < 3; ++round) {
        const Timing timing = KernelTimer(device(), 5).time([&] {
            device().fill(copy.result().address(), 1, 1000);
            copy.launch();
            device().copy(copy.result().address(), copy.source().address(), 1000);
        });
        const auto named = [](const char* name) { return testing::Field(&ActivityTiming::name, name); };
        EXPECT_THAT(timing.activities, ElementsAre(named("memset"), named("fuselens_copy"), named("memcpy")));
        EXPECT_THAT(timing.samplesUs, testing::AllOf(testing::SizeIs(5), testing::Each(testing::Gt(0))));
    }
}

TEST_P(GpuTimer, CountersBelongToTheirKernelsAndLeaveTheTimerWorking) {
    constexpr int64_t bytes = 400'000'000;
    PlainCopy large(device(), bytes);
    PlainCopy small(device(), bytes / 2);
    const auto execute = [&] {
        large.launch();
        device().fill(small.result().address(), 1, 1000);
        small.launch();
    };
    for (int round = 0; round < 2; ++round) {
        Timing timing = KernelTimer(device(), 1).time(execute);
        try {
            addCounters(timing, device(), execute);
        } catch (const Error& error) {
            if (std::string_view(error.what()).find("administrators") != std::string_view::npos)
                GTEST_SKIP() << error.what();
            throw;
        }
        // Up to a cache's worth of writes may be counted for the next kernel, or not at all.
        const double slack = device().target().cacheBytes;
        EXPECT_NEAR(timing.activities.at(0).counters.at("dram__bytes.sum"), bytes, slack);
        EXPECT_THAT(timing.activities.at(1).counters, IsEmpty());
        EXPECT_NEAR(timing.activities.at(2).counters.at("dram__bytes.sum"), bytes / 2.0, slack);
    }
}

TEST_P(GpuTimer, GivesLibraryCallsTheirSegments) {
    const Shape sizes = {1, 64, 64};
    const auto matrix = [&](int buffer) { return TensorRef{buffer, DType::Float, sizes, denseStrides(sizes)}; };
    Plan plan;
    plan.buffers.assign(3, {Buffer::Role::Scratch, -1, 64 * 64 * 4});
    plan.segments = {
        {.kernels = {handwritten("clear", 64, 64, "(float* x) { x[blockIdx.x * 64 + threadIdx.x] = 0; }")}}, {}, {}};
    plan.steps = {{0, KernelLaunch{0, {{Parameter::Source::Buffer, 0}}}},
                  {1, MatmulCall{matrix(0), matrix(0), std::nullopt, matrix(1)}},
                  {2, MatmulCall{matrix(1), matrix(1), std::nullopt, matrix(2)}}};
    Executor executor(device(), plan);
    executor.setArguments({});
    const Timing timing = KernelTimer(device(), 3).time(executor, plan);
    ASSERT_GE(timing.activities.size(), 3);
    EXPECT_EQ(timing.activities[0].segment, 0);
    EXPECT_EQ(timing.activities[1].segment, 1);
    EXPECT_EQ(timing.activities.back().segment, 2);
}

INSTANTIATE_TEST_SUITE_P(, GpuTimer, testing::Values(Backend::Gpu), testing::PrintToStringParamName());

} // namespace
} // namespace fuselens
