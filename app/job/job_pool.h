// Works on several scripts at once, each worker with a runner of its own, and hands on the results in order.
#pragma once

#include "app/job/job.h"

namespace fuselens {

/// Does the job for one script. It is called on several threads at once.
using PoolWork = std::function<JobResult(size_t script, RunnerClient& runner, const std::stop_token& stop)>;
/// Takes one script's result, on the thread that started the pool. It returns false to give up the remaining scripts.
using PoolSink = std::function<bool(size_t script, JobResult& result)>;

/// Returns how many scripts are worth working on at once for such a request.
int defaultWorkers(const Request& request);

/// A script that fails beside others is run again by itself, if it may only have lacked memory or time.
void runInPool(size_t scripts, int workers, const PoolWork& work, const PoolSink& sink);

} // namespace fuselens
