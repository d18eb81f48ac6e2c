// Writes the CUDA source of scheduled Programs.
#pragma once

#include "engine/codegen/kernel_text.h"

namespace fuselens {

/// Returns one kernel in which each Program has a range of blocks, and after it any kernel that finishes column sums.
std::vector<GeneratedKernel> generateKernels(const Context& context, const std::vector<ScheduledProgram>& parts,
                                             const KernelMemory& memory, bool precise);

// Each type of schedule has a skeleton, which writes one Program's code. The variable `block` is already defined.
void writeSkeleton(KernelText& kernel, const ScheduledProgram& part, const RowSchedule& schedule);
void writeSkeleton(KernelText& kernel, const ScheduledProgram& part, const TileSchedule& schedule);
void writeSkeleton(KernelText& kernel, const ScheduledProgram& part, const ProductSchedule& schedule);
void writeSkeleton(KernelText& kernel, const ScheduledProgram& part, const TensorCoreSchedule& schedule);

} // namespace fuselens
