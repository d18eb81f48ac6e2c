#include "app/job/job.h"

#include "app/job/binary_formats.h"
#include "app/job/fusion_choice.h"
#include "app/job/model_work.h"
#include "app/job/other_compilers.h"
#include "app/job/reader.h"
#include "app/system/files.h"
#include "app/system/machine.h"
#include "engine/report/compilers.h"
#include "engine/report/validate.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// The runner cannot know how long the script took to read, so the job adds this host phase.
const std::string readPhase = "read";

Request withoutNvfuser(Request request) {
    std::erase(request.against, "nvfuser");
    return request;
}

/// One job under way: its result so far, and the clock and observer that all its steps share.
class Work {
public:
    Work(const Job& job, RunnerClient& runner, const JobObserver& observer, const std::stop_token& stop)
        : m_job(job), m_runner(runner), m_observer(observer),
          m_supervision{.timeoutSeconds = job.timeoutSeconds, .stop = stop, .onOutput = observer.onOutput} {
        m_supervision.onPhase = [this](const std::string& phase) {
            if (m_observer.onPhase)
                m_observer.onPhase(phase, m_fusion, static_cast<int>(report().fusions.size()));
        };
        report().createdAt = timestamp();
        report().environment["fuselens"] = fuselensVersion();
        report().environment["math"] = job.request.preciseMath ? "precise" : "fast";
        if (job.hosts.remote.empty() && !processorName().empty())
            report().environment["cpu"] = processorName();
    }

    JobResult finish(const std::function<void()>& steps) {
        try {
            steps();
        } catch (const Error& error) {
            m_result.failures.push_back({error.kind(), error.what(), error.line()});
        }
        return std::move(m_result);
    }

    /// Returns false when the job cannot go on.
    bool read() {
        const auto [file, function] = splitScriptName(m_job.script);
        report().scriptPath = std::filesystem::absolute(file).lexically_normal();
        if (isTrace(m_job.script)) {
            m_dumps.insert(m_dumps.begin(), m_job.script);
            return true;
        }
        requireScriptFile(file);
        m_runner.prepare(withoutNvfuser(m_job.request), m_job.hosts); // It starts up while the script is read.
        const bool valuesMatter = m_job.needsValues || m_job.request.action != Request::Action::Inspect;
        Reading reading = readScript(report().scriptPath, readerOptions(function), m_job.access, valuesMatter,
                                     m_job.hosts, m_supervision);
        report().scriptText = std::move(reading.text).value_or("");
        m_result.refusedPath = reading.outcome.failure.refusedPath;
        for (Case& source : reading.cases)
            add(std::move(source), reading.milliseconds / static_cast<double>(reading.cases.size()));
        report().notes = reading.outcome.done.notes;
        report().omissions = reading.outcome.done.omissions;
        if (reading.outcome.done.model)
            validate(*reading.outcome.done.model, report().fusions.size());
        report().model = withoutTimes(reading.outcome.done.model);
        const bool holdsOnlyDumps = reading.hasDumps && report().scriptText.empty() && reading.cases.empty();
        if (holdsOnlyDumps)
            m_dumps.insert(m_dumps.begin(), m_job.script);
        else if (reading.hasDumps)
            m_pastedDumps = file;
        if (reading.outcome.end == Outcome::End::Done && reading.cases.empty() && !holdsOnlyDumps && !report().model)
            throw Error(ErrorKind::BadInput, "the script defines no fusion");
        if (reading.outcome.end == Outcome::End::Done)
            narrowToFusion(report(), m_job.onlyFusion);
        return record(reading.outcome, std::nullopt);
    }

    void adopt(const Report& earlier) {
        report().scriptPath = earlier.scriptPath;
        report().scriptText = earlier.scriptText;
        report().notes = earlier.notes;
        report().omissions = earlier.omissions;
        report().model = withoutTimes(earlier.model);
        for (const FusionReport& fusion : earlier.fusions) {
            if (isOnlyDump(fusion)) {
                report().fusions.push_back(fusion);
                continue;
            }
            const auto read = fusion.hostMs.find(readPhase);
            add(fusion.source, read == fusion.hostMs.end() ? std::nullopt : std::optional(read->second));
        }
        narrowToFusion(report(), m_job.onlyFusion);
    }

    void serveAll() {
        for (; m_fusion < static_cast<int>(report().fusions.size()); ++m_fusion)
            if (FusionReport& fusion = report().fusions[m_fusion]; !isOnlyDump(fusion) && !serve(fusion))
                return;
        if (report().model && m_job.request.action == Request::Action::Profile && m_result.failures.empty())
            timeModel();
        if (!m_dumps.empty() || !m_pastedDumps.empty()) {
            record(importDumps(m_dumps, m_pastedDumps, report(), m_job.hosts, m_supervision), std::nullopt);
            publish();
        }
        const bool hasNoScript = !report().fusions.empty() && std::ranges::all_of(report().fusions, isOnlyDump);
        if (hasNoScript && m_job.request.action != Request::Action::Inspect)
            throw Error(ErrorKind::BadInput, "this file holds another compiler's dump, and no script to run. "
                                             "`fuselens inspect` shows it, and --compare sets it beside a script");
    }

private:
    Report& report() { return m_result.report; }

