#include "engine/schedulers/reduction.h"

#include "engine/schedulers/cost_model.h"
#include "engine/schedulers/inner.h"
#include "engine/schedulers/outer.h"

#include <algorithm>

namespace fuselens {
namespace {

/// Of column sums for one vector, which live in registers.
constexpr int mostSumBytes = 192;
/// Shifted lanes need a partial sum for each phase, which is too much traffic for fewer rows.
constexpr int64_t fewestRowsToShiftColumns = 256;
constexpr int64_t shortestLongRow = 2048;

/// Where a warp takes 32 rows, vectors serve only the tensors that are contiguous along a row. They are never shifted,
/// which would put neighbouring threads in different columns.
Vectorised pickLanesAcross(const Context& context, const Program& program, const ScheduleOptions& options) {
    const auto isAlong = [&](Index offset) {
        return stepOf(context.algebra, offset, program.frame.column) == 1 &&
               !staysInCache(context.algebra, program.frame, offset);
    };
    bool gains = false;
    forEachAccess(program, [&](Index offset, NodeId) { gains |= isAlong(offset); });
    return chooseLanes(context, program, {gains ? mostLanes >> std::min(options.spills, 3) : 1},
                       [&](Index offset, Dependence) { return isAlong(offset) ? 1.0 : 0.0; });
}

Vectorised pickLanes(const Context& context, const Part& part, const ScheduleOptions& options) {
    const Program& program = part.program;
    const Frame& frame = program.frame;
    const bool isAcross = part.footprint.rowsAreContiguous;
    if (const auto forced = static_cast<int>(options.pick("vector_width", 0)); forced > 0) {
        const bool shifts = options.pick("shift", !isAcross) != 0 && frame.columns % forced != 0 && frame.rows > 1;
        return vectorise(context, program, {forced, false, shifts ? forced : 0});
    }
    if (isAcross)
        return pickLanesAcross(context, program, options);
    const bool hasColumns = !program.columnReductions.empty();
    // Weights stay in L1, and a row loop loads them only once.
    const double weights = frame.rows == 1 ? 1 : hasColumns ? 0 : 0.15;
    // In a short odd row, the weights' ends are much of the work, and narrower vectors have less of them.
    const bool hasOddWeights =
        frame.rows > 1 && frame.columns % 2 != 0 && frame.columns < shortestLongRow &&
        std::ranges::any_of(
            program.values,
            [](const Value& value) { return value.kind == Value::Kind::Load && value.dependence == onColumn; });
    const int widest = std::min(hasOddWeights ? mostLanes / 2 : mostLanes,
                                mostSumBytes / std::max(part.footprint.accumulatorBytes, 1));
    const bool mayShift = !hasColumns || frame.rows >= fewestRowsToShiftColumns;
    return chooseLanes(context, program, {widest, false, mayShift ? mostLanes : 0}, [&](Index, Dependence dependence) {
        return !(dependence & onColumn) ? 0 : dependence & onRow ? 1 : weights;
    });
}

/// A row that just fits may not once each thread's share is rounded up and the warps have their slots.
bool overflowsShared(const Teams& teams) {
    const Schedule& schedule = teams.schedule;
    const int64_t elements =
        schedule.sharedRows == 1 ? int64_t{schedule.threads()} * schedule.vectorsPerThread * teams.width() : 0;
    return elements * teams.footprint.heldBytes + teams.exchangeBytes(schedule.columnBlocks) >
           teams.target.sharedPerBlock;
}

} // namespace

Part scheduleReduction(const Context& context, Program program, const ScheduleOptions& options) {
    Part part{.program = std::move(program)};
    part.footprint = footprintOf(context, part.program);
    const bool hasColumns = !part.program.columnReductions.empty();
    const bool fits =
        part.program.frame.columns * part.footprint.heldBytes <= rowCapacity(context.target, part.footprint);
    const bool holds = part.footprint.isPersistent() && (hasColumns || options.pick("hold", fits) != 0);
    if (!holds)
        part.footprint = footprintOf(context, part.program, false);
    part.along = pickLanes(context, part, options);

    Teams teams(context, part, options);
    if (hasColumns && part.program.stages == 0)
        scheduleOuter(teams);
    else if (hasColumns)
        scheduleInnerOuter(teams);
    else if (part.footprint.rowsAreContiguous)
        scheduleAcrossLanes(teams, holds);
    else if (holds)
        schedulePersistent(teams);
    else
        scheduleStreamed(teams);
    if (holds && !hasColumns && !part.footprint.rowsAreContiguous && overflowsShared(teams)) {
        ScheduleOptions rereading = options;
        rereading.overrides["hold"] = 0;
        return scheduleReduction(context, std::move(part.program), rereading);
    }
    if (part.along.lanes.shifted())
        part.why += " Rows do not start on a vector boundary, so each is read in aligned vectors with its ends masked.";
    return part;
}

} // namespace fuselens
