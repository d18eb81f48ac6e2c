// What an experiment runs its Cases on. The command line and the window each make one, and share all that follows.
#pragma once

#include "app/job/job.h"

namespace fuselens {

class Workbench {
public:
    /// The runner must outlive it. Of `job`, the action is ignored.
    Workbench(Job job, RunnerClient& runner, JobObserver observer = {}, std::stop_token stop = {})
        : job(std::move(job)), m_runner(runner), m_observer(std::move(observer)), m_stop(std::move(stop)) {}

    Job job;
    /// Whether exports and minimized scripts keep real tensor values.
    bool keepValues = false;
    /// While this is not empty, `tryOnGpu` stays off the GPU. It fills this in itself when it finds none.
    std::string whyNoGpu;

    /// Does `action` to these Cases, as fusions of the script that `origin` was made from.
    JobResult run(const Report& origin, const std::vector<Case>& cases, Request::Action action);
    /// The same where there is a GPU. Elsewhere they are only inspected.
    JobResult tryOnGpu(const Report& origin, const std::vector<Case>& cases, Request::Action action);
    /// Reads `job.script`, and plans its fusions without compiling them.
    JobResult read(const std::vector<std::string>& variables = {});
    /// One exchange with the runner, for its last Partial. A failure is thrown.
    Partial ask(const Request& request);

    bool isCancelled() const { return m_stop.stop_requested(); }
    /// For a child process of the experiment's own.
    Supervision supervision() const;
    /// Names the step under way, in front of each phase.
    void enter(const std::string& step);

private:
    JobObserver stepObserver() const;

    RunnerClient& m_runner;
    JobObserver m_observer;
    std::stop_token m_stop;
    std::string m_step;
    bool m_hasSeenGpu = false;
};

/// The first failure as an Error, with the script's name and line in its message.
void throwIfFailed(const JobResult& result);

/// The fusion of that key (see `fusionKeys`) or number, from 0; the first for an empty name. Throws Error(BadInput).
int fusionNamed(const Report& report, const std::string& name);

/// The whole of `text` as a number; nothing otherwise.
std::optional<int64_t> wholeNumber(std::string_view text);

} // namespace fuselens
