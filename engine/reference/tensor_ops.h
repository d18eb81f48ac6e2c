// The Graph's ops on Tensors, each as one or a few jobs. Results are exact wherever every honest evaluation agrees.
#pragma once

#include "engine/ir/graph.h"
#include "engine/reference/tensor.h"

namespace fuselens {

using portable::Arithmetic;
using portable::ProductLatitude;

/// A one-pass form may add this many unit roundoffs to a sum's error. An online softmax rescales its sum whenever the
/// maximum rises. The allowances for a mean and a variance are in resources/reference/tallies.cuh.
constexpr double onlineSumUnits = 64;

/// Where and how one node is computed.
struct Computation {
    Machine& machine;
    Arithmetic arithmetic = Arithmetic::Bounded;
    uint64_t seed = 0;            ///< It seeds a trial's errors.
    bool roundsAsWritten = false; ///< An add, a multiply or a multiply-add gives exactly its correctly rounded result.

    /// Whether a result needs no ranges. `isExactOp` means that the op has one honest result for exact operands.
    bool isExact(bool isExactOp, std::span<const Tensor> operands) const;
    portable::Rounding rounding(DType type, bool isExactOp, std::span<const Tensor> operands) const;
};

/// `to` has `from`'s shape, or `from` has rank 0.
void copyInto(Machine& machine, const Tensor& to, const Tensor& from);
Tensor denseCopy(Machine& machine, const Tensor& x, bool exact);
/// It is a view where it can be, and otherwise a copy.
Tensor reshaped(Machine& machine, const Tensor& x, const Shape& sizes);

/// The result takes the memory of an operand that nothing else holds. `sameOperands` marks an op such as x · x.
Tensor elementwise(const Computation& computation, Op op, DType type, std::vector<Tensor> operands,
                   bool sameOperands = false);

/// `rewriteUnits` is as in portable::Fold.
Tensor reduce(const Computation& computation, Reduction reduction, const Tensor& x, const Axes& axes,
              double rewriteUnits = 0);
/// Computes Mean or SquaredDeviations, with a result of `type`.
Tensor moment(const Computation& computation, Reduction reduction, const Tensor& x, const Axes& axes, DType type);
Tensor scan(const Computation& computation, Reduction reduction, const Tensor& x, int axis);
Tensor sort(const Computation& computation, const Tensor& x, int axis, bool descending);
/// The operands are as for Kind::Matmul.
Tensor matmul(const Computation& computation, std::span<const Tensor> operands, const ProductLatitude& latitude);
/// The operands are as for Kind::Gather and Kind::Scatter.
Tensor gather(const Computation& computation, std::span<const Tensor> operands, int axis);
Tensor scatter(const Computation& computation, std::span<const Tensor> operands, int axis, bool accumulate);

} // namespace fuselens
