// How a search measures its candidates, and how it tells a gain from noise.
#pragma once

#include "engine/profiler/kernel_timer.h"
#include "engine/runtime/kernel_compiler.h"

#include <chrono>

namespace fuselens {

class TrialTimer {
public:
    virtual ~TrialTimer() = default;

    /// Compiles in parallel the kernels that are about to be timed. One that does not compile is left for `time`.
    virtual void prepare(std::span<const KernelReport* const> kernels) = 0;
    /// Returns samples in µs of one generated segment, or else of the whole Plan. There are none if it cannot run.
    virtual std::vector<double> time(const Plan& plan, std::optional<int> segment) = 0;
    /// Whether a search may start another round.
    virtual bool hasTimeLeft() const = 0;
};

/// A candidate with no samples is never faster, and nothing is faster than an incumbent that has none.
bool isFasterBeyondNoise(std::span<const double> candidateUs, std::span<const double> incumbentUs);

/// Holds a copy of the inputs that a Graph overwrites. The Device and the inputs must outlive it.
class OverwrittenInputs {
public:
    OverwrittenInputs(Device& device, const Graph& graph, std::span<const CallArgument> arguments);
    /// Queues the copies that give those inputs their first values again.
    void restore() const;

private:
    Device& m_device;
    std::vector<std::pair<DevicePointer, DeviceMemory>> m_copies;
};

/// Sums each execution's last `launches` activities, or all of them. It leaves out the copies that restore inputs.
std::vector<double> samplesOfTrial(const Timing& timing, std::optional<size_t> launches);

/// Times Plans of one Graph as a profile does, with L2 flushed before each execution. A segment runs after those that
/// precede it, so that it finds real values, and the L2 that they leave. All that it is given must outlive it.
class GpuTrialTimer final : public TrialTimer {
public:
    GpuTrialTimer(Device& device, KernelCompiler& compiler, const Graph& graph,
                  std::span<const CallArgument> arguments);

    void prepare(std::span<const KernelReport* const> kernels) override;
    /// Throws if a candidate has left the GPU unusable.
    std::vector<double> time(const Plan& plan, std::optional<int> segment) override;
    bool hasTimeLeft() const override { return std::chrono::steady_clock::now() < m_deadline; }

private:
    Timing timeSteps(const Plan& plan, int count);

    Device& m_device;
    KernelCompiler& m_compiler;
    std::span<const CallArgument> m_arguments;
    OverwrittenInputs m_overwritten;
    KernelTimer m_timer;
    std::chrono::steady_clock::time_point m_deadline;
};

} // namespace fuselens
