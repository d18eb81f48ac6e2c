#include "app/batch/job_records.h"
#include "app/cli/commands.h"
#include "app/cli/inputs.h"
#include "app/job/job_pool.h"
#include "app/job/scripts.h"
#include "app/store/store.h"
#include "app/terminal/report_text.h"
#include "app/terminal/summary.h"
#include "app/text/escape.h"
#include "engine/report/experiment_text.h"
#include "engine/report/json.h"
#include "engine/report/sentences.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

namespace fuselens {
namespace {

/// Where there are more fusions, only the Overview is printed. A higher limit buries it under pages of segments.
constexpr size_t maxFusionsInFull = 6;

Job jobOf(const Options& options) {
    Job job = options.job;
    if (options.verb == Verb::Inspect) {
        job.request.against = options.against.value_or(std::vector<std::string>());
        return job;
    }
    job.request.action = options.verb == Verb::Check ? Request::Action::Check : Request::Action::Profile;
    job.request.tune = options.verb == Verb::Tune;
    if (!job.request.tune)
        job.request.against = options.against.value_or(std::vector<std::string>{"eager"});
    const std::string& script = job.request.againstScript;
    const auto exists = [](const std::string& path) { return ::access(path.c_str(), F_OK) == 0; };
    if (!script.empty() && job.hosts.remote.empty() && !exists(script) && !exists(script.substr(0, script.rfind(':'))))
        throw Error(ErrorKind::BadInput, script + ": no such file");
    return job;
}

bool hasRun(const FusionReport& fusion) {
    return fusion.check || !fusion.timings.empty();
}

/// Whether something is missing, such as the GPU, for which every other script would fail too.
bool cannotRunAnything(const JobResult& result) {
    const auto missing = std::ranges::find(result.failures, ErrorKind::Missing, &JobFailure::kind);
    return missing != result.failures.end() && missing->fusion && std::ranges::none_of(result.report.fusions, hasRun);
}

/// Carries out `inspect`, `check`, `profile` or `tune` on its scripts.
class Examination {
public:
    Examination(const Options& options, Console& console)
        : m_options(options), m_console(console), m_scripts(findInputs(options.paths)),
          m_isRecording(options.verb == Verb::Profile || !options.database.empty()) {
        if (m_scripts.empty())
            throw Error(ErrorKind::BadInput, fmt::format("{}: it holds no *.py files", options.paths.front()));
        // A database that will be refused is refused before the work. A new one waits until there is something to keep.
        if (std::error_code ignored; m_isRecording && std::filesystem::exists(databasePath(options), ignored))
            openStore();
    }

    int run() {
        const Job job = jobOf(m_options);
        const auto examine = [&](size_t i, RunnerClient& runner, const std::stop_token& stop) {
            return examineInput(m_scripts[i], job, runner, m_console,
                                m_scripts.size() > 1 ? progressBar(m_taken, m_scripts.size()) + " " : "", stop);
        };
        runInPool(m_scripts.size(), m_options.jobs > 0 ? m_options.jobs : defaultWorkers(job.request), examine,
                  [&](size_t i, JobResult& result) {
                      if (!m_hasRun && m_options.verb != Verb::Inspect && cannotRunAnything(result)) {
                          m_exitCode = reportFailures(result, m_scripts[i].path, m_console);
                          return false;
                      }
                      take(m_scripts[i], result);
                      ++m_taken;
                      return true;
                  });
        if (m_taken < m_scripts.size())
            return m_exitCode;
        conclude();
        // The default peer is left out with a note, but one that was asked for by name is needed.
        // nvFuser's own runner has said so already.
        const bool namesPyTorch =
            m_options.against && std::ranges::count(*m_options.against, "nvfuser") < std::ssize(*m_options.against);
        if (namesPyTorch && m_hasAskedPeers && !m_environment.contains("torch"))
            throw Error(ErrorKind::Missing,
                        "--against needs PyTorch: install it, or name a Python that has it with --python");
        return m_exitCode;
    }

private:
    void openStore() {
        if (!m_store)
            m_store.emplace(databasePath(m_options), Store::Mode::CreateIfMissing);
    }

    void take(const ScriptFile& script, JobResult& result) {
        const std::vector<CaseRecord> records = recordsOf(result, script.name);
        const bool hasPlan = result.report.model || std::ranges::any_of(result.report.fusions, isPlanned);
        const bool hasDump = std::ranges::any_of(result.report.fusions, isOnlyDump);
        m_environment.insert(result.report.environment.begin(), result.report.environment.end());
        m_hasRun = m_hasRun || std::ranges::any_of(result.report.fusions, hasRun);
        m_hasAskedPeers = m_hasRun || m_hasAskedPeers || (hasPlan && m_options.verb == Verb::Inspect && !script.report);
        summarise(script, result, records);
        if (!m_options.json)
            show(script, result);
        // A Report that is read later should say why it is incomplete.
        for (const JobFailure& failure : result.failures)
            (failure.fusion ? result.report.fusions[*failure.fusion].notes : result.report.notes)
                .push_back(describe(failure, script.name));
        if (m_options.json && (hasPlan || hasDump)) {
            const bool isOneOfSeveral = m_scripts.size() > 1;
            const Report shared =
                sharedReport(result.report, m_options, m_console, isOneOfSeveral && !script.report ? script.name : "");
            m_console.result(toJson(shared, isOneOfSeveral ? JsonStyle::OneLine : JsonStyle::Indented) + "\n");
        }
        m_exitCode = std::max(m_exitCode, reportFailures(result, script.path, m_console));
        // A part that was left out fails the stored run, but here it is only a note.
        if (std::ranges::any_of(records,
                                [](const CaseRecord& record) { return record.position && isBad(record.status); }))
            m_exitCode = std::max(m_exitCode, findingExitCode);
        if (m_isRecording && (hasPlan || m_scripts.size() > 1)) {
            openStore();
            if (!m_run)
                m_run = m_store->beginRun({m_options.save});
            m_store->save(*m_run, script.name, result.report, records);
        }
    }

