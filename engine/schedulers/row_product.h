// Programs with products of narrow matrices: a thread for each column, and a team for each row.
#pragma once

#include "engine/schedulers/schedule.h"

namespace fuselens {

Part scheduleRowProducts(Program program, const ScheduleOptions& options);

} // namespace fuselens
