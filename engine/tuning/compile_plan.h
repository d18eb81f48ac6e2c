// Planning with the compiler's verdict in the loop: a segment whose kernels spill is scheduled again.
#pragma once

#include "engine/compiler/planner.h"
#include "engine/runtime/kernel_compiler.h"

#include <functional>

namespace fuselens {

using Planner = std::function<Plan(const Graph&, const PlanOptions&)>;

/// Plans and compiles, keeping for each segment the attempt that spilled least. The Plan's kernels have their
/// registers, spills and occupancy, and its hostMs covers all attempts and has "compile".
Plan compilePlan(const Graph& graph, PlanOptions options, KernelCompiler& compiler, CompileReport* log = nullptr,
                 const Planner& planner = makePlan);

} // namespace fuselens
