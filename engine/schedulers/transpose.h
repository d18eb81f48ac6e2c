// Programs with no reduction whose tensors are contiguous along two different axes. A block takes a tile; the element
// code runs along one axis, and accesses of the other layout pass through shared memory.
#pragma once

#include "engine/schedulers/schedule.h"

namespace fuselens {

/// In the flat run, some tensors are contiguous along a digit that has `extent` values and changes every `period`.
struct Transposition {
    int64_t period = 1;
    int64_t extent = 1;
    bool stagesFlat = false; ///< The tensors that lie the flat way pass through the tile, rather than these.
    bool joinsRuns = false;  ///< See Schedule.

    /// How many elements in a row are contiguous in the staged tensors, and in the others.
    int64_t stagedRun() const { return stagesFlat ? period : extent; }
    int64_t directRun() const { return stagesFlat ? extent : period; }
};

std::optional<Transposition> findTransposition(const Context& context, const Program& program);

/// The size of block that suits its tile, after so many spills.
int transposeThreads(const Context& context, const Program& program, const Transposition& transposition, int spills);

Part scheduleTranspose(const Context& context, const Program& flat, const Transposition& transposition, int threads,
                       const ScheduleOptions& options);

} // namespace fuselens