    void summarise(const ScriptFile& script, const JobResult& result, const std::vector<CaseRecord>& records) {
        const std::string workload = std::filesystem::path(script.name).replace_extension();
        for (const CaseRecord& record : records) {
            if (!record.position) {
                if (!result.failures.empty())
                    m_summary.addFailure(workload);
                continue;
            }
            const FusionReport& fusion = result.report.fusions[*record.position];
            if (isOnlyDump(fusion))
                continue;
            m_summary.add(result.report.fusions.size() > 1 ? workload + "::" + record.fusion : workload, fusion,
                          isBad(record.status) && !isWrong(fusion));
        }
    }

    /// Checking or timing many scripts takes long, so each is printed as it ends. Otherwise the Overview comes first.
    bool printsAsItGoes() const { return m_options.table || (m_options.verb != Verb::Inspect && m_scripts.size() > 1); }

    /// Such a fusion is printed in full, however many others there are.
    static bool isWrongOrCompared(const FusionReport& fusion) {
        return isWrong(fusion) || std::ranges::any_of(fusion.others, [](const auto& entry) {
                   const OtherCompilation& other = entry.second;
                   return other.origin == OtherCompilation::Origin::Imported ||
                          (other.check && other.check->verdict == Verdict::Wrong);
               });
    }

    void printFusions(Page& page, size_t script, size_t fusionsInAll) {
        const Report& report = *m_shown[script].report;
        const std::vector<std::string> keys = fusionKeys(report);
        const Detail& detail = m_options.detail;
        const bool showsEach = fusionsInAll <= maxFusionsInFull || detail.everything || detail.ir || detail.cuda ||
                               detail.ptx || detail.sass;
        for (int i = 0; i < std::ssize(keys); ++i)
            if (const FusionReport& fusion = report.fusions[i]; showsEach || isWrongOrCompared(fusion))
                printFusion(page, m_scripts[script].path.string() + ": " + keys[i], fusion,
                            argumentsOfFusion(report, i, m_shown[script].isNarrowed, m_shown[script].file), detail,
                            printsAsItGoes() || fusionsInAll > 1 || keys.size() > 1);
        m_hasLeftOut = m_hasLeftOut || !showsEach;
    }

    void show(const ScriptFile& script, const JobResult& result) {
        const Report& report = result.report;
        m_shown.push_back({script.name, std::make_shared<Report>(report), failuresToShow(report, result.failures)});
        m_shown.back().isNarrowed = !m_options.job.onlyFusion.empty();
        // One of several Reports in a file has no path of its own.
        if (std::error_code ignored; !script.report || std::filesystem::exists(script.path, ignored))
            m_shown.back().file = script.path;
        m_showsOthers = m_showsOthers || hasOtherCompilers(report);
        m_hasPlans = m_hasPlans || report.model || std::ranges::any_of(report.fusions, [](const FusionReport& fusion) {
                         return !compilersOf(fusion).empty();
                     });
        if (printsAsItGoes()) {
            Page page = m_options.table ? Page() : m_console.resultPage();
            printFusions(page, m_shown.size() - 1, report.model ? report.fusions.size() : 0);
            // With --table, standard output holds only the table, so the details go to standard error.
            if (m_options.table)
                m_console.relay(page.text());
            else
                m_console.result(page.text());
        }
        for (const std::string& note : report.notes)
            m_console.remark(script.path.string() + ": note: " + note, Ink::Warning);
    }

    void printAll() {
        Page page = m_console.resultPage();
        printOverview(page, overviewOf(m_shown, titleOfInputs(m_options.paths)), m_options.detail);
        size_t fusions = 0;
        for (const ScriptReport& script : m_shown)
            fusions += script.report->model || m_shown.size() > 1 ? script.report->fusions.size() : 1;
        for (size_t script = 0; script < m_shown.size() && !printsAsItGoes(); ++script)
            printFusions(page, script, fusions);
        if (printsAsItGoes() && m_hasRun) {
            page.table(0, m_summary.table());
            page.blank();
        }
        if (m_hasLeftOut)
            page.paragraph(0, "--verbose prints every row, and each fusion's segments and cuts.", Ink::Faint);
        printFooter(page, m_environment, m_showsOthers);
        m_console.result(page.text());
    }

    void conclude() {
        if (m_options.table)
            m_console.result(fmt::format("{}\n{}. {}\n", markdownOf(m_summary.table()),
                                         forMarkdown(describeEnvironment(m_environment)), provenanceNotice));
        else if (m_hasPlans)
            printAll();
        if (m_run) {
            m_store->finishRun(*m_run);
            m_console.remark(fmt::format("Recorded as run {} in {}", *m_run, databasePath(m_options).string()),
                             Ink::Faint);
        }
    }

    const Options& m_options;
    Console& m_console;
    const std::vector<ScriptFile> m_scripts;
    const bool m_isRecording;
    std::atomic<size_t> m_taken = 0;
    std::optional<Store> m_store;
    std::optional<int64_t> m_run;
    Summary m_summary;
    std::map<std::string, std::string> m_environment;
    std::vector<ScriptReport> m_shown;
    bool m_hasPlans = false;
    bool m_hasLeftOut = false; ///< Some fusions were not printed in full.
    bool m_showsOthers = false;
    bool m_hasRun = false;
    bool m_hasAskedPeers = false;
    int m_exitCode = 0;
};

} // namespace

int examineScripts(const Options& options, Console& console) {
    return Examination(options, console).run();
}

} // namespace fuselens
