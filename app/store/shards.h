// Runs that are parts of one batch, and runs that come from other databases. Each function works inside a write.
#pragma once

#include "app/store/database.h"

namespace fuselens {

/// Joins each complete set of shards into one run. A set shares a name, a count and a suite. It holds the newest
/// attempt at each shard, and is complete when all of those have finished.
void joinShards(Database& database);

/// Copies the run unless `into` holds all of it already; an earlier, partial copy is replaced. Returns whether it
/// copied.
bool copyRun(const Database& from, int64_t run, Database& into);

} // namespace fuselens
