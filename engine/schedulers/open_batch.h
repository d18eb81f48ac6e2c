// Lets a kernel take the batch size as an argument. Either its grid grows with the batch, or its row loop does.
#pragma once

#include "engine/schedulers/schedule.h"

namespace fuselens {

/// Fits the Parts of one kernel to any batch size. False if their schedule holds for one size only.
bool openBatch(const Context& context, std::vector<Part>& parts);

/// Of a Part that has been fitted: absent where the grid stays as it is.
std::optional<GridRule> gridRuleOf(const Context& context, const Part& part);

} // namespace fuselens
