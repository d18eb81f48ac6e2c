// Programs that reduce: along rows (streamed, or persistent where elements need the result), down columns, or both.
#pragma once

#include "engine/schedulers/schedule.h"

namespace fuselens {

Part scheduleReduction(const Context& context, Program program, const ScheduleOptions& options);

} // namespace fuselens
