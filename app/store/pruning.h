// Decides which runs may go when a database is pruned.
#pragma once

#include "app/store/records.h"

namespace fuselens {

/// Takes `runs` newest first. It spares the first `keep`, those that started at or after `spareFrom`, and those that a
/// name stands for: its newest run, which gives its verdict, and the runs from which its baseline comes.
std::vector<int64_t> runsToPrune(const std::vector<RunRecord>& runs, size_t keep,
                                 const std::optional<std::string>& spareFrom);

} // namespace fuselens
