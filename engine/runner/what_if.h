// Makes the compiler follow a Case's WhatIf. A choice that cannot be followed is an Error(BadInput) with the reason.
#pragma once

#include "engine/compiler/link.h"
#include "engine/runner/what_if_graph.h"
#include "engine/runtime/kernel_compiler.h"

namespace fuselens {

/// What a fusion is planned from. All three must outlive it.
struct FusionToPlan {
    const Definition& definition;
    std::span<const InputDescription> inputs;
    const PlanOptions& options;
};

/// A fusion whose kernels have been written, but not yet compiled by NVRTC or linked.
struct PlannedFusion {
    Graph bound;
    SegmentedGraph segmented; ///< Its options hold the choices.
    std::vector<CompiledSegment> segments;
};

/// Follows all of the choices but the edits. `bound` is what `bindWhatIf` gives for them.
PlannedFusion planWhatIf(const FusionToPlan& fusion, const WhatIf& whatIf, Graph bound);
PlannedFusion planWhatIf(const FusionToPlan& fusion, const WhatIf& whatIf);

/// Compiles each edit, and puts it in the place of the kernel that it names, in a Plan that has been compiled.
void applyEdits(Plan& plan, const std::vector<KernelEdit>& edits, const Target& target, KernelCompiler& compiler);

} // namespace fuselens
