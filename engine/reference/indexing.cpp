#include "engine/ir/axes.h"
#include "engine/reference/tensor_ops.h"

#include <algorithm>

namespace fuselens {
namespace {

// Tallies are large, so a bigger scatter accumulates in slabs; thinner slabs would leave a GPU idle.
constexpr int64_t maxTallies = 1 << 23;

Tensor slabOf(const Tensor& x, int axis, int64_t start, int64_t thickness) {
    Shape starts(x.sizes.size(), 0), sizes = x.sizes;
    starts[axis] = std::min(start, sizes[axis]);
    sizes[axis] = std::min(thickness, sizes[axis] - starts[axis]);
    return slicedView(x, starts, sizes);
}

/// Accumulates along `axis`, in slabs cut along `cutAxis`.
Tensor scatterInSlabs(const Computation& computation, std::span<const Tensor> operands, int axis, int cutAxis) {
    const Tensor& base = operands[0];
    const int64_t size = base.sizes[cutAxis], thickness = std::max<int64_t>(1, maxTallies / (base.count() / size));
    Tensor whole =
        newTensor(computation.machine, base.type, base.sizes, computation.isExact(!isFloating(base.type), operands));
    for (int64_t start = 0; start < size; start += thickness) {
        const auto slab = [&](const Tensor& x) { return slabOf(x, cutAxis, start, thickness); };
        const Tensor part =
            scatter(computation, std::array{slab(base), slab(operands[1]), slab(operands[2])}, axis, true);
        copyInto(computation.machine, slab(whole), part);
    }
    return whole;
}

} // namespace

Tensor gather(const Computation& computation, std::span<const Tensor> operands, int axis) {
    const Tensor &source = operands[0], &positions = operands[1];
    Machine& machine = computation.machine;
    Tensor result = newTensor(machine, source.type, positions.sizes, computation.isExact(true, operands));
    Shape sourceStrides = source.strides;
    sourceStrides[axis] = 0;
    machine.run(portable::GatherJob{.type = source.type,
                                    .source = source.planes,
                                    .positions = positions.planes,
                                    .result = result.planes,
                                    .walk = walkOver(result.sizes, {sourceStrides, positions.strides, result.strides}),
                                    .axisSize = source.sizes[axis],
                                    .axisStride = source.strides[axis]},
                result.count());
    return result;
}

Tensor scatter(const Computation& computation, std::span<const Tensor> operands, int axis, bool accumulate) {
    using Pass = portable::ScatterJob::Pass;
    const Tensor &base = operands[0], &positions = operands[1], &values = operands[2];
    if (base.count() == 0 || positions.count() == 0)
        return base;
    for (const int other : otherAxes({axis}, base.sizes.size()))
        if (accumulate && base.count() > maxTallies && base.sizes[other] > 1)
            return scatterInSlabs(computation, operands, axis, other);
    Machine& machine = computation.machine;
    const bool exactOp = !accumulate || !isFloating(base.type);
    Tensor result = denseCopy(machine, base, computation.isExact(exactOp, operands));
    const Block tallies = machine.allocate(accumulate ? result.count() * sizeof(portable::Tally) : 0);

    const int64_t steps = positions.sizes[axis];
    portable::ScatterJob job = {.fold = {.operation = {Op::Add, base.type},
                                         .rounding = computation.rounding(base.type, exactOp, operands),
                                         .copies = 1},
                                .positions = positions.planes,
                                .values = values.planes,
                                .result = result.planes,
                                .lines = walkOver(positions.sizes, otherAxes({axis}, base.sizes.size()),
                                                  {positions.strides, values.strides, result.strides}),
                                .steps = steps,
                                .strides = {positions.strides[axis], values.strides[axis], result.strides[axis]},
                                .axisSize = base.sizes[axis],
                                .tallies = *tallies};
    const auto run = [&](Pass pass, int64_t items, int64_t itemCost) {
        job.pass = pass;
        machine.run(job, items, itemCost);
    };
    run(Pass::StartTallies, accumulate ? result.count() : 0, 1);
    run(accumulate ? Pass::Accumulate : Pass::Overwrite, positions.count() / steps, steps);
    run(Pass::StoreTotals, accumulate ? result.count() : 0, 1);
    return result;
}

Tensor sort(const Computation& computation, const Tensor& x, int axis, bool descending) {
    Machine& machine = computation.machine;
    const Axes rowAxes = otherAxes({axis}, x.sizes.size());
    Axes order = rowAxes;
    order.push_back(axis);
    const int64_t length = x.sizes[axis];
    portable::SortJob job = {.pass = portable::SortJob::Pass::Merge,
                             .keys = x.planes,
                             .rows = walkOver(x.sizes, rowAxes, {x.strides}),
                             .length = length,
                             .stride = x.strides[axis],
                             .descending = descending,
                             .width = 1};
    Tensor runs;
    do {
        const bool isLast = 2 * job.width >= length;
        Tensor merged = newTensor(machine, DType::Int, x.sizes, denseStrides(x.sizes, order), !isLast || x.isExact());
        job.runs = runs.planes.value;
        job.result = merged.planes;
        machine.run(job, x.count(), 16);
        runs = std::move(merged);
        job.width *= 2;
    } while (job.width < length);

    job.pass = portable::SortJob::Pass::Doubts;
    machine.run(job, runs.isExact() ? 0 : x.count() / length, length);
    return runs;
}

} // namespace fuselens
