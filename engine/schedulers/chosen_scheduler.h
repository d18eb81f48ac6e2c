// A what-if may choose any scheduler that gives right results for a Program, however badly it suits the layouts.
#pragma once

#include "engine/schedulers/scheduling.h"

namespace fuselens {

/// Lists the schedulers that a what-if may choose for a Program that has its Footprint, but no schedule yet.
std::vector<std::string> schedulersThatCanTake(const Scheduling& scheduling);

/// Returns false, and leaves the Program as it was, unless the options name one of those schedulers and it accepts.
bool runChosenScheduler(const Scheduling& scheduling);

} // namespace fuselens
