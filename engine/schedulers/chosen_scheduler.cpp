#include "engine/schedulers/chosen_scheduler.h"

#include "engine/schedulers/reframe.h"

#include <algorithm>

namespace fuselens {

std::vector<std::string> schedulersThatCanTake(const Scheduling& scheduling) {
    const Program& program = scheduling.result.program;
    const Footprint& footprint = scheduling.result.footprint;
    if (!program.products.empty() || !program.rowScans.empty() || !program.columnReductions.empty())
        return {};
    // A transpose needs tensors that are contiguous along different axes, and then it is the default.
    if (!program.reduces())
        return {"pointwise"};
    if (program.space.rows == 1 || program.space.groups > 1)
        return {};
    std::vector<std::string> names = {footprint.isPersistent() ? "inner persistent" : "inner reduction",
                                      "outer persistent"};
    if (program.stages == 1 && !footprint.isPersistent() && !gathers(program) &&
        !program.space.sizes.elements().isOpen())
        names.emplace_back("outer reduction");
    return names;
}

bool runChosenScheduler(const Scheduling& scheduling) {
    ScheduledProgram& result = scheduling.result;
    const std::string& name = scheduling.options.scheduler;
    if (std::ranges::count(result.otherSchedulers, name) == 0)
        return false;
    if (name == "pointwise")
        return schedulePointwise(scheduling);
    if (name == "outer reduction") {
        result.program = withRowsAsColumns(scheduling.context.algebra, std::move(result.program));
        result.footprint = footprintOf(scheduling.context, result.program);
        return scheduleOuterReduction(scheduling);
    }
    // The other schedulers divide the Programs among themselves by whether neighbouring threads should take rows.
    result.footprint.isColumnMajor = name == "outer persistent";
    result.footprint.isWhollyColumnMajor &= result.footprint.isColumnMajor;
    if (name != "outer persistent")
        return scheduleInnerPersistent(scheduling) || scheduleStreamedRows(scheduling);
    ScheduleOptions unstaged = scheduling.options;
    unstaged.overrides[knobs::staged.name] = 0;
    return scheduleOuterPersistent(
        {scheduling.context, unstaged, scheduling.limits, result, scheduling.mayUseSharedMemory});
}

} // namespace fuselens
