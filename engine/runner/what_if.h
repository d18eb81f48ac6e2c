// Makes the compiler follow a Case's WhatIf. A choice that cannot be followed is an Error(BadInput) with the reason.
#pragma once

#include "engine/compiler/planner.h"
#include "engine/runtime/kernel_compiler.h"

namespace fuselens {

/// The Case's Graph, with a boundary at each forced cut.
Graph bindWithCuts(const Case& source);

/// Plans with the choices as overrides, and refuses those that the schedule did not take or the GPU cannot launch.
Plan planWithChoices(const Graph& graph, PlanOptions options, const std::vector<ScheduleChoice>& choices);

/// Compiles each edit, and puts it in the place of the kernel that it names, in a Plan that has been compiled.
void applyEdits(Plan& plan, const std::vector<KernelEdit>& edits, const Target& target, KernelCompiler& compiler);

} // namespace fuselens
