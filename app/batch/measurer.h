// Takes a batch's scripts to their Reports. Reading and compiling run on the callers' threads, in parallel; the GPU
// has one runner of its own, and serves one script at a time.
#pragma once

#include "app/job/job.h"

#include <atomic>
#include <mutex>

namespace fuselens {

enum class Depth {
    Exact,        ///< Open and compile.
    Interpreter,  ///< Also check on the CPU.
    GpuIfPresent, ///< Also check and time, where there is a GPU.
    Gpu,          ///< The same, and having none is an error.
};

class Measurer {
public:
    /// Of `job`, the script and the action are ignored.
    Measurer(Job job, Depth depth, JobObserver observer);

    /// Each thread brings its own `runner`. With `afresh`, the GPU's process is replaced first, so that where its
    /// memory happens to lie cannot bias two measurements alike. Throws Error(Missing) for a required GPU.
    JobResult measure(const std::filesystem::path& script, RunnerClient& runner, const std::stop_token& stop,
                      bool afresh = false);

    /// Why nothing was timed; empty while a GPU may yet be.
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
