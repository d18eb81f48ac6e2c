// A Report's times in the Trace Event format, which Perfetto and chrome://tracing open.
#pragma once

#include "engine/report/report.h"

namespace fuselens {

/// Each fusion is a process, with a track for the host's phases and one for each timing. A Report holds durations
/// and no timestamps, so each track's slices are laid end to end from 0, and kernels have their median durations.
std::string traceOf(const Report& report, const std::vector<int>& fusions);

} // namespace fuselens
