// Which part of a Program each thread and each block takes, in the same terms for every kind of schedule, so that
// demand.cpp can count the work of them all in one way.
#pragma once

#include "engine/schedulers/schedule.h"
#include "engine/schedulers/warp_traffic.h"

namespace fuselens {

struct Coverage {
    WarpShape direct;
    WarpShape staged;
    int64_t tileRows = 1; ///< A block works on this tile at a time, so L1 holds what its warps share.
    int64_t tileColumns = 1;
    double iterations = 1;
    double steps = 1;
    double vectorsPerStep = 1;
    double rowsPerThread = 1; ///< A thread takes the same columns in so many rows, and loads their weights once.
    const Vectorised* stagedVectors = nullptr;
    bool isStagedFlat = false; ///< The staged accesses take the tile as one contiguous run.
};

/// The schedule must not be a TensorCoreSchedule. The result points into `part`.
Coverage coverageOf(const ScheduledProgram& part);

} // namespace fuselens
