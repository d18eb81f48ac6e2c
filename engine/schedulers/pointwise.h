// Programs with no reduction: one flat run of vectors, with no loop.
#pragma once

#include "engine/schedulers/schedule.h"

namespace fuselens {

Part schedulePointwise(const Context& context, Program program, int threads, const ScheduleOptions& options);

} // namespace fuselens
