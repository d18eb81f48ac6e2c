// What a document says of one fusion, before it has a format. Nothing here is escaped yet.
#pragma once

#include "app/text/page.h"
#include "engine/report/report.h"

namespace fuselens {

struct TitledTable {
    std::string title;
    Table table;
    std::string caption;
};

struct Findings {
    std::vector<Span> headlines;     ///< The launches, the verdict, the time, and the notes.
    std::vector<TitledTable> tables; ///< None is empty.
};

Findings findingsOf(const FusionReport& fusion);

/// "Recorded 2026-01-05T10:00:00Z: NVIDIA H100, planned for sm_90, …", and whose kernels these are.
std::string provenanceOf(const Report& report);

} // namespace fuselens
