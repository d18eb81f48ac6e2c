// Programs that reduce along rows only.
#pragma once

#include "engine/schedulers/teams.h"

namespace fuselens {

/// The row passes through registers in steps, once for each sweep. Few rows are split across blocks.
void scheduleStreamed(Teams& teams);
/// The row stays in registers, in shared memory, or in that of a cluster.
void schedulePersistent(Teams& teams);
/// Neighbouring rows are neighbours in memory, and so go to neighbouring threads.
void scheduleAcrossLanes(Teams& teams, bool holds);

} // namespace fuselens
