// What a document says of one fusion, before it has a format. Nothing here is escaped yet.
#pragma once

#include "engine/report/report.h"
#include "engine/report/table.h"

namespace fuselens {

struct Findings {
    std::vector<Span> headlines; ///< These give the launches, the time, the verdict and the notes.
    std::vector<Table> tables;   ///< None of these is empty.
};

/// Returns what one compiler did: its segments, cuts, kernels and check.
Findings findingsOf(const FusionReport& fusion, const std::string& compiler);
/// Returns the tables of times, which hold all the compilers side by side.
std::vector<Table> timeTablesOf(const FusionReport& fusion);

/// Returns "Recorded 2026-01-05T10:00:00Z: NVIDIA H100, planned for sm_90, …", and says whose kernels these are.
std::string provenanceOf(const Report& report);

} // namespace fuselens
