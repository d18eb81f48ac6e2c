// Judges whether a matrix product should leave cuBLASLt for a generated kernel, which can take the ops after it too.
#pragma once

#include "engine/lowering/epilogue.h"
#include "engine/segmenter/trial.h"

namespace fuselens {

/// Whether the node is a product that the generated kernel can compute on this GPU, and that nobody has tied to
/// cuBLASLt.
bool canTakeEpilogue(const Context& context, NodeId id);

/// Estimates cuBLASLt's time for a product, with its launch.
double libraryUs(const Context& context, NodeId product);

/// Estimates the time of a kernel of its own for ops that read a product, which has just been stored.
double separateEpilogueUs(Context context, std::span<const Program> programs, NodeId product);

/// Lowers the epilogue of products that count as loaded in the region, and estimates the one kernel.
Trial tryEpilogue(const Context& context, const Region& region, KernelProducts products);

/// Refuses the one kernel unless its estimate is the lower, and clearly so if the product would leave cuBLASLt for it.
std::optional<Refusal> refuseSmallGain(const Context& context, KernelProducts products, double togetherUs,
                                       double apartUs, bool leavesLibrary);

} // namespace fuselens
