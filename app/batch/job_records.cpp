#include "app/batch/job_records.h"

#include "engine/report/statistics.h"

namespace fuselens {

std::vector<CaseRecord> recordsOf(const JobResult& result, const std::string& script) {
    std::vector<CaseRecord> records = recordsOf(result.report, script);
    for (const JobFailure& failure : result.failures) {
        CaseRecord& record = failure.fusion ? records[*failure.fusion] : records.emplace_back(CaseRecord{script});
        record.status = CaseStatus::Failed;
        record.findings.push_back(describe(failure, script));
    }
    for (CaseRecord& record : records) {
        if (record.status != CaseStatus::Failed && !isPlanned(result.report.fusions[*record.position])) {
            record.status = CaseStatus::Failed;
            record.findings.emplace_back("it was never reached, after the script's other failure");
        }
    }
    return records;
}

} // namespace fuselens
