#include "app/batch/batch.h"

#include "app/batch/job_records.h"
#include "app/diff/matching.h"
#include "app/system/files.h"
#include "app/system/machine.h"
#include "engine/report/json.h"

#include <algorithm>
#include <thread>

namespace fuselens {
namespace {

/// Returns the shard's share of the scripts, and of those that only the baseline has, which get no path. Dealing them
/// out in order of name needs no agreement between shards, and spreads a folder of heavy ones.
std::vector<ScriptFile> shareOf(const Batch& batch) {
    std::map<std::string, ScriptFile> all;
    for (const ScriptFile& script : batch.scripts)
        all[script.name] = script;
    if (batch.baseline)
        for (const auto& [name, digests] : *batch.baseline)
            all.try_emplace(name, ScriptFile{.name = name});
    std::vector<ScriptFile> share;
    int turn = 0;
    for (const auto& [name, script] : all)
        if (turn++ % batch.shard.count == batch.shard.index - 1)
            share.push_back(script);
    return share;
}

class BatchRun {
public:
    BatchRun(const Batch& batch, const BatchObserver& observer)
        : m_batch(batch), m_observer(observer), m_share(shareOf(batch)), m_rules(batch.rules),
          m_measurer(batch.job, batch.depth, {.onOutput = observer.onOutput}) {
        m_rules.expectsTimes = batch.depth >= Depth::GpuIfPresent;
        m_rules.comparisons = 0;
        if (batch.baseline)
            for (const auto& [name, digests] : *batch.baseline)
                m_rules.comparisons += digests.size();
    }

    BatchResult run() {
        {
            std::vector<std::jthread> workers(std::min<size_t>(m_batch.jobs, m_share.size()));
            for (std::jthread& worker : workers)
                worker = std::jthread([this] { work(); });
        }
        if (m_error)
            std::rethrow_exception(m_error);
        std::ranges::stable_sort(m_result.records, {}, &CaseRecord::script);
        if (const std::string why = m_measurer.whyNotTimed(); !why.empty())
            m_result.notes.push_back("Only the exact checks ran: " + why.substr(0, why.find(". ")));
        if (std::ranges::count(m_batch.job.request.against, "compile") > 0)
            m_result.notes.emplace_back("Inductor was not compared: a batch only times it, and only on a GPU. To gate "
                                        "its plans, save `inspect --against compile --json` before and after, and run "
                                        "`diff --exit-code` on the two");
        return std::move(m_result);
    }

private:
    void work() {
        RunnerClient runner;
        try {
            for (size_t next = m_next++; next < m_share.size() && !m_stop.stop_requested(); next = m_next++)
                handOn(judge(m_share[next], runner));
        } catch (...) {
            const std::scoped_lock lock(m_mutex);
            if (m_stop.request_stop())
                m_error = std::current_exception();
        }
    }

    ScriptResult judge(const ScriptFile& script, RunnerClient& runner) {
        ScriptResult result{script.name, {.createdAt = timestamp()}};
        const Clock::time_point start = Clock::now();
        if (!script.path.empty()) {
            JobResult measured = m_measurer.measure(script, runner, m_stop.get_token());
            result.records = recordsOf(measured, script.name);
            result.report = std::move(measured.report);
        }
        if (m_batch.baseline)
            compare(result, script, runner);
        const std::chrono::duration<double> elapsed = Clock::now() - start;
        for (CaseRecord& record : result.records)
            record.seconds = elapsed.count() / static_cast<double>(result.records.size());
        return result;
    }

