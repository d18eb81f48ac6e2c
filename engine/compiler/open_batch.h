// What a Plan as a whole needs in order to serve any batch size, beyond kernels that can.
#pragma once

#include "engine/passes/layouts.h"
#include "engine/plan/plan.h"

namespace fuselens {

/// Whether the batch is outermost in every tensor, so that no offset depends on its size.
bool batchLeadsEverywhere(const Graph& graph, const Layouts& layouts, int64_t batch);

/// Whether outputs alone need more memory for a larger batch, each spanning all of a new buffer.
bool onlyOutputsGrow(const Plan& plan);

/// The same kernels, with the sizes, bytes and grids of one batch size. `plan` is as the planner gave it.
Plan atBatch(Plan plan, int64_t size);

} // namespace fuselens
