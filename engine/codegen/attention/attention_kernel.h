// Writes the CUDA source of attention, or of its gradients.
#pragma once

#include "engine/codegen/kernel_text.h"
#include "engine/schedulers/attention.h"

namespace fuselens {

/// The kernel comes last, after any that scans its mask. `summary` is its comment.
std::vector<GeneratedKernel> generateAttention(const Context& context, const AttentionWork& work,
                                               const AttentionSchedule& schedule, const KernelMemory& memory,
                                               bool precise, const std::string& summary);

} // namespace fuselens
