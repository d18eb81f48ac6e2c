// A kernel has one vector width for all its tensors. Where that keeps an access below 16 bytes, this says what set the
// width: an override, another tensor, the row's length or the schedule.
#pragma once

#include "engine/schedulers/schedule.h"

namespace fuselens {

/// Rewrites the `limit` of those accesses, and changes nothing else. `exact` is the same part as it is scheduled for
/// exact sizes, which is the one to look into, since that records no condition.
void explainVectorWidth(const Context& context, ScheduledProgram& part, const ScheduledProgram& exact,
                        const ScheduleFields& overrides);

} // namespace fuselens