    void compare(ScriptResult& result, const ScriptFile& script, RunnerClient& runner) {
        const auto found = m_batch.baseline->find(script.name);
        ScriptDigests earlier = found == m_batch.baseline->end() ? ScriptDigests() : found->second;
        // Failed fusions are matched too, so that they are not also reported as missing.
        ScriptDigests current;
        for (const CaseRecord& record : result.records)
            if (record.position)
                current[record.fusion] = digestOf(result.report.fusions[*record.position], result.report.environment);
        const std::map<std::string, std::string> partners = matchFusions(earlier, current);

        std::vector<ScriptDigests> rounds; // One fresh measurement serves all of the script's suspects.
        for (CaseRecord& record : result.records) {
            if (record.status == CaseStatus::Failed)
                continue;
            const Remeasure remeasure = [&](int round) {
                while (std::ssize(rounds) <= round) {
                    const JobResult again = m_measurer.measure(script, runner, m_stop.get_token(), true);
                    rounds.push_back(digestsOf(again.report, recordsOf(again, script.name)));
                }
                const auto digest = rounds[round].find(record.fusion);
                return digest == rounds[round].end() ? std::nullopt : std::optional(digest->second);
            };
            if (const auto partner = partners.find(record.fusion); partner != partners.end()) {
                if (partner->second != record.fusion)
                    record.notes.push_back("it is " + partner->second + " in the baseline");
                applyGate(record, earlier.at(partner->second), current.at(record.fusion), m_rules, remeasure);
                continue;
            }
            record.status = CaseStatus::New;
            for (const std::string& key : possiblePartners(earlier, current, partners, record.fusion)) {
                CaseRecord trial = record;
                applyGate(trial, earlier.at(key), current.at(record.fusion), m_rules, remeasure);
                if (!isBad(trial.status))
                    continue;
                record = std::move(trial);
                record.status = CaseStatus::Failed;
                record.findings.push_back("the baseline is too old to tell whether this is " + key +
                                          " or a new fusion. Save it again from the earlier scripts");
                break;
            }
        }
        // A script that failed as a whole has been reported once already.
        if (std::ranges::count(result.records, std::string(), &CaseRecord::fusion) > 0)
            return;
        for (const auto& [key, earlierKey] : partners)
            earlier.erase(earlierKey);
        // A check may tell more sets of values apart than the exact checks do, since it reads with real PyTorch.
        std::erase_if(earlier, [&](const auto& entry) { return hasTwin(entry, current); });
        for (const auto& [key, digest] : earlier)
            result.records.push_back({.script = script.name,
                                      .fusion = key,
                                      .status = CaseStatus::Missing,
                                      .findings = {script.path.empty() ? "the baseline's script is gone"
                                                                       : "the script no longer has this fusion"}});
    }

    void handOn(const ScriptResult& result) {
        const std::scoped_lock lock(m_mutex);
        if (m_stop.stop_requested())
            return;
        if (m_observer.onScript)
            m_observer.onScript(result, ++m_done, m_share.size());
        m_result.records.insert(m_result.records.end(), result.records.begin(), result.records.end());
    }

    const Batch& m_batch;
    const BatchObserver& m_observer;
    const std::vector<ScriptFile> m_share;
    GateRules m_rules;
    Measurer m_measurer;
    std::atomic<size_t> m_next = 0;
    std::stop_source m_stop;

    std::mutex m_mutex; ///< Guards what follows, and the observer.
    size_t m_done = 0;
    BatchResult m_result;
    std::exception_ptr m_error;
};

} // namespace

std::string suiteHashOf(const Batch& batch) {
    std::map<std::string, std::string> hashes;
    for (const ScriptFile& script : batch.scripts) {
        try {
            hashes[script.name] = stableHash(script.report ? toJson(*script.report) : readScriptFile(script.path));
        } catch (const Error&) {
            hashes[script.name] = "unreadable"; // It fails when its turn comes.
        }
    }
    std::string all = std::string(fuselensVersion()) + baselineToJson(batch.baseline.value_or(Baseline()));
    for (const auto& [name, hash] : hashes)
        all.append(name).append(hash);
    return stableHash(all);
}

BatchResult runBatch(const Batch& batch, const BatchObserver& observer) {
    return BatchRun(batch, observer).run();
}

} // namespace fuselens
