// Plans a Graph that has no script behind it, under a what-if's choices of schedule.
#pragma once

#include "engine/runner/what_if.h"

namespace fuselens {

inline Plan planWithChoices(const Graph& graph, const PlanOptions& options,
                            const std::vector<ScheduleChoice>& choices) {
    PlannedFusion planned = planWhatIf({Definition(), {}, options}, {.choices = choices}, graph);
    return link(planned.segmented, std::move(planned.segments));
}

} // namespace fuselens
