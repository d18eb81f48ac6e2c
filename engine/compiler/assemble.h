// Turns segments into a Plan: a buffer for each tensor in memory, and a schedule, source and steps for each segment.
#pragma once

#include "engine/compiler/planner.h"
#include "engine/segmenter/segmenter.h"

namespace fuselens {

/// Fills in all of `plan` but its graph.
void assemble(const Context& context, const LaidOutGraph& laidOut, Segmentation segmentation,
              const PlanOptions& options, Plan& plan);

} // namespace fuselens
