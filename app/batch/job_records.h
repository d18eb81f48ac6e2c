// From how a job went to the records that the store keeps and a batch reports.
#pragma once

#include "app/job/job.h"
#include "app/store/records.h"

namespace fuselens {

/// A record for each fusion, and one for the script if that failed as a whole. Each is passed or failed.
std::vector<CaseRecord> recordsOf(const JobResult& result, const std::string& script);

} // namespace fuselens
