#include "app/batch/job_records.h"

#include "engine/report/statistics.h"

namespace fuselens {

std::vector<CaseRecord> recordsOf(const JobResult& result, const std::string& script) {
    std::vector<CaseRecord> records = recordsOf(result.report, script);
    CaseRecord whole{.script = script, .status = CaseStatus::Failed, .findings = result.report.omissions};
    for (const JobFailure& failure : result.failures) {
        CaseRecord& record = failure.fusion ? records[*failure.fusion] : whole;
        record.status = CaseStatus::Failed;
        record.findings.push_back(describe(failure, script));
    }
    for (CaseRecord& record : records) {
        const FusionReport& fusion = result.report.fusions[*record.position];
        if (record.status != CaseStatus::Failed && !isPlanned(fusion) && !isOnlyDump(fusion)) {
            record.status = CaseStatus::Failed;
            record.findings.emplace_back("it was never reached, after the script's other failure");
        }
    }
    if (!whole.findings.empty())
        records.push_back(std::move(whole));
    return records;
}

} // namespace fuselens
