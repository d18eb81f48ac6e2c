// Judges whether a Region makes a sensible kernel, with the very lowering that code generation will use. So the
// segmenter can never promise a kernel that cannot be written.
#pragma once

#include "engine/lowering/lower.h"
#include "engine/schedulers/rough_estimate.h"

namespace fuselens {

struct Trial {
    LoweredRegion lowered;
    RoughEstimate estimate;       ///< Its time is the cost model's where the Context prices schedules.
    std::vector<NodeId> unrolled; ///< See Region.
};

/// Lowers a single task, which is never refused.
Trial tryTask(const Context& context, const Region& region);

/// Lowers merged tasks, and refuses them unless their estimate beats `apartUs`.
Trial tryMerged(const Context& context, const Region& region, double apartUs);

/// The tensors and scalars that a kernel of these Programs takes.
int parameterCount(std::span<const Program> programs);

} // namespace fuselens
