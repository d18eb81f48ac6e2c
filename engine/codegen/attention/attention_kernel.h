// Writes the CUDA source of attention, or of its gradients.
#pragma once

#include "engine/codegen/kernel_text.h"
#include "engine/schedulers/attention.h"

namespace fuselens {

/// `summary` is the kernel's comment.
GeneratedKernel generateAttention(KernelText& kernel, const AttentionWork& work, const AttentionSchedule& schedule,
                                  const std::string& summary);

} // namespace fuselens
