// A Matmul node of a 16-bit type, seen as the matrices that lie in memory.
#pragma once

#include "engine/ir/tensor_cores.h"
#include "engine/lowering/epilogue.h"
#include "engine/lowering/program.h"

namespace fuselens {

/// One of the two operands. Its lines are the rows of the left one, or the columns of the right one.
struct MatrixOperand {
    NodeId base = noNode; ///< The operand views this node's memory.
    int64_t offset = 0;
    int64_t lines = 1;
    bool isTransposed = false; ///< Neighbouring lines are adjacent in memory. Otherwise neighbouring terms are.
    int64_t leading = 0;       ///< The stride of the axis that is not contiguous.
    int64_t batchStride = 0;

    /// Whether every contiguous run starts at a multiple of 16 bytes, as TMA and `cp.async` need.
    bool hasAlignedRuns() const { return leading % alignedRunElements == 0 && batchStride % alignedRunElements == 0; }
};

/// A warp of an epilogue computes a shallow product in squares of this side.
constexpr int shallowSquareSide = 32;
/// Each of its threads loads this many adjacent terms of an operand.
constexpr int termVectorElements = 4;

struct MatrixProduct {
    NodeId node = noNode;
    int64_t batches = 1;
    int64_t depth = 1; ///< Each result sums this many terms.
    MatrixOperand left;
    MatrixOperand right;

    int64_t rows() const { return left.lines; }
    int64_t columns() const { return right.lines; }
    bool hasAlignedOperands() const { return left.hasAlignedRuns() && right.hasAlignedRuns(); }
    double flops() const { return 2 * double(batches * rows() * columns()) * double(depth); }
    /// Whether an epilogue can load those adjacent terms of the operand at once.
    bool hasTermVectors(const MatrixOperand& operand) const;
    /// Each distinct element of the two operands is counted once.
    int64_t operandElements() const;
};

MatrixProduct matrixProductOf(const Context& context, NodeId product);

} // namespace fuselens
