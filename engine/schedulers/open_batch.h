// Lets a kernel take the batch size as an argument. Either its grid grows with the batch, or its row loop does.
#pragma once

#include "engine/schedulers/schedule.h"

namespace fuselens {

/// Fits the Programs of one kernel to any batch size. It returns false if their schedule holds for one size only.
bool openBatch(const Context& context, std::vector<ScheduledProgram>& parts);

/// Says how the grid of a fitted Program grows with the batch. It is absent where the grid stays as it is.
std::optional<GridRule> gridRuleOf(const Context& context, const ScheduledProgram& part);

} // namespace fuselens
