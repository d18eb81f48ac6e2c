#include "app/cli/inputs.h"

#include "app/job/fusion_choice.h"
#include "app/job/other_compilers.h"
#include "app/job/sharing.h"
#include "app/store/store.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <set>

namespace fuselens {
namespace {

/// Picks the job's fusion from a recorded run, and sets the job's dumps beside it. It keeps its plan and its times.
JobResult inspectRecorded(const Report& report, const Job& job) {
    JobResult result{report};
    try {
        narrowToFusion(result.report, job.onlyFusion);
    } catch (const Error& error) {
        return {.failures = {{error.kind(), error.what()}}};
    }
    if (job.dumps.empty())
        return result;
    const Outcome outcome =
        importDumps(job.dumps, {}, result.report, job.hosts, {.timeoutSeconds = job.timeoutSeconds});
    if (outcome.end != Outcome::End::Done)
        result.failures.push_back({outcome.failure.kind, outcome.failure.message});
    return result;
}

} // namespace

std::filesystem::path databasePath(const Options& options) {
    return options.database.empty() ? defaultDatabasePath() : std::filesystem::path(options.database);
}

JobResult examineInput(const ScriptFile& input, const Job& job, RunnerClient& runner, Console& console,
                       const std::string& status, const std::stop_token& stop) {
    if (input.report && job.request.action == Request::Action::Inspect && job.request.against.empty())
        return inspectRecorded(*input.report, job);
    const JobObserver observer{
        .onPhase =
            [&](const std::string& phase, int fusion, int fusions) {
                console.setStatus(fmt::format("{}{}{}: {}…", status, input.path.filename().string(),
                                              fusions > 1 ? fmt::format(", fusion {} of {}", fusion + 1, fusions) : "",
                                              phase));
            },
        .onOutput = [&](std::string_view bytes) { console.relay(bytes); }};
    JobResult result = runOnInput(input, job, runner, observer, stop);
    console.setStatus("");
    return result;
}

Report sharedReport(const Report& report, const Options& options, Console& console, const std::string& scriptName) {
    SharedReport shared = forSharing(report, options.keepValues, scriptName);
    for (const std::string& note : shared.notes)
        console.remark(shared.report.scriptPath + ": note: " + note, Ink::Warning);
    return std::move(shared.report);
}

int reportFailures(const JobResult& result, const std::string& file, Console& console) {
    const std::vector<std::string> keys = fusionKeys(result.report);
    std::set<std::string> said;
    int exitCode = 0;
    for (const JobFailure& failure : result.failures) {
        const std::string text = describe(failure, file);
        const bool needsName = failure.fusion && keys.size() > 1 && failure.kind != ErrorKind::Missing;
        if (said.insert(text).second)
            console.remark(needsName ? fmt::format("{} (in {})", text, keys[*failure.fusion]) : text, Ink::Bad);
        exitCode = std::max(exitCode, static_cast<int>(failure.kind));
    }
    return exitCode;
}

} // namespace fuselens
