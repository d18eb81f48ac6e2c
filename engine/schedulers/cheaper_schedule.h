// Lets the cost model overrule the schedulers' rules. The rules come from measurements, so their schedule stays unless
// another is priced clearly lower.
#pragma once

#include "engine/schedulers/demand.h"

namespace fuselens {

/// `byRule` and `demand` describe the Programs as they are scheduled with `options`, which choose nothing. Returns
/// those options with the cheapest other choice, and its reason.
std::optional<ScheduleOptions> findCheaperSchedule(const Context& context, std::span<const Program> programs,
                                                   const ScheduleOptions& options, const SegmentReport& byRule,
                                                   const KernelDemand& demand);

} // namespace fuselens
