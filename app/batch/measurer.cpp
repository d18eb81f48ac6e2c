#include "app/batch/measurer.h"

#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <algorithm>

namespace fuselens {
namespace {

bool hasFailed(const JobResult& result, int fusion) {
    return std::ranges::any_of(result.failures, [&](const JobFailure& failure) { return failure.fusion == fusion; });
}

/// Fails each fusion that launches something and yet has no time.
void requireTimes(JobResult& result) {
    for (int i = 0; i < std::ssize(result.report.fusions); ++i) {
        const FusionReport& fusion = result.report.fusions[i];
        if (fusion.launches > 0 && !isWrong(fusion) && medianUs(fusion).value_or(0) <= 0 && !hasFailed(result, i))
            result.failures.push_back({ErrorKind::Internal, "timing gave no CUPTI record", 0, i});
    }
}

} // namespace

Measurer::Measurer(Job job, Depth depth, JobObserver observer)
    : m_job(std::move(job)), m_depth(depth), m_observer(std::move(observer)) {}

JobResult Measurer::measure(const ScriptFile& script, RunnerClient& runner, const std::stop_token& stop, bool afresh) {
    const bool mayTime = m_depth >= Depth::GpuIfPresent && !m_lacksGpu;
    Job job = m_job;
    job.request.onCpu = m_depth == Depth::Interpreter;
    // The peers run in the last pass.
    std::erase_if(job.request.against,
                  [&](const std::string& peer) { return !job.request.onCpu || peer != "nvfuser"; });
    job.request.action = job.request.onCpu ? Request::Action::Check : Request::Action::Inspect;
    job.needsValues = mayTime;
    JobResult inspected = runOnInput(script, job, runner, m_observer, stop);
    if (std::erase_if(inspected.report.fusions, isOnlyDump) > 0 && inspected.report.fusions.empty())
        inspected.failures.push_back({ErrorKind::BadInput, "this file holds another compiler's dump, and no script"});
    if (!mayTime || inspected.cancelled || std::ranges::none_of(inspected.report.fusions, isPlanned))
        return inspected;
    return measureOnGpu(std::move(inspected), stop, afresh);
}

JobResult Measurer::measureOnGpu(JobResult inspected, const std::stop_token& stop, bool afresh) {
    const std::scoped_lock turn(m_gpuTurn);
    if (m_lacksGpu)
        return inspected;
    if (afresh)
        m_gpuRunner.stop();
    Job job = m_job;
    job.request.action = Request::Action::Profile;
    JobResult timed = rerunJob(inspected.report, job, m_gpuRunner, m_observer, stop);

    // Once a GPU has been opened, the environment names it. Anything else that is missing, such as CUPTI, fails the
    // case.
    const auto missing = std::ranges::find(timed.failures, ErrorKind::Missing, &JobFailure::kind);
    m_hasSeenGpu = m_hasSeenGpu || timed.report.environment.contains("device");
    if (missing != timed.failures.end() && !m_hasSeenGpu) {
        if (m_depth == Depth::Gpu)
            throw Error(ErrorKind::Missing, missing->message);
        m_whyNoGpu = missing->message;
        m_lacksGpu = true;
        m_gpuRunner.stop();
        return inspected;
    }
    // The host's figures stay those of the first pass, which met the caches as the batch found them.
    for (size_t i = 0; i < timed.report.fusions.size(); ++i) {
        FusionReport& first = inspected.report.fusions[i];
        if (isPlanned(timed.report.fusions[i])) {
            timed.report.fusions[i].hostMs = std::move(first.hostMs);
            timed.report.fusions[i].compiles = std::move(first.compiles);
        } else {
            timed.report.fusions[i] = std::move(first);
        }
    }
    for (JobFailure& failure : inspected.failures)
        if (!failure.fusion || !hasFailed(timed, *failure.fusion))
            timed.failures.push_back(std::move(failure));
    timed.report.environment.merge(inspected.report.environment);
    requireTimes(timed);
    return timed;
}

} // namespace fuselens
