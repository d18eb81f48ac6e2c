// Sorting and top-k. Both are always stable and sorted, which is one of the answers allowed when a script asks for
// less.
#include "engine/bind/op_rules.h"
#include "engine/bind/ops/checks.h"

namespace fuselens {
namespace {

Values inferArgsort(Call& call) {
    const ValueInfo& x = call.tensor("arg");
    requireOrdered(call, x);
    call.flag("descending");
    ValueInfo result = tensorValue(DType::Int, x.axes);
    if (const int axis = call.axis("dim", x.rank()); x.rank() > 0)
        result.axes[axis] = Extent::made(x.axes[axis].size);
    return {result};
}

Lowered lowerArgsort(Call& call, Lowering& lowering) {
    const Expr x = lowering.get(call.tensor("arg")).re;
    if (x.rank() == 0)
        return {lowering.number(DType::Int, false)};
    return {{x.with(x.graph->sort(x.id, call.axis("dim", x.rank()), call.flag("descending")))}};
}

Values inferTopk(Call& call) {
    const ValueInfo& x = call.tensor("arg");
    requireOrdered(call, x);
    requireRank(call, "arg", x, 1, anyRank);
    call.flag("largest");
    const int axis = call.axis("dim", x.rank());
    const OpenInteger k = call.integer("k");
    if (k && (*k < 0 || (x.axes[axis].known() && *k > x.axes[axis].size)))
        call.fail("`k` is {}, which is out of range for axis {} of {}", *k, axis, describe(x));
    std::vector<Extent> axes = x.axes;
    axes[axis] = Extent::made(k.value_or(unknownSize));
    return {tensorValue(x.type, axes), tensorValue(DType::Int, axes)};
}

Lowered lowerTopk(Call& call, Lowering& lowering) {
    const Expr x = lowering.get(call.tensor("arg")).re;
    const int axis = call.axis("dim", x.rank());
    const Expr order = x.with(x.graph->sort(x.id, axis, call.flag("largest")));
    const Expr positions = narrow(order, axis, 0, call.result().axes[axis].size);
    return {{gather(x, positions, axis)}, {positions}};
}

} // namespace

RuleTable orderRules() {
    return {{"argsort", {inferArgsort, lowerArgsort}}, {"topk", {inferTopk, lowerTopk}}};
}

} // namespace fuselens
