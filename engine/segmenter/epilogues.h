// Judges whether a matrix product should leave cuBLASLt for a generated kernel, which can take the ops after it too.
#pragma once

#include "engine/segmenter/trial.h"

namespace fuselens {

/// Whether the node is a product that the generated kernel can compute on this GPU, and that nobody has tied to
/// cuBLASLt.
bool canTakeEpilogue(const Context& context, NodeId id);

/// Lowers the epilogue of a product, which counts as loaded in the region. It is refused unless the estimate of the one
/// kernel beats `apartUs`.
Trial tryEpilogue(const Context& context, const Region& region, NodeId product, double apartUs);

} // namespace fuselens
