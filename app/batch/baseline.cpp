#include "app/batch/baseline.h"

#include "engine/platform/error.h"

namespace fuselens {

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

Baseline baselineOf(const Store& store, int64_t run) {
    std::map<int64_t, std::vector<CaseRecord>> recordsByReport;
    for (StoredCase& stored : store.cases(run))
        recordsByReport[stored.report].push_back(std::move(stored.record));
    Baseline baseline;
    for (const auto& [report, records] : recordsByReport)
        if (ScriptDigests digests = digestsOf(store.report(report), records); !digests.empty())
            baseline[records.front().script] = std::move(digests);
    return baseline;
}

} // namespace fuselens