    void publish() {
        if (m_observer.onReport)
            m_observer.onReport(report());
    }

    Command readerOptions(const std::string& function) const {
        Command options;
        if (!function.empty())
            options = {"--function", function};
        for (const std::string& shape : m_job.shapes)
            options.insert(options.end(), {"--shape", shape});
        for (const std::string& variable : m_job.variables)
            options.insert(options.end(), {"--set", variable});
        return options;
    }

    void add(Case source, std::optional<double> readMs) {
        if (m_job.changeCase)
            source = m_job.changeCase(source);
        FusionReport& fusion = report().fusions.emplace_back();
        fusion.name = source.definition.name;
        fusion.source = std::move(source);
        if (readMs)
            fusion.hostMs[readPhase] = *readMs;
    }

    bool serve(FusionReport& fusion) {
        requireSelfContained(fusion.source.whatIf, m_job.access);
        Request request = withoutNvfuser(m_job.request);
        request.source = fusion.source;
        const std::map<std::string, double> readTime = fusion.hostMs;
        const Outcome outcome = m_runner.serve(request, m_job.hosts, m_supervision, [&](Partial&& partial) {
            fusion = std::move(partial.fusion);
            fusion.hostMs.insert(readTime.begin(), readTime.end());
            for (auto& [key, value] : partial.environment)
                report().environment[key] = std::move(value);
            publish();
        });
        fusion.notes.insert(fusion.notes.end(), outcome.done.notes.begin(), outcome.done.notes.end());
        if (!record(outcome, m_fusion))
            return false;
        const bool runsNvfuser = request.against != m_job.request.against && request.action != Request::Action::Inspect;
        if (!runsNvfuser || !isPlanned(fusion) || outcome.failure.kind == ErrorKind::Missing ||
            outcome.failure.kind == ErrorKind::BadInput)
            return true;
        const Clock::time_point start = Clock::now();
        const Outcome peer =
            runNvfuser(request, m_runner.forNvfuser(), m_job.hosts, m_supervision, fusion, report().environment);
        m_supervision.start += Clock::now() - start; // The script's time limit is not spent on nvFuser.
        publish();
        return record(peer, m_fusion);
    }

    void timeModel() {
        m_fusion = std::max(m_fusion - 1, 0);
        const Outcome outcome = timePyTorchWork(
            report(), withoutNvfuser(m_job.request), [&](const Request& request, const PartialSink& onPartial) {
                return m_runner.serve(request, m_job.hosts, m_supervision, onPartial);
            });
        record(outcome, std::nullopt);
    }

    /// Adds the outcome's failure, if it has one. Returns false when the job cannot go on.
    bool record(const Outcome& outcome, std::optional<int> fusion) {
        if (outcome.end == Outcome::End::Done)
            return true;
        if (outcome.end == Outcome::End::Cancelled) {
            m_result.cancelled = true;
            return false;
        }
        const Failure& failure = outcome.failure;
        // The reader binds a Case at `execute`, so it may have reported this same error already.
        std::erase_if(m_result.failures, [&](const JobFailure& earlier) {
            return !earlier.fusion && earlier.line == failure.line && earlier.message == failure.message;
        });
        m_result.failures.push_back({failure.kind, failure.message, failure.line, fusion, failure.isOutOfMemory});
        return outcome.end == Outcome::End::Failed || outcome.end == Outcome::End::Lost;
    }

    const Job& m_job;
    RunnerClient& m_runner;
    const JobObserver& m_observer;
    Supervision m_supervision;
    JobResult m_result;
    int m_fusion = 0;
    std::vector<std::filesystem::path> m_dumps = m_job.dumps;
    std::filesystem::path m_pastedDumps; ///< This is the script's own file, if it may hold dumps too.
};

} // namespace

JobResult runJob(const Job& job, RunnerClient& runner, const JobObserver& observer, const std::stop_token& stop) {
    Work work(job, runner, observer, stop);
    return work.finish([&] {
        if (work.read())
            work.serveAll();
    });
}

JobResult rerunJob(const Report& earlier, const Job& job, RunnerClient& runner, const JobObserver& observer,
                   const std::stop_token& stop) {
    Work work(job, runner, observer, stop);
    return work.finish([&] {
        work.adopt(earlier);
        work.serveAll();
    });
}

std::string describe(const JobFailure& failure, const std::string& file) {
    return failure.line > 0 ? fmt::format("{}:{}: {}", file, failure.line, failure.message)
                            : fmt::format("{}: {}", file, failure.message);
}

} // namespace fuselens
