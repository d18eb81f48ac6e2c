// Replaces product, softmax and product by the nodes of ir/attention.h, so that the scores never reach memory. The
// three products of the backward pass that end in a gradient become such nodes too, each computing the scores again.
// None then needs atomics, so the gradients repeat bit for bit.
#pragma once

#include "engine/passes/copies.h"

namespace fuselens {

/// The result is absent if nothing was fused. A product stays as it is if even the smallest tiles would not fit in
/// `sharedBytes`, or if `choices` names another implementation for it.
std::optional<Graph> fuseAttention(const Graph& graph, int64_t sharedBytes, const ImplementationChoices& choices);

/// Attention with open sizes is left as separate products, which need no compile for each size but store the scores.
/// This records a limit on those, and fixes the sizes of any attention that is beyond it, so that it is fused after
/// all.
void limitOpenScores(const Graph& graph);

} // namespace fuselens
