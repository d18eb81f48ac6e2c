// A check on the CPU can take minutes and many gigabytes, so the user hears of that before it starts.
#pragma once

#include "engine/runner/request_state.h"

namespace fuselens {

/// Refuses a check that cannot fit in the host's memory, and announces one that will take long. Both messages offer a
/// smaller size at which the fusion still binds.
void announceCostOnCpu(RequestState& state);

} // namespace fuselens
