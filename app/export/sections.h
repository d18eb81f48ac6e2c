// What a document says of one fusion, before it has a format. Nothing here is escaped yet.
#pragma once

#include "engine/report/overview.h"

namespace fuselens {

struct Section {
    std::vector<Span> headlines; ///< These give the launches, the time, the verdict and the notes.
    std::vector<Table> tables;   ///< None of these is empty.
};

/// Returns what one compiler did with a row's fusion: its segments, cuts, kernels and check.
Section sectionOf(const Overview& overview, int row, const std::string& compiler);
/// Returns the tables of times, which hold all the compilers side by side.
std::vector<Table> timeTablesOf(const FusionReport& fusion);

/// Lists a row for each fusion that has something to show, with the one that loses the most time first.
std::vector<int> fusionRowsOf(const Overview& overview);
/// Returns "llama_09.py", or "train.py, forward_3" for one fusion of several.
std::string titleOfFusionRow(const Overview& overview, int row);

/// Returns "Recorded 2026-01-05T10:00:00Z: NVIDIA H100, planned for sm_90, …", and says whose kernels these are.
std::string provenanceOf(const Overview& overview);

} // namespace fuselens
