// Turns the result of a job into the records that the store keeps and a batch reports.
#pragma once

#include "app/job/job.h"
#include "app/store/records.h"

namespace fuselens {

/// Returns a record for each fusion, which has passed or failed. One more, which has failed, stands for the script if
/// that failed as a whole or was read only in part.
std::vector<CaseRecord> recordsOf(const JobResult& result, const std::string& script);

} // namespace fuselens
