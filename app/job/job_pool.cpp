#include "app/job/job_pool.h"

#include "app/system/machine.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

namespace fuselens {
namespace {

/// More workers overlap more compiles, but each may hold PyTorch twice, with a GPU context for each copy.
constexpr int maxDefaultWorkers = 8;

/// Other workers take memory, and on a GPU a shortage also shows as a time-out, a crash or another compiler's failure.
/// They cause no mistake in a script, and no missing library.
bool mayHaveBeenCrowded(const JobResult& result) {
    if (std::ranges::any_of(result.failures, &JobFailure::isOutOfMemory))
        return true;
    const auto isInternal = [](const JobFailure& failure) { return failure.kind == ErrorKind::Internal; };
    const auto hasFailedCompiler = [](const FusionReport& fusion) {
        return std::ranges::any_of(fusion.others, [](const auto& other) { return !other.second.failure.empty(); });
    };
    return result.report.environment.contains("device") &&
           (std::ranges::any_of(result.failures, isInternal) ||
            std::ranges::any_of(result.report.fusions, hasFailedCompiler));
}

} // namespace

int defaultWorkers(const Request& request) {
    if (request.action == Request::Action::Inspect)
        return std::min(usableCores(), maxDefaultWorkers);
    // Only other compilers keep the GPU waiting for long. Half of the cores stay free, so that calls are timed fairly.
    const bool compiles = std::ranges::any_of(request.against, [](const std::string& peer) { return peer != "eager"; });
    return compiles ? std::clamp(usableCores() / 2, 1, maxDefaultWorkers) : 1;
}

void runInPool(size_t scripts, int workers, const PoolWork& work, const PoolSink& sink) {
    const size_t threadCount = workers > 1 && scripts > 1 ? std::min<size_t>(workers, scripts) : 0;
    std::vector<std::promise<JobResult>> results(scripts);
    std::vector<std::future<JobResult>> awaited;
    awaited.reserve(scripts);
    for (std::promise<JobResult>& result : results)
        awaited.push_back(result.get_future());
    std::atomic<size_t> next = 0;
    std::vector<std::jthread> threads(threadCount);
    for (std::jthread& thread : threads) {
        thread = std::jthread([&](const std::stop_token& stop) {
            RunnerClient runner;
            for (size_t script = next++; script < scripts && !stop.stop_requested(); script = next++) {
                try {
                    results[script].set_value(work(script, runner, stop));
                } catch (...) {
                    results[script].set_exception(std::current_exception());
                }
            }
        });
    }

    RunnerClient soleRunner;
    for (size_t script = 0; script < scripts; ++script) {
        JobResult result = threadCount > 0 ? awaited[script].get() : work(script, soleRunner, {});
        if (threadCount > 0 && mayHaveBeenCrowded(result)) {
            for (std::jthread& thread : threads)
                if (thread.joinable())
                    thread.join();
            result = work(script, soleRunner, {});
        }
        if (!sink(script, result))
            return;
    }
}

} // namespace fuselens
