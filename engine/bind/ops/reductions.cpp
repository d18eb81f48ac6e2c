// Reductions, and the scans that keep their running results.
#include "engine/bind/op_rules.h"
#include "engine/bind/ops/checks.h"
#include "engine/bind/ops/primitives.h"

#include <algorithm>
#include <limits>

namespace fuselens {
namespace {

Reduction reductionOf(std::string_view op) {
    return op.ends_with("sum")    ? Reduction::Sum
           : op.ends_with("prod") ? Reduction::Prod
           : op.ends_with("max")  ? Reduction::Max
                                  : Reduction::Min;
}

bool compares(Reduction reduction) {
    return reduction == Reduction::Max || reduction == Reduction::Min;
}

DType reducedType(const Call& call, const ValueInfo& x, const Axes& reduced) {
    if (compares(reductionOf(call.op()))) {
        requireOrdered(call, x);
        if (call.dtype().value_or(x.type) != x.type)
            call.fail("`dtype` must be Null; cast the input instead");
        return x.type;
    }
    if (const std::optional<DType> type = call.dtype())
        return *type;
    if (x.type == DType::Bool || x.type == DType::Int32)
        return DType::Int;
    const auto isExpanded = [&](int axis) { return x.axes[axis].role == Extent::Role::Expanded; };
    return call.op() == "sum" && std::ranges::any_of(reduced, isExpanded) ? computeTypeOf(x.type) : x.type;
}

Values inferReduction(Call& call) {
    const ValueInfo& x = call.tensor("arg");
    const Axes reduced = reducedAxes(call, x);
    return {reducedValue(x, reducedType(call, x, reduced), reduced, call.flag("keepdim"))};
}

/// Pads one axis with the complex number 1.
Parts padWithOnes(Parts z, int axis, int64_t front, int64_t back) {
    Shape before(z.re.rank(), 0);
    Shape after = before;
    before[axis] = front;
    after[axis] = back;
    return {pad(z.re, z.re.number(1.0), before, after), pad(z.im, z.im.number(0.0), before, after)};
}

/// The parts of a product depend on each other, so halves are multiplied until the axis has one element.
Parts complexProductAlong(Parts z, int axis) {
    if (z.re.shape()[axis] == 0)
        return padWithOnes(z, axis, 0, 1);
    for (int64_t size = z.re.shape()[axis]; size > 1; size = ceilDiv(size, 2)) {
        const int64_t half = ceilDiv(size, 2);
        const Parts second = z.map([&](Expr part) { return narrow(part, axis, half, size - half); });
        z = z.map([&](Expr part) { return narrow(part, axis, 0, half); }) * padWithOnes(second, axis, 0, size % 2);
    }
    return z;
}

Lowered lowerReduction(Call& call, Lowering& lowering) {
    const ValueInfo& result = call.result();
    const Reduction reduction = reductionOf(call.op());
    const Axes reduced = reducedAxes(call, call.tensor("arg"));
    Parts x = lowering.get(call.tensor("arg"), result.type);
    if (x.im && reduction == Reduction::Prod) {
        for (const int axis : reduced)
            x = complexProductAlong(x, axis);
        return {x.map([&](Expr part) { return reshape(part, result.sizes()); })};
    }
    if ((call.op() == "fmax" || call.op() == "fmin") && isFloating(result.type)) {
        constexpr double infinity = std::numeric_limits<double>::infinity();
        x.re = where(compute(Op::IsNan, x.re), x.re.number(call.op() == "fmax" ? -infinity : infinity), x.re);
    }
    x = x.map([&](Expr part) { return reduce(reduction, part, reduced); });
    return {x.map([&](Expr part) { return call.flag("keepdim") ? restore(part, result.sizes(), reduced) : part; })};
}

Values inferScan(Call& call) {
    const ValueInfo& x = call.tensor("arg");
    if (compares(reductionOf(call.op())))
        requireOrdered(call, x);
    requireFits(call, "init", x.type);
    ValueInfo result = tensorValue(x.type, x.axes);
    if (const int axis = call.axis("dim", x.rank()); x.rank() > 0)
        result.axes[axis] = Extent::made(x.axes[axis].size);
    return {result};
}

/// After the step of `distance`, each element holds the product of the 2 × distance elements that end at it.
Parts complexRunningProduct(Parts z, int axis) {
    const int64_t size = z.re.shape()[axis];
    for (int64_t distance = 1; distance < size; distance *= 2)
        z = z * padWithOnes(z, axis, distance, -distance);
    return z;
}

Expr scan(Reduction reduction, Expr x, int axis) {
    if (x.type() != DType::Bool)
        return x.with(x.graph->scan(reduction, x.id, axis));
    const bool any = reduction == Reduction::Sum || reduction == Reduction::Max;
    return cast(scan(any ? Reduction::Max : Reduction::Min, cast(x, DType::Int32), axis), DType::Bool);
}

Lowered lowerScan(Call& call, Lowering& lowering) {
    const ValueInfo& x = call.tensor("arg");
    const Reduction reduction = reductionOf(call.op());
    const int axis = call.axis("dim", x.rank());
    // The initial value joins before the result is rounded.
    const DType type = call.has("init") ? computeTypeOf(x.type) : x.type;
    Parts running = lowering.get(x, type);
    if (x.rank() > 0 && running.im && reduction == Reduction::Prod)
        running = complexRunningProduct(running, axis);
    else if (x.rank() > 0)
        running = running.map([&](Expr part) { return scan(reduction, part, axis); });
    if (call.has("init")) {
        constexpr Op combiners[] = {Op::Add, Op::Mul, Op::Maximum, Op::Minimum};
        running = primitive(combiners[static_cast<int>(reduction)], lowering.get(call.scalar("init"), type), running);
    }
    return {convert(running, type, x.type)};
}

} // namespace

RuleTable reductionRules() {
    RuleTable rules;
    for (const char* name : {"sum", "prod", "max", "min", "fmax", "fmin"})
        rules[name] = {inferReduction, lowerReduction};
    for (const char* name : {"cumsum", "cumprod", "cummax", "cummin"})
        rules[name] = {inferScan, lowerScan};
    return rules;
}

} // namespace fuselens
