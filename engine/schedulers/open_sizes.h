// Lets the schedulers serve open sizes without knowing of them. An open Program is given the counts of a bucket's
// largest member, is scheduled like any other, and then has its grid and its loops fitted to the true counts.
#pragma once

#include "engine/ir/symbols.h"
#include "engine/schedulers/schedule.h"

namespace fuselens {

/// Returns nothing if a schedule holds for one size only. The overall result is as for `scheduleKernel`.
std::optional<std::vector<ScheduledProgram>> scheduleOpenKernel(const Context& context, Symbols& symbols,
                                                                std::vector<Program> programs,
                                                                const ScheduleOptions& options);

} // namespace fuselens
