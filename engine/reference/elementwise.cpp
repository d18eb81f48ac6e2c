#include "engine/reference/tensor_ops.h"

#include <algorithm>

namespace fuselens {
namespace {

/// Whether exact operands leave the op only one honest result.
bool isExactOp(Op op, DType operandType, bool roundsAsWritten) {
    using enum Op;
    if (!isFloating(operandType) || infoOf(op).rule == TypeRule::Predicate)
        return op != Signbit;
    constexpr std::array exact = {Set,   Cast, Where, Neg,  Abs,     Ceil,    Floor,    Round,
                                  Trunc, Frac, Relu,  Sign, Minimum, Maximum, Nextafter};
    constexpr std::array correctlyRounded = {Add, Sub, Mul, MulAdd, MulSub, AddMul, SubMul};
    return std::ranges::count(exact, op) > 0 || (roundsAsWritten && std::ranges::count(correctlyRounded, op) > 0);
}

bool changesNoValue(DType from, DType to) {
    return from == to || (isFloating(from) && to >= DType::Float && to > from) ||
           (!isFloating(from) && !isFloating(to) && to > from);
}

/// Row-major strides, but 0 along the axes on which every operand repeats.
Shape compactStrides(Shape sizes, std::span<const Tensor> operands) {
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
        const auto repeats = [&](const Tensor& x) { return x.sizes.empty() || x.strides[axis] == 0; };
        if (std::ranges::all_of(operands, repeats))
            sizes[axis] = std::min<int64_t>(sizes[axis], 1);
    }
    Shape strides = denseStrides(sizes);
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        strides[axis] *= sizes[axis] != 1;
    return strides;
}

bool canHold(const Tensor& x, DType type, const Shape& sizes, const Shape& strides, bool exact) {
    const portable::Planes types = planeTypes(type, exact);
    bool sameLayout = x.sizes == sizes;
    for (size_t axis = 0; axis < sizes.size() && sameLayout; ++axis)
        sameLayout = sizes[axis] == 1 || x.strides[axis] == strides[axis];
    return sameLayout && x.memory.use_count() == 1 && x.isExact() == exact && x.planes.valueType == types.valueType &&
           x.planes.endType == types.endType;
}

void launch(Machine& machine, portable::ElementwiseJob job, std::span<const Tensor> operands, const Tensor& result) {
    std::vector<Shape> strides(portable::walkTensors);
    job.arity = static_cast<int>(operands.size());
    job.operation.isUnary = job.arity == 1;
    job.operation.zerosAreSigned = true;
    for (size_t i = 0; i < operands.size(); ++i) {
        job.operands[i] = operands[i].planes;
        job.operation.zerosAreSigned &= operands[i].planes.zerosAreSigned;
        strides[i] = operands[i].strides;
    }
    job.result = result.planes;
    strides.back() = result.strides;
    const Shape sizes = distinctSizes(result);
    job.walk = walkOver(sizes, strides);
    machine.run(job, elementCount(sizes));
}

} // namespace

bool Computation::isExact(bool isExactOp, std::span<const Tensor> operands) const {
    return arithmetic != Arithmetic::Bounded || (isExactOp && std::ranges::all_of(operands, &Tensor::isExact));
}

portable::Rounding Computation::rounding(DType type, bool isExactOp, std::span<const Tensor> operands) const {
    return {isExactOp && isExact(true, operands) ? Arithmetic::Declared : arithmetic, type, seed};
}

void copyInto(Machine& machine, const Tensor& to, const Tensor& from) {
    launch(machine, {.operation = {Op::Set, from.type}}, {&from, 1}, to);
}

Tensor denseCopy(Machine& machine, const Tensor& x, bool exact) {
    Tensor copy = newTensor(machine, x.type, x.sizes, exact);
    copyInto(machine, copy, x);
    return copy;
}

Tensor reshaped(Machine& machine, const Tensor& x, const Shape& sizes) {
    const std::optional<Tensor> view = reshapedView(x, sizes);
    return view ? *view : *reshapedView(denseCopy(machine, x, x.isExact()), sizes);
}

Tensor elementwise(const Computation& computation, Op op, DType type, std::vector<Tensor> operands, bool sameOperands) {
    const DType operandType = operands.back().type;
    if (op == Op::Set || (op == Op::Cast && changesNoValue(operandType, type))) {
        operands[0].type = type;
        return std::move(operands[0]);
    }
    const Shape sizes = std::ranges::max_element(operands, {}, [](const Tensor& x) { return x.sizes.size(); })->sizes;
    const Shape strides = compactStrides(sizes, operands);
    const bool exactOp = isExactOp(op, operandType, computation.roundsAsWritten);
    const bool exact = computation.isExact(exactOp, operands);

    const auto spare =
        std::ranges::find_if(operands, [&](const Tensor& x) { return canHold(x, type, sizes, strides, exact); });
    Tensor result = spare != operands.end() ? *spare : newTensor(computation.machine, type, sizes, strides, exact);
    result.type = type;
    result.planes.zerosAreSigned = op == Op::Cast && operands[0].planes.zerosAreSigned;
    launch(computation.machine,
           {.operation = {op, operandType, sameOperands},
            .rounding = computation.rounding(type, exactOp, operands),
            .isPredicate = infoOf(op).rule == TypeRule::Predicate},
           operands, result);
    return result;
}

} // namespace fuselens
