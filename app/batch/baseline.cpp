#include "app/batch/baseline.h"

#include "app/diff/matching.h"
#include "engine/platform/error.h"

#include <set>

namespace fuselens {
namespace {

/// Carries the run's digests over into `baseline`, for the scripts in `wanted`, or for all if that is null. Returns
/// those of these scripts that have a failed case in this run too.
std::set<std::string> addRun(const Store& store, int64_t run, const std::set<std::string>* wanted, Baseline& baseline) {
    std::map<int64_t, std::vector<CaseRecord>> recordsByReport;
    std::set<std::string> failed;
    for (StoredCase& stored : store.cases(run)) {
        if (wanted != nullptr && !wanted->contains(stored.record.script))
            continue;
        if (stored.record.status == CaseStatus::Failed)
            failed.insert(stored.record.script);
        else if (stored.record.position)
            recordsByReport[stored.report].push_back(std::move(stored.record));
    }
    for (const auto& [report, records] : recordsByReport)
        carryOver(digestsOf(store.report(report), records), baseline[records.front().script]);
    return failed;
}

} // namespace

ScriptDigests digestsOf(const Report& report, const std::vector<CaseRecord>& records) {
    ScriptDigests digests;
    for (const CaseRecord& record : records) {
        if (!record.position || record.status == CaseStatus::Failed)
            continue;
        if (*record.position < 0 || *record.position >= std::ssize(report.fusions))
            throw Error(ErrorKind::BadInput, "the stored report of " + record.script + " lacks " + record.fusion);
        digests[record.fusion] = digestOf(report.fusions[*record.position], report.environment);
    }
    return digests;
}

void carryOver(const ScriptDigests& earlier, ScriptDigests& digests) {
    ScriptDigests unmatched = earlier;
    for (const auto& [key, earlierKey] : matchFusions(earlier, digests))
        unmatched.erase(earlierKey);
    for (auto& [key, digest] : unmatched) {
        // A fusion that has moved may have taken the key.
        std::string free = key;
        for (int use = 2; digests.contains(free); ++use)
            free = key.substr(0, key.rfind('#')) + "#" + std::to_string(use);
        digests[free] = std::move(digest);
    }
}

Baseline baselineOf(const Store& store, const std::string& nameOrNumber) {
    const RunRecord found = store.findRun(nameOrNumber);
    if (!found.isWhole())
        throw Error(ErrorKind::BadInput,
                    "run " + nameOrNumber + " cannot be a baseline: it never finished, or it is only one shard");
    Baseline baseline;
    if (found.name != nameOrNumber) {
        addRun(store, found.id, nullptr, baseline);
        return baseline;
    }
    std::optional<std::set<std::string>> failed;
    for (const RunRecord& run : store.runs())
        if (run.name == found.name && run.isWhole() && !run.isRejected() && !(failed && failed->empty()))
            failed = addRun(store, run.id, failed ? &*failed : nullptr, baseline);
    return baseline;
}

} // namespace fuselens
