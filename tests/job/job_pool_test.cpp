#include "app/job/job_pool.h"

#include "engine/platform/gpu_lock.h"

#include <gmock/gmock.h>

#include <atomic>
#include <latch>
#include <thread>

namespace fuselens {
namespace {

JobResult resultNamed(size_t script) {
    return {.report = {.scriptPath = std::to_string(script)}};
}

TEST(JobPool, ResultsComeInOrderThoughTheFirstScriptEndsLast) {
    std::latch othersDone(3);
    std::string order;
    runInPool(
        4, 2,
        [&](size_t script, RunnerClient&, const std::stop_token&) {
            if (script == 0)
                othersDone.wait();
            else
                othersDone.count_down();
            return resultNamed(script);
        },
        [&](size_t, JobResult& result) {
            order += result.report.scriptPath;
            return true;
        });
    EXPECT_EQ(order, "0123");
}

TEST(JobPool, OnlyAFailureThatCrowdingCouldCauseIsTriedAgain) {
    std::array<std::atomic<int>, 5> runs{};
    std::vector<size_t> failures;
    runInPool(
        runs.size(), 3,
        [&](size_t script, RunnerClient&, const std::stop_token&) {
            JobResult result = resultNamed(script);
            result.report.environment["device"] = "a GPU";
            const bool isFirstRun = ++runs[script] == 1;
            if (script == 1 && isFirstRun)
                result.failures.push_back({.kind = ErrorKind::Missing, .isOutOfMemory = true});
            if (script == 2)
                result.failures.push_back({ErrorKind::BadInput, "a mistake in the script"});
            if (script == 3)
                result.failures.push_back({ErrorKind::Missing, "nvFuser is not installed"});
            if (script == 4 && isFirstRun)
                result.failures.push_back({ErrorKind::Internal, "timed out"});
            return result;
        },
        [&](size_t, JobResult& result) {
            failures.push_back(result.failures.size());
            return true;
        });
    EXPECT_THAT(failures, testing::ElementsAre(0, 0, 1, 1, 0));
    EXPECT_THAT(std::vector<int>(runs.begin(), runs.end()), testing::ElementsAre(1, 2, 1, 1, 2));
}

TEST(JobPool, GivingUpStopsTheWorkers) {
    int taken = 0;
    runInPool(
        100, 2,
        [](size_t script, RunnerClient&, const std::stop_token& stop) {
            while (script > 0 && !stop.stop_requested())
                std::this_thread::yield();
            return resultNamed(script);
        },
        [&](size_t, JobResult&) { return ++taken == 0; });
    EXPECT_EQ(taken, 1);
}

TEST(GpuLock, ASecondHolderSaysThatItWaitsAndThenGetsItsTurn) {
    std::optional<GpuLock> first(std::in_place, [] {});
    std::latch isWaiting(1);
    std::atomic<bool> hasTurn = false;
    std::jthread second([&] {
        const GpuLock lock([&] { isWaiting.count_down(); });
        hasTurn = true;
    });
    isWaiting.wait();
    EXPECT_FALSE(hasTurn);
    first.reset();
    second.join();
    EXPECT_TRUE(hasTurn);
}

} // namespace
} // namespace fuselens
