// Which runs may go when a database is pruned.
#pragma once

#include "app/store/records.h"

namespace fuselens {

/// Of `runs`, newest first, all but the first `keep`, those started at or after `spareFrom`, and the run that each name
/// stands for, since that may be somebody's baseline.
std::vector<int64_t> runsToPrune(const std::vector<RunRecord>& runs, size_t keep,
                                 const std::optional<std::string>& spareFrom);

} // namespace fuselens
