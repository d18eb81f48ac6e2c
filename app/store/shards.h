// Runs that are parts of one batch, and runs that come from other databases. Each function works inside a write.
#pragma once

#include "app/store/database.h"

namespace fuselens {

/// Makes one run of every complete set of finished shards that share a name and a count, taking the newest of each.
void joinShards(Database& database);

/// Copies the run unless `into` holds all of it already; an earlier, partial copy is replaced. True when it copied.
bool copyRun(const Database& from, int64_t run, Database& into);

} // namespace fuselens
