// Programs with no reduction whose tensors are contiguous along two different axes. A block takes a tile; the element
// code runs along one axis, and accesses of the other layout pass through shared memory.
#pragma once

#include "engine/schedulers/schedule.h"

namespace fuselens {

/// In the flat run, some tensors are contiguous along a digit that has `extent` values and changes every `period`.
struct Transposition {
    int64_t period = 1;
    int64_t extent = 1;
    bool otherIsLarger = false; ///< More bytes lie that way than the flat way.
};

std::optional<Transposition> findTransposition(const Context& context, const Program& program);

/// The size of block that suits its tile, after so many spills.
int transposeThreads(const Context& context, const Program& program, const Transposition& transposition, int spills);

Part scheduleTranspose(const Context& context, Program program, const Transposition& transposition, int threads,
                       const ScheduleOptions& options);

/// Whether an access of a tiled Program goes through the tile.
bool isStaged(const IndexAlgebra& algebra, const Frame& frame, Index offset);

} // namespace fuselens
