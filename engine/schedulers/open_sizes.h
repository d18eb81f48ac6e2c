// Lets the schedulers serve open sizes without knowing of them. An open Program is given the counts of a bucket's
// largest member, is scheduled like any other, and then has its grid and its loops fitted to the true counts.
#pragma once

#include "engine/ir/symbols.h"
#include "engine/schedulers/schedule.h"

namespace fuselens {

/// One block sums a tile of open columns down this many rows, as over a batch, so that one kernel serves every length.
/// With more rows, a short length would leave most of the GPU idle.
constexpr int64_t fewSummedRows = 64;

/// Returns nothing if a schedule holds for one size only. The overall result is as for `scheduleKernel`.
std::optional<std::vector<ScheduledProgram>> scheduleOpenKernel(const Context& context, Symbols& symbols,
                                                                std::vector<Program> programs,
                                                                const ScheduleOptions& options);

} // namespace fuselens
