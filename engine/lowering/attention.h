// Lowers the nodes of ir/attention.h. A kernel keeps a tile of some matrices' rows resident, and streams tiles of the
// others past it. In the forward pass the queries are resident, and the keys and values are streamed. For the gradients
// of the keys and values it is the other way round.
#pragma once

#include "engine/lowering/program.h"

namespace fuselens {

struct AttentionWork {
    /// scores = resident × streamedᵀ
    struct Scores {
        NodeId node = noNode;
        NodeId resident = noNode;
        int streamed = 0; ///< It is a position in AttentionWork::streamed.
    };
    /// result = weights × streamed
    struct Result {
        NodeId node = noNode;
        ValueId weights = 0; ///< This is what enters the softmax, if there is one.
        std::optional<ValueId> factor;
        int streamed = 0;
    };

    /// The function between the products. Its groups are the matrices of the batch, its rows those of the resident
    /// matrices, and its columns the rows of the streamed ones. It loads from Scores nodes, and stores nothing.
    Program program;
    std::vector<NodeId> streamed; ///< These are views of tensors in memory, and no two show the same elements.
    std::vector<Scores> scores;
    std::vector<Result> results; ///< There are no more of these than of `scores`, and only one with a softmax.
    Weighing weighing = Weighing::AsGiven;
    NodeId logSumExp = noNode;

    bool hasSoftmax() const { return weighing != Weighing::AsGiven; }
};

/// The tensors that must be in memory for an Attention or LogSumExp node. Its kernel computes the rest of its operands.
std::vector<NodeId> tensorsReadByAttention(const Graph& graph, const Layouts& layouts, NodeId id);

/// The nodes that the kernel with these results computes or views, ascending.
std::vector<NodeId> opsOfAttention(const Graph& graph, const Layouts& layouts, const std::vector<NodeId>& results);

AttentionWork lowerAttention(const Context& context, const std::vector<NodeId>& results);

} // namespace fuselens
