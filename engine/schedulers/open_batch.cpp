#include "engine/schedulers/open_batch.h"

#include "engine/ir/batch.h"

#include <algorithm>

namespace fuselens {
namespace {

bool grows(const Context& context, const ScheduledProgram& part) {
    return growsWith(context.batch, part.program.space.rows * part.program.space.columns);
}

} // namespace

bool openBatch(const Context& context, std::vector<ScheduledProgram>& parts) {
    if (std::ranges::none_of(parts, [&](const ScheduledProgram& part) { return grows(context, part); }))
        return true;
    const Program& program = parts[0].program;
    auto* rows = std::get_if<RowSchedule>(&parts[0].schedule);
    if (parts.size() > 1 || rows == nullptr || rows->repeats > 1)
        return false;
    RowSchedule& schedule = *rows;
    // Code generation leaves out a count of 1, so each count that grows is made at least 2.
    if (!program.reduces()) {
        schedule.reversed = false;
        schedule.columnBlocks = std::max<int64_t>(schedule.columnBlocks, 2);
        return program.space.columns / context.batch % parts[0].along.lanes.width == 0;
    }
    if (!program.columnReductions.empty())
        schedule.gridStrideIterations = std::max<int64_t>(schedule.gridStrideIterations, 2);
    else if (!schedule.loopsOverRows())
        schedule.rowBlocks = std::max<int64_t>(schedule.rowBlocks, 2);
    const bool hasScratchPerRow = program.stages > 0 && schedule.columnBlocks > 1 && !schedule.cluster;
    return !growsWith(context.batch, program.space.columns) && !hasScratchPerRow;
}

std::optional<GridRule> gridRuleOf(const Context& context, const ScheduledProgram& part) {
    if (!grows(context, part))
        return std::nullopt;
    const auto& schedule = std::get<RowSchedule>(part.schedule);
    if (schedule.loopsOverRows())
        return std::nullopt;
    if (!part.program.reduces())
        return GridRule{part.along.vectors / context.batch, int64_t{schedule.threads()} * schedule.vectorsPerThread, 1};
    return GridRule{part.program.space.rows / context.batch, schedule.rowsPerBlock, schedule.columnBlocks};
}

} // namespace fuselens
