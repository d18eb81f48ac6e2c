#include "engine/runtime/arena.h"
#include "engine/runtime/executor.h"
#include "tests/benchmarks/heap_meter.h"
#include "tests/emulator/device_test.h"
#include "tests/runtime/handwritten.h"

#include <gmock/gmock.h>

#include <random>

namespace fuselens {
namespace {

using benchmarks::measureHeap;
using testing::ElementsAre;
using Role = Buffer::Role;
using Source = Parameter::Source;

/// Two doubles pass through `length` steps, each of which adds the second argument. A step also counts its blocks on a
/// counter, and adds that counter's first value, which must be 0.
Plan chain(int length) {
    Plan plan;
    plan.graph.inputs.resize(2);
    plan.segments = {
        {.kernels = {handwritten("add", 2, 1, R"((const double* in, double* out, unsigned* counter, double x) {
        const unsigned arrival = atomicInc(counter, 1);
        out[blockIdx.x] = in[blockIdx.x] + x + (arrival > 1 ? arrival : 0);
    })")}}};
    plan.buffers = {{Role::Counters, -1, 4}, {Role::Input, 0, 16}};
    for (int step = 1; step <= length; ++step) {
        plan.buffers.push_back({step == length ? Role::Output : Role::Scratch, -1, 16});
        plan.steps.push_back(
            {0, KernelLaunch{
                    0, {{Source::Buffer, step}, {Source::Buffer, step + 1}, {Source::Buffer, 0}, {Source::Real, 1}}}});
    }
    return plan;
}

class AnyExecutor : public DeviceTest {};

TEST_P(AnyExecutor, FollowsChangingArgumentsThroughReplays) {
    const Plan plan = chain(10);
    Executor executor(device(), plan);
    const std::array inputs = {uploaded<double>(device(), {1, 2}), uploaded<double>(device(), {3, 4})};
    const DeviceMemory mine(device(), 16);
    for (int call = 0; call < 48; ++call) {
        const int64_t addend = call / 16;
        const double first = 1 + call % 2 * 2 + 10.0 * addend;
        const std::array<CallArgument, 2> arguments = {{{inputs[call % 2].address()}, {0, addend}}};
        const std::vector<DevicePointer> outputs(call % 4 / 2, mine.address());
        executor.run(arguments, {}, outputs);
        const DevicePointer result = executor.addressOf(executor.outputBuffers().at(0));
        EXPECT_EQ(result == mine.address(), !outputs.empty());
        EXPECT_THAT(downloaded<double>(device(), result, 2), ElementsAre(first, first + 1)) << call;
        device().fill(result, 0xFF, 16);
    }
}

TEST_P(AnyExecutor, KeepsIntermediatesOnRequest) {
    const Plan plan = chain(5);
    Executor executor(device(), plan, {.keepIntermediates = true});
    const DeviceMemory input = uploaded<double>(device(), {0, 0});
    executor.run(std::array<CallArgument, 2>{{{input.address()}, {0, 0.5}}});
    for (int step = 1; step <= 5; ++step) {
        const TensorRef second{.buffer = step + 1, .type = DType::Double, .offset = 1};
        EXPECT_THAT(downloaded<double>(device(), executor.addressOf(second), 1), ElementsAre(0.5 * step));
    }
}

TEST_P(AnyExecutor, PassesEveryKindOfScalar) {
    Plan plan;
    plan.graph.inputs.resize(2);
    plan.buffers = {{Role::Output, -1, 48}};
    plan.segments = {
        {.kernels = {handwritten("echo", 1, 1,
                                 R"((double* out, long long a, double b, double c, double d, long long e, long long f) {
        out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e, out[5] = f;
    })")}}};
    plan.steps = {{0, KernelLaunch{0,
                                   {{Source::Buffer, 0},
                                    {Source::Integer, 0},
                                    {Source::Imaginary, 0},
                                    {Source::Real, 1},
                                    {Source::Imaginary, 1},
                                    {Source::GeneratorSeed},
                                    {Source::GeneratorOffset}}}}};
    Executor executor(device(), plan);
    executor.run(std::array<CallArgument, 2>{{{0, true}, {0, std::complex(2.5, -3.5)}}}, {7, 8});
    EXPECT_THAT(downloaded<double>(device(), executor.addressOf(0), 6), ElementsAre(1, 0, 2.5, -3.5, 7, 8));
}

TEST_P(AnyExecutor, AWarmCallAllocatesNothing) {
    for (const int length : {1, 10}) {
        Plan plan;
        ASSERT_GT(measureHeap([&] { plan = chain(length); }).allocations, 0) << "the meter counts nothing";
        Executor executor(device(), plan);
        const DeviceMemory input(device(), 16);
        const std::array<CallArgument, 2> arguments = {{{input.address()}, {0, 1.0}}};
        for (int call = 0; call < 5; ++call)
            executor.run(arguments);
        EXPECT_EQ(measureHeap([&] { executor.run(arguments); }).allocations, 0);
        device().synchronize();
    }
}

TEST_P(AnyExecutor, TwoPlansRunInOneLentArenaThatHoldsGarbage) {
    const std::array plans = {chain(3), chain(10)};
    Executor first(device(), plans[0], {.borrowsScratch = true});
    Executor second(device(), plans[1], {.borrowsScratch = true});
    const int64_t bytes = std::max(first.scratchBytes(), second.scratchBytes());
    const std::array arenas = {DeviceMemory(device(), bytes), DeviceMemory(device(), bytes)};
    const DeviceMemory input = uploaded<double>(device(), {1, 2});
    const DeviceMemory middle(device(), 16);
    const DeviceMemory result(device(), 16);
    // Each arena is used often enough for the longer Plan to be recorded and replayed.
    for (int call = 0; call < 10; ++call) {
        const DevicePointer lent = arenas[call / 5].address();
        const DevicePointer other = arenas[1 - call / 5].address();
        for (const DeviceMemory& arena : arenas)
            device().fill(arena.address(), 0x5a, bytes);
        first.lendScratch(lent);
        first.run(std::array<CallArgument, 2>{{{input.address()}, {0, 100.0}}}, {}, std::array{middle.address()});
        second.lendScratch(lent);
        second.run(std::array<CallArgument, 2>{{{middle.address()}, {0, 1.0}}}, {}, std::array{result.address()});
        EXPECT_THAT(downloaded<double>(device(), result.address(), 2), ElementsAre(311, 312)) << call;
        EXPECT_THAT(downloaded<uint8_t>(device(), other, bytes), testing::Each(0x5a)) << call;
        device().fill(result.address(), 0xff, 16);
    }
}

FUSELENS_ON_EVERY_DEVICE(AnyExecutor);

TEST(Arena, AChainNeedsRoomForTwo) {
    EXPECT_EQ(layOutArena(chain(100)).bytes, 2 * 256);
}

TEST(Arena, BuffersThatLiveTogetherNeverOverlap) {
    std::mt19937 random(1);
    for (int trial = 0; trial < 100; ++trial) {
        Plan plan;
        plan.steps.resize(20);
        std::vector<std::pair<int, int>> lives;
        for (int buffer = 0; buffer < 30; ++buffer) {
            plan.buffers.push_back({Role::Scratch, -1, 1 + static_cast<int64_t>(random() % 3000)});
            const int first = random() % 15;
            for (const auto [from, to] = lives.emplace_back(first, first + random() % 6); const int step : {from, to})
                std::get<KernelLaunch>(plan.steps[step].work).parameters.push_back({Source::Buffer, buffer});
        }
        const auto [offsets, bytes, counterBytes] = layOutArena(plan);
        for (int a = 0; a < 30; ++a) {
            ASSERT_EQ(offsets[a] % 256, 0);
            ASSERT_LE(offsets[a] + plan.buffers[a].bytes, bytes);
            for (int b = 0; b < 30; ++b) {
                const bool together = a != b && lives[a].first <= lives[b].second && lives[b].first <= lives[a].second;
                ASSERT_FALSE(together && offsets[a] <= offsets[b] && offsets[b] < offsets[a] + plan.buffers[a].bytes);
            }
        }
    }
}

} // namespace
} // namespace fuselens
