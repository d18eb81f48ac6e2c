#include "engine/tuning/trial_timer.h"

#include "engine/platform/error.h"
#include "engine/report/statistics.h"

#include <algorithm>

namespace fuselens {
namespace {

/// These are enough for quartiles. More would leave less time for other candidates.
constexpr int samplesPerTrial = 11;
/// No round of a search starts after this, which leaves some of ten seconds for the last round and the check.
constexpr std::chrono::seconds searchTime{5};
/// A smaller gain may come from where the buffers lie, or from the clocks, and would not show in the next run.
constexpr double minGainShare = 0.02;
constexpr double minGainUs = 0.2;

} // namespace

bool isFasterBeyondNoise(std::span<const double> candidateUs, std::span<const double> incumbentUs) {
    if (candidateUs.empty() || incumbentUs.empty())
        return false;
    const double gainUs = median(incumbentUs) - median(candidateUs);
    return gainUs > std::max(minGainUs, minGainShare * median(incumbentUs)) &&
           quantile(candidateUs, 0.75) < quantile(incumbentUs, 0.25);
}

OverwrittenInputs::OverwrittenInputs(Device& device, const Graph& graph, std::span<const CallArgument> arguments)
    : m_device(device) {
    for (const GraphOutput& output : graph.outputs) {
        if (output.overwrites < 0)
            continue;
        const GraphInput& input = graph.inputs[output.overwrites];
        const DevicePointer address = arguments[output.overwrites].address;
        DeviceMemory copy(device, storageSpan(input.sizes, input.strides) * bytesOf(input.type));
        device.copy(copy.address(), address, copy.bytes());
        m_copies.emplace_back(address, std::move(copy));
    }
}

void OverwrittenInputs::restore() const {
    for (const auto& [address, copy] : m_copies)
        m_device.copy(address, copy.address(), copy.bytes());
}

std::vector<double> samplesOfTrial(const Timing& timing, std::optional<size_t> launches) {
    std::vector<const ActivityTiming*> counted;
    for (const ActivityTiming& activity : timing.activities)
        if (activity.name != "memcpy")
            counted.push_back(&activity);
    ensure(launches.value_or(0) <= counted.size(), "CUPTI records every launch of a segment");
    std::vector<double> samplesUs(timing.samplesUs.size());
    for (const ActivityTiming* activity : std::span(counted).last(launches.value_or(counted.size())))
        for (size_t sample = 0; sample < samplesUs.size(); ++sample)
            samplesUs[sample] += activity->samplesUs[sample];
    return samplesUs;
}

GpuTrialTimer::GpuTrialTimer(Device& device, KernelCompiler& compiler, const Graph& graph,
                             std::span<const CallArgument> arguments)
    : m_device(device), m_compiler(compiler), m_arguments(arguments), m_overwritten(device, graph, arguments),
      m_timer(device, samplesPerTrial), m_deadline(std::chrono::steady_clock::now() + searchTime) {}

void GpuTrialTimer::prepare(std::span<const KernelReport* const> kernels) {
    try {
        m_compiler.compile(kernels, m_device.target().arch);
    } catch (const Error&) { // NOLINT(bugprone-empty-catch)
        // Each candidate is compiled when it is loaded, and only the one at fault then loses.
    }
}

Timing GpuTrialTimer::timeSteps(const Plan& plan, int count) {
    Executor executor(m_device, plan);
    executor.setArguments(m_arguments);
    // The inputs are restored before the next flush, so that the copy leaves nothing of them in L2.
    return m_timer.time([&] {
        for (int step = 0; step < count; ++step)
            executor.runStep(step);
        m_overwritten.restore();
    });
}

std::vector<double> GpuTrialTimer::time(const Plan& plan, std::optional<int> segment) {
    const auto mustRun = [&](const Step& step) { return !segment || step.segment <= *segment; };
    std::optional<size_t> launches;
    if (segment)
        launches = std::ranges::count(plan.steps, *segment, &Step::segment);
    std::vector<double> samplesUs;
    try {
        const auto count = static_cast<int>(std::ranges::count_if(plan.steps, mustRun));
        samplesUs = samplesOfTrial(timeSteps(plan, count), launches);
    } catch (const Error&) {
        m_device.synchronize();
        m_overwritten.restore();
    }
    // The inputs' indices are in range, so a candidate that reports one has computed it wrongly.
    return m_device.takeIndexFault() ? std::vector<double>() : samplesUs;
}

} // namespace fuselens
