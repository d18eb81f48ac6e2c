// Kernel time is the total duration of one execution's kernels, memsets and memcpys, with L2 flushed beforehand.
// Fuselens, the copy and the peers are all timed by this one piece of code.
#pragma once

#include "engine/profiler/activity_trace.h"
#include "engine/profiler/flush_and_copy.h"
#include "engine/runtime/executor.h"

namespace fuselens {

/// Holds an ActivityTrace while it lives.
class KernelTimer {
public:
    KernelTimer(Device& device, int samples) : m_flush(device), m_trace(device), m_samples(samples) {}

    /// `execute` starts one execution, on the Device's stream.
    Timing time(const std::function<void()>& execute);
    /// Times an Executor whose arguments are set, and attributes each activity to its segment.
    Timing time(Executor& executor, const Plan& plan);
    /// Executes once more, and returns what that ran.
    std::vector<Activity> launchesOf(const std::function<void()>& execute);

private:
    CacheFlush m_flush;
    ActivityTrace m_trace;
    int m_samples;
};

/// Each flush in `activities` starts an execution. If all executions launched the same sequence, the Timing has one
/// activity for each launch. Otherwise it has one for each distinct name.
Timing timingOf(std::span<const Activity> activities);

} // namespace fuselens
