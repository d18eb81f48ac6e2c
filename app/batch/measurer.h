// Takes a batch's scripts to their Reports. Reading and compiling run on the callers' threads, in parallel; the GPU
// has one runner of its own, and serves one script at a time.
#pragma once

#include "app/job/report_files.h"

#include <atomic>
#include <mutex>

namespace fuselens {

enum class Depth {
    Exact,        ///< Open and compile.
    Interpreter,  ///< Also check on the CPU.
    GpuIfPresent, ///< Also check and time, where there is a GPU.
    Gpu,          ///< Also check and time; having no GPU is an error.
};

class Measurer {
public:
    /// The script and the action of `job` are ignored.
    Measurer(Job job, Depth depth, JobObserver observer);

    /// Each thread brings its own `runner`. With `afresh`, the GPU's process is replaced first, so that where its
    /// memory happens to lie cannot bias two measurements alike. Throws Error(Missing) for a required GPU.
    JobResult measure(const ScriptFile& script, RunnerClient& runner, const std::stop_token& stop, bool afresh = false);

    /// Says why nothing was timed. It is empty until a GPU has been sought and not found.
    std::string whyNotTimed() const { return m_lacksGpu ? m_whyNoGpu : ""; }

private:
    JobResult measureOnGpu(JobResult inspected, const std::stop_token& stop, bool afresh);

    const Job m_job;
    const Depth m_depth;
    const JobObserver m_observer;
    std::mutex m_gpuTurn;
    RunnerClient m_gpuRunner;
    bool m_hasSeenGpu = false;
    std::string m_whyNoGpu; ///< Written once, before m_lacksGpu is set.
    std::atomic<bool> m_lacksGpu = false;
};

} // namespace fuselens
