// What an experiment runs its Cases on. The command line and the window each make one, and share all that follows.
#pragma once

#include "app/job/fusion_choice.h"
#include "app/job/job.h"

namespace fuselens {

class Workbench {
public:
    /// The runner must outlive the Workbench. The action of `job` is ignored.
    Workbench(Job job, RunnerClient& runner, JobObserver observer = {}, std::stop_token stop = {})
        : job(std::move(job)), m_runner(runner), m_observer(std::move(observer)), m_stop(std::move(stop)) {}

    Job job;
    /// Whether exports and minimized scripts keep real tensor values.
    bool keepValues = false;
    /// While this is not empty, `tryOnGpu` stays off the GPU. It fills this in itself when it finds none.
    std::string whyNoGpu;

    /// Does `action` to these Cases, as fusions of the script that `origin` was made from.
    JobResult run(const Report& origin, const std::vector<Case>& cases, Request::Action action);
    /// Does the same where there is a GPU. Elsewhere it only inspects the Cases.
    JobResult tryOnGpu(const Report& origin, const std::vector<Case>& cases, Request::Action action);
    /// Reads `job.script`, and plans its fusions without compiling them.
    JobResult read(const std::vector<std::string>& variables = {});
    /// Sends one Request to the runner, and returns its last Partial. It throws on failure.
    Partial ask(const Request& request);

    bool isCancelled() const { return m_stop.stop_requested(); }
    /// Returns the time limit and the callbacks for a process that the experiment starts itself.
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

/// Throws the first failure as an Error, with the script's name and line in its message.
void throwIfFailed(const JobResult& result);

} // namespace fuselens
