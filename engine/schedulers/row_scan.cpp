// Schedules the Programs that scan along rows. A thread takes a single vector, so a row's elements are in thread order.
#include "engine/schedulers/scheduling.h"

#include <fmt/core.h>

#include <numeric>

namespace fuselens {

/// For example, a row of 64 floats goes to 16 threads with 4 elements each, and a block takes 16 rows.
bool scheduleRowScans(const Scheduling& scheduling) {
    constexpr int blockThreads = 256; // This is the block of a pointwise kernel, whose accesses these resemble.
    ScheduledProgram& result = scheduling.result;
    const IterationSpace& space = result.program.space;
    if (result.program.rowScans.empty())
        return false;
    const auto widest = static_cast<int>(std::gcd(space.columns, maxLanes));
    result.along = chooseLanes(scheduling.context, result.program, {widest},
                               [](Index, Dependence dependence) { return dependence & onColumn ? 1.0 : 0.0; });
    // A long row takes wider vectors than its accesses would like, so that two blocks fit on an SM if they can.
    if (result.along.vectors > maxBlockThreads / 2)
        result.along = vectorise(scheduling.context, result.program, {widest});
    const int64_t vectors = result.along.vectors;
    // A row group is a whole number of warps, or a fraction of one that shuffles can span.
    const bool sharesWarp = vectors < warpThreads && space.rows > 1;
    const auto rowThreads = static_cast<int>(sharesWarp ? nextPowerOfTwo(vectors) : roundUp(vectors, warpThreads));
    const int rows = space.rows == 1 ? 1 : std::max(blockThreads / rowThreads, 1);
    result.schedule = RowSchedule{.threadsPerRow = rowThreads,
                                  .rowsPerBlock = rows,
                                  .rowBlocks = ceilDiv(space.rows, rows),
                                  .registers = scheduling.choose(knobs::registers, scheduling.limits.registerCap)};
    result.scheduler = "scan";
    result.why = fmt::format("Each result depends on all the earlier elements of its row. A row of {} stays in the "
                             "registers of {} threads, which pass their running totals on.",
                             space.columns, rowThreads);
    return true;
}

} // namespace fuselens
