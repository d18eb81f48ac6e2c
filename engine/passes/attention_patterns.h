// Finds attention among a simplified Graph's matrix products, whether `sdpfa_fwd` or the script has spelled it out.
#pragma once

#include "engine/ir/attention.h"

#include <functional>

namespace fuselens {

/// A product whose left operand is an elementwise function of other products, perhaps through a softmax.
struct AttentionPattern {
    NodeId product = noNode;
    DType type = DType::Half; ///< All the matrices have this type, or are widened from it.
    Weighing weighing = Weighing::AsGiven;
    NodeId weights = noNode;    ///< This is what enters the softmax, if there is one.
    bool isTransposed = false;  ///< The left operand is the transpose of `weights`.
    std::vector<NodeId> scores; ///< These are the one or two products that `weights` is a function of.
    std::vector<NodeId> inside; ///< These nodes depend on `scores`, up to `weights`. They ascend.
    /// The softmax's result, and then each step from it to the left operand: a cast, a reshape, a multiplication, a
    /// division, or a choice between it and 0.
    std::vector<NodeId> afterSoftmax;
    NodeId logSumExp = noNode;
};

/// The patterns, in the Graph's order, whose scores nothing else needs. `admits` may decline a pattern.
std::vector<AttentionPattern> findAttention(const Graph& graph,
                                            const std::function<bool(const AttentionPattern&)>& admits);

/// Whether a node is a reshape that changes only the batch axes.
bool reshapesBatch(const Graph& graph, const Node& node);
/// Whether a node is a permutation that swaps only the last two axes.
bool transposesMatrices(const Node& node);
/// The value of a floating node whose elements are all one constant.
std::optional<double> uniformValueOf(const Graph& graph, NodeId id);

} // namespace fuselens
