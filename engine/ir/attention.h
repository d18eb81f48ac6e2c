// Fused attention in a Graph. Only passes/attention.h makes these nodes, so a bound Graph has none.
//
//     Scores(a, b)                 a is [batch…, m, d] and b is [batch…, n, d], of one 16-bit type. The result is the
//                                  Float [batch…, m, n] of their rows' dot products.
//     Attention(x, values, factor) x is a Float [batch…, m, n], and the values are 16-bit [batch…, n, d]. The weights
//                                  are x times `constant`, put through `weighing` along each row, and then times the
//                                  optional Float factor, which has x's size. The result is weights × values, and lies
//                                  in memory in the order of `axes`. The weights may be rounded to the values' type, at
//                                  any scale.
//     LogSumExp(x)                 The Float [batch…, m] of log Σ exp(`constant` · x) along each row.
//
// Only elementwise ops and reshapes of the batch lie between Scores and x, and then perhaps one transposition. Nothing
// else uses them, so none of it is ever stored. Nodes with equal `slot` are the results of one kernel.
// The batch axes of these tensors may differ in shape: matrices are matched by their row-major position.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens {

/// `mma.sync` takes both 16-bit types from this architecture on.
constexpr int firstAttentionArch = 80;
/// A thread keeps its share of the results' rows in registers, which hold this many columns in all.
constexpr int64_t widestAttention = 256;
/// One tensor-core instruction covers this many rows, and this many terms of each sum.
constexpr int fragmentSide = 16;
/// Beside the tiles, a kernel's barriers and flags take at most this many bytes of shared memory.
constexpr int64_t attentionSharedOverhead = 512;

constexpr bool isSixteenBitFloat(DType type) {
    return type == DType::Half || type == DType::BFloat16;
}

/// Whether the tensor cores read this operand of one of the three nodes.
inline bool isMatrixOperand(const Node& node, size_t position) {
    return node.kind == Kind::Scores || (node.kind == Kind::Attention && position == 1);
}

/// The number of rows in each matrix of a batch.
inline int64_t matrixRows(const Shape& shape) {
    return shape[shape.size() - 2];
}

inline Shape batchShapeOf(const Shape& shape) {
    return {shape.begin(), shape.end() - 2};
}

/// The shape with the batch axes of `batched`, and the last two of `matrices`.
inline Shape withBatchOf(const Shape& batched, const Shape& matrices) {
    Shape shape = batchShapeOf(batched);
    shape.insert(shape.end(), matrices.end() - 2, matrices.end());
    return shape;
}

/// The permutation that transposes each matrix of a batch.
inline Axes transposingAxes(size_t rank) {
    Axes axes = identityAxes(rank);
    std::swap(axes[rank - 2], axes[rank - 1]);
    return axes;
}

} // namespace fuselens
