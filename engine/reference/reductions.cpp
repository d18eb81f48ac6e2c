#include "engine/ir/axes.h"
#include "engine/platform/error.h"
#include "engine/reference/tensor_ops.h"

#include <algorithm>

namespace fuselens {
namespace {

using portable::ReduceJob;

Op opOf(Reduction reduction) {
    if (isMoment(reduction))
        return Op::Add;
    ensure(reduction != Reduction::SumExp, "a reduction that one pass of the reference computes");
    return std::array{Op::Add, Op::Mul, Op::Maximum, Op::Minimum}[static_cast<size_t>(reduction)];
}

bool isExactFold(Reduction reduction, DType type) {
    return !isFloating(type) || reduction == Reduction::Max || reduction == Reduction::Min;
}

double identityOf(Reduction reduction, DType type) {
    if (reduction == Reduction::Max)
        return type == DType::Bool ? 0 : -portable::infinite();
    return reduction == Reduction::Min ? portable::infinite() : reduction == Reduction::Prod;
}

Shape selected(const Shape& sizes, const Axes& axes) {
    Shape some;
    for (const int axis : axes)
        some.push_back(sizes[axis]);
    return some;
}

/// `result` has x's rank, and for a reduction strides of 0 along `axes`.
void fold(const Computation& computation, ReduceJob::Pass lastPass, Reduction reduction, const Tensor& x,
          const Axes& axes, const Tensor& result, double rewriteUnits) {
    double copies = 1;
    for (const int axis : axes)
        copies *= x.strides[axis] == 0 ? x.sizes[axis] : 1;
    const Axes kept = otherAxes(axes, x.sizes.size());
    const int64_t rows = elementCount(selected(x.sizes, kept)), terms = elementCount(selected(x.sizes, axes));
    // Chunks of √terms balance the two passes, each of which goes through its terms one by one.
    const auto chunkTerms = std::max<int64_t>(256, std::llround(std::sqrt(terms)));
    const int64_t chunks = ceilDiv(terms, chunkTerms);
    const Block tallies = computation.machine.allocate(rows * (chunks - 1) * sizeof(portable::Tally));

    ReduceJob job = {.pass = ReduceJob::Pass::Tallies,
                     .fold = {.operation = {opOf(reduction), x.type},
                              .rounding = computation.rounding(result.type, isExactFold(reduction, x.type), {&x, 1}),
                              .rewriteUnits = rewriteUnits,
                              .copies = copies,
                              .moment = reduction == Reduction::Mean ? portable::Moment::Mean
                                        : isMoment(reduction)        ? portable::Moment::SquaredDeviations
                                                                     : portable::Moment::None},
                     .operand = x.planes,
                     .result = result.planes,
                     .rows = walkOver(x.sizes, kept, {x.strides, result.strides}),
                     .terms = walkOver(x.sizes, axes, {x.strides, result.strides}),
                     .rowCount = rows,
                     .termCount = terms,
                     .chunkTerms = chunkTerms,
                     .tallies = *tallies};
    const int64_t itemCost = std::min(terms, chunkTerms);
    computation.machine.run(job, rows * (chunks - 1), itemCost);
    job.pass = lastPass;
    computation.machine.run(job, lastPass == ReduceJob::Pass::Totals ? rows : rows * chunks, itemCost);
}

} // namespace

Tensor reduce(const Computation& computation, Reduction reduction, const Tensor& x, const Axes& axes,
              double rewriteUnits) {
    const Axes kept = otherAxes(axes, x.sizes.size());
    const Shape sizes = selected(x.sizes, kept);
    if (x.count() == 0)
        return broadcastView(scalarTensor(computation.machine, x.type, identityOf(reduction, x.type)), sizes, {});
    Tensor result =
        newTensor(computation.machine, x.type, sizes, computation.isExact(isExactFold(reduction, x.type), {&x, 1}));
    fold(computation, ReduceJob::Pass::Totals, reduction, x, axes, broadcastView(result, x.sizes, kept), rewriteUnits);
    return result;
}

Tensor moment(const Computation& computation, Reduction reduction, const Tensor& x, const Axes& axes, DType type) {
    const Axes kept = otherAxes(axes, x.sizes.size());
    Tensor result = newTensor(computation.machine, type, selected(x.sizes, kept), computation.isExact(false, {&x, 1}));
    ensure(x.count() > 0, "binding to have replaced the moments of an empty tensor");
    fold(computation, ReduceJob::Pass::Totals, reduction, x, axes, broadcastView(result, x.sizes, kept),
         portable::onePassMeanUnits);
    return result;
}

Tensor scan(const Computation& computation, Reduction reduction, const Tensor& x, int axis) {
    Tensor result =
        newTensor(computation.machine, x.type, x.sizes, computation.isExact(isExactFold(reduction, x.type), {&x, 1}));
    if (x.count() > 0)
        fold(computation, ReduceJob::Pass::Prefixes, reduction, x, {axis}, result, 0);
    return result;
}

} // namespace fuselens
