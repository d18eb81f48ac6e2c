// Planning with NVRTC's verdict in the loop: a segment whose kernels spill is scheduled again.
#pragma once

#include "engine/compiler/link.h"
#include "engine/runtime/kernel_compiler.h"

#include <functional>

namespace fuselens {

/// Gives a segment, by its number, compiled with other options.
using Reschedule = std::function<CompiledSegment(int number, const ScheduleOptions& options)>;

/// Compiles the segments' kernels with NVRTC, and fills in their registers, spills and occupancy. A segment that spills
/// is replaced by whichever of its retries spills least. One with overrides is left as it is, since a retry would
/// change other fields of a schedule that someone has chosen.
void compileKernels(std::vector<CompiledSegment>& segments, const Reschedule& reschedule, const Target& target,
                    KernelCompiler& compiler, CompileReport* log = nullptr);

/// Compiles the kernels as above, and links the segments. The Plan's "compile" time includes the retries.
Plan compilePlan(const SegmentedGraph& graph, std::vector<CompiledSegment> segments, KernelCompiler& compiler,
                 CompileReport* log = nullptr);

Plan compilePlan(const Graph& graph, const PlanOptions& options, KernelCompiler& compiler);

} // namespace fuselens
