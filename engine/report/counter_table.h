// The hardware counters that `profile --counters` collects, and their table.
#pragma once

#include "engine/report/fusion_tables.h"

namespace fuselens {

/// These are NVIDIA's names, so Nsight Compute's `--metrics` takes them too.
const std::vector<std::string>& counterNames();

/// Has a line for each launch that has counters, of every compiler.
Table counterTable(const FusionReport& fusion);
/// Has one line, about one of a segment's kernels, or none if that has no counters.
Table counterFacts(const FusionReport& fusion, const std::string& compiler, int segment, int kernel);

} // namespace fuselens
