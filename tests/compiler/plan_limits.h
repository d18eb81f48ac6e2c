// What must hold of every Plan, whatever its Graph: CUDA's limits on a launch, and a reason for each cut.
#pragma once

#include "engine/compiler/planner.h"

#include <gtest/gtest.h>

namespace fuselens {

/// Plans the Graph. A failure names the first limit that is broken, or the error that was thrown.
testing::AssertionResult plansWithinLimits(const Graph& graph, const PlanOptions& options = {});

} // namespace fuselens
