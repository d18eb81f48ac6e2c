// A job: one script, from its text to its Report. The command line and the window both go through `runJob`.
#pragma once

#include "app/job/runner_client.h"
#include "app/job/script_access.h"

namespace fuselens {

struct Job {
    std::filesystem::path script;
    Request request;                 ///< It is sent for each Case in turn, with that Case as `source`.
    std::vector<std::string> shapes; ///< The sizes for a script that leaves them open; see `--shape`.
    Hosts hosts;
    double timeoutSeconds = 120;        ///< The limit for the whole script.
    bool needsValues = false;           ///< Real input values are read even to inspect, as the Cases will be run.
    std::vector<std::string> variables; ///< NAME=VALUE, each in place of the first value that the script gives it.
    ScriptAccess access;
    std::string onlyFusion; ///< If it is set, the job leaves out every other fusion; see `fusionNamed`.
    std::function<Case(const Case&)> changeCase; ///< If it is set, each Case that is read is replaced by its result.
    std::vector<std::filesystem::path> dumps;    ///< Other compilers' dumps and traces, to set beside the script.
};

/// Each is called on the job's thread, and may be empty.
struct JobObserver {
    /// `fusion` counts from 0 to `fusions`, which is 0 while the script is being read.
    std::function<void(const std::string& phase, int fusion, int fusions)> onPhase;
    /// What the script or a child prints, in arbitrary pieces.
    std::function<void(std::string_view)> onOutput;
    /// It receives all that is known so far.
    std::function<void(const Report&)> onReport;
};

struct JobFailure {
    ErrorKind kind = ErrorKind::Internal;
    std::string message;
    int line = 0;               ///< The script's line, or 0 when no line is to blame.
    std::optional<int> fusion;  ///< Its place in the Report; absent when the script as a whole failed.
    bool isOutOfMemory = false; ///< See Failure::isOutOfMemory.
};

struct JobResult {
    /// Holds every Case that was read. One that failed, or was never reached, has as much as was known of it: at least
    /// its name and source.
    Report report;
    std::vector<JobFailure> failures;
    bool cancelled = false;
    std::string refusedPath; ///< See Failure::refusedPath.
};

/// Blocks until the job ends or `stop` is requested. It does not throw for anything that a script or a child does, and
/// one fusion's failure does not stop the others.
JobResult runJob(const Job& job, RunnerClient& runner, const JobObserver& observer = {},
                 const std::stop_token& stop = {});

/// Does the same for the Cases of an earlier Report, and reads nothing. `job.script` and `job.shapes` are ignored.
JobResult rerunJob(const Report& earlier, const Job& job, RunnerClient& runner, const JobObserver& observer = {},
                   const std::stop_token& stop = {});

/// Returns "FILE:LINE: message".
std::string describe(const JobFailure& failure, const std::string& file);

} // namespace fuselens
