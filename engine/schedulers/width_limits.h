// A kernel has one vector width for all its tensors. Where that keeps an access below 16 bytes, this says what set the
// width: an override, another tensor, the row's length or the schedule.
#pragma once

#include "engine/schedulers/schedule.h"

namespace fuselens {

/// Rewrites the `limit` of those accesses, and changes nothing else.
void explainVectorWidth(const Context& context, ScheduledProgram& part, const ScheduleFields& overrides);

} // namespace fuselens
