// Scheduled Parts to CUDA source.
#pragma once

#include "engine/codegen/kernel_text.h"
#include "engine/schedulers/schedule.h"

namespace fuselens {

/// One kernel in which each Part has a range of blocks, and after it any that finishes column sums.
std::vector<GeneratedKernel> generateKernels(const Context& context, const std::vector<Part>& parts,
                                             const KernelMemory& memory, bool precise);

} // namespace fuselens
