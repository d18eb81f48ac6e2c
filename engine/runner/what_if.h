// Makes the compiler follow a Case's WhatIf. A choice that cannot be followed is an Error(BadInput) with the reason.
#pragma once

#include "engine/bind/inputs.h"
#include "engine/compiler/link.h"
#include "engine/runtime/kernel_compiler.h"

namespace fuselens {

/// The Case's Graph, with a boundary at each forced cut.
Graph bindWithCuts(const Case& source);
Graph bindWithCuts(const Definition& original, std::span<const InputDescription> inputs, const std::vector<int>& cuts);

/// Gives "threads = 128 in segment 1".
std::string choiceText(const ScheduleChoice& choice);

/// Adds the choices to the Graph's overrides and compiles its segments. It refuses a choice that the schedule did not
/// take or that the GPU cannot launch.
std::vector<CompiledSegment> compileWithChoices(SegmentedGraph& graph, const std::vector<ScheduleChoice>& choices);

/// Segments the Graph, compiles its segments as above, and links them.
Plan planWithChoices(const Graph& graph, const PlanOptions& options, const std::vector<ScheduleChoice>& choices);

/// Compiles each edit, and puts it in the place of the kernel that it names, in a Plan that has been compiled.
void applyEdits(Plan& plan, const std::vector<KernelEdit>& edits, const Target& target, KernelCompiler& compiler);

} // namespace fuselens
