#include "engine/profiler/kernel_timer.h"

#include "engine/platform/error.h"

#include <algorithm>

namespace fuselens {
namespace {

/// These executions are not timed, so that a peer can compile and tune, and its allocator can fill its cache.
constexpr int warmUps = 3;
/// These take some milliseconds, in which a GPU that was idle during the compile raises its clocks.
constexpr int warmingFlushes = 100;

using Execution = std::vector<const Activity*>;

bool ranTheSame(const Execution& a, const Execution& b) {
    return std::ranges::equal(a, b, {}, &Activity::name, &Activity::name);
}

} // namespace

Timing timingOf(std::span<const Activity> activities) {
    std::vector<Execution> executions;
    for (const Activity& activity : activities) {
        if (activity.name == CacheFlush::kernelName)
            executions.emplace_back();
        else if (!executions.empty())
            executions.back().push_back(&activity);
    }
    const bool regular = std::ranges::all_of(
        executions, [&](const Execution& execution) { return ranTheSame(execution, executions[0]); });

    Timing timing{.samplesUs = std::vector<double>(executions.size())};
    std::map<std::string_view, size_t> placeByName;
    for (size_t sample = 0; sample < executions.size(); ++sample) {
        for (size_t i = 0; i < executions[sample].size(); ++i) {
            const Activity& activity = *executions[sample][i];
            const size_t place = regular ? i : placeByName.emplace(activity.name, placeByName.size()).first->second;
            if (place == timing.activities.size())
                timing.activities.push_back({activity.name, std::nullopt, std::vector<double>(executions.size())});
            const double us = static_cast<double>(activity.endNs - activity.startNs) / 1e3;
            timing.activities[place].samplesUs[sample] += us;
            timing.samplesUs[sample] += us;
        }
    }
    return timing;
}

Timing KernelTimer::time(const std::function<void()>& execute) {
    for (int i = 0; i < warmUps; ++i)
        execute();
    m_trace.take();
    for (int i = 0; i < warmingFlushes; ++i)
        m_flush.launch();
    for (int i = 0; i < m_samples; ++i) {
        m_flush.launch();
        execute();
    }
    const std::vector<Activity> activities = m_trace.take();
    ensure(activities.size() >= warmingFlushes + m_samples, "CUPTI records every launch");
    return timingOf(std::span(activities).subspan(warmingFlushes));
}

std::vector<Activity> KernelTimer::launchesOf(const std::function<void()>& execute) {
    m_trace.take();
    execute();
    return m_trace.take();
}

Timing KernelTimer::time(Executor& executor, const Plan& plan) {
    // The steps are launched one by one, as the peers' are. A CUDA graph could turn a memset into a kernel.
    Timing timing = time([&] {
        for (int step = 0; step < plan.steps.size(); ++step)
            executor.runStep(step);
    });

    // How many kernels and memsets a library call runs can only be seen by running it alone.
    std::vector<int> segments;
    for (int step = 0; step < plan.steps.size(); ++step) {
        executor.runStep(step);
        segments.insert(segments.end(), m_trace.take().size(), plan.steps[step].segment);
    }
    if (segments.size() == timing.activities.size()) {
        for (size_t i = 0; i < segments.size(); ++i)
            timing.activities[i].segment = segments[i];
    }
    return timing;
}

} // namespace fuselens
