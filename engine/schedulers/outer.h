// Programs with column reductions. Resident blocks loop over the rows, and each thread keeps its own columns' sums.
#pragma once

#include "engine/schedulers/teams.h"

namespace fuselens {

/// With no row reduction, the columns are cut into tiles.
void scheduleOuter(Teams& teams);
/// With row reductions too, a block or a cluster has whole rows.
void scheduleInnerOuter(Teams& teams);

} // namespace fuselens
