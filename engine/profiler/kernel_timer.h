// Kernel time: the sum of the durations of one execution's kernels, memsets and memcpys, with L2 flushed before it.
// Fuselens, the copy and the peers are all timed by this one piece of code.
#pragma once

#include "engine/profiler/activity_trace.h"
#include "engine/profiler/yardsticks.h"
#include "engine/runtime/executor.h"

namespace fuselens {

/// Holds an ActivityTrace while it lives.
class KernelTimer {
public:
    KernelTimer(Device& device, int samples) : m_flush(device), m_trace(device), m_samples(samples) {}

    /// `execute` starts one execution, on the Device's stream.
    Timing time(const std::function<void()>& execute);
    /// The same for an Executor whose arguments are set, with each activity given its segment.
    Timing time(Executor& executor, const Plan& plan);

private:
    CacheFlush m_flush;
    ActivityTrace m_trace;
    int m_samples;
};

/// Each flush in `activities` opens an execution. When these all ran the same list, the Timing's activities are that
/// list; otherwise there is one for each name.
Timing timingOf(std::span<const Activity> activities);

} // namespace fuselens
