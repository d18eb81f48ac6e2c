// Means, variances and batch norm.
#include "engine/bind/op_rules.h"
#include "engine/bind/ops/checks.h"
#include "engine/bind/promotion.h"
#include "engine/ir/axes.h"

#include <algorithm>

namespace fuselens {
namespace {

struct Moments {
    Parts mean;
    Expr squares; ///< Σ |x − mean|²
    Size count = 1;
};

Moments momentsOf(Parts x, const Axes& reduced) {
    Moments moments{.count = countAlong(x.re.shape(), reduced)};
    moments.mean = x.map([&](Expr part) { return reduce(Reduction::Mean, part, reduced); });
    const Parts squares = x.map([&](Expr part) { return reduce(Reduction::SquaredDeviations, part, reduced); });
    moments.squares = x.im ? squares.re + squares.im : squares.re;
    return moments;
}

Expr varianceOf(const Moments& moments, double correction) {
    const Expr squares = moments.squares;
    // The usual corrections of 0 and 1 leave a whole number, and an open count is never below them.
    if (moments.count.isOpen() && (correction == 0 || correction == 1))
        return squares / sizeAs(*squares.graph, squares.type(), moments.count - static_cast<int>(correction));
    return squares / std::max(static_cast<double>(moments.count.fixed()) - correction, 0.0);
}

Values inferVariance(Call& call) {
    const ValueInfo& x = call.tensor("arg");
    if (call.op() == "var_mean" && isNarrow(x.type))
        call.fail("it does not take {} values; cast them to Float first", nameOf(x.type));
    if (const double correction = call.real("correction", 1); correction < 0)
        call.fail("`correction` is {}, but must not be negative", correction);
    const DType type = floatingTypeOf(x.type);
    const Axes reduced = reducedAxes(call, x);
    Values results = {reducedValue(x, partTypeOf(type), reduced, call.flag("keepdim"))};
    if (call.op() == "var_mean")
        results.push_back(reducedValue(x, type, reduced, call.flag("keepdim")));
    return results;
}

Lowered lowerVariance(Call& call, Lowering& lowering) {
    const ValueInfo& x = call.tensor("arg");
    const Axes reduced = reducedAxes(call, x);
    const Moments moments = momentsOf(lowering.get(x, floatingTypeOf(x.type)), reduced);
    const auto shaped = [&](Expr part) {
        return call.flag("keepdim") ? restore(part, call.result().sizes(), reduced) : part;
    };
    Lowered results = {{shaped(varianceOf(moments, call.real("correction", 1)))}};
    if (call.op() == "var_mean")
        results.push_back(moments.mean.map(shaped));
    return results;
}

Values inferWelford(Call& call) {
    const ValueInfo& x = call.tensor("arg");
    const DType type = floatingTypeOf(x.type);
    const Axes reduced = reducedAxes(call, x);
    return {reducedValue(x, type, reduced, false), reducedValue(x, partTypeOf(type), reduced, false),
            reducedValue(x, DType::Int, reduced, false)};
}

Lowered lowerWelford(Call& call, Lowering& lowering) {
    const ValueInfo& x = call.tensor("arg");
    const Moments moments = momentsOf(lowering.get(x, call.result().type), reducedAxes(call, x));
    return {moments.mean, {moments.squares}, {sizeAs(lowering.graph(), DType::Int, moments.count)}};
}

int channelAxis(Call& call) {
    return call.flag("channels_last") ? call.tensor("arg").rank() - 1 : 1;
}

Values inferBatchNorm(Call& call) {
    const ValueInfo& x = call.tensor("arg");
    requireRank(call, "arg", x, 2, anyRank);
    const Extent& channels = x.axes[channelAxis(call)];
    std::vector<const ValueInfo*> operands = {&x};
    for (const char* name : {"weight", "bias", "running_mean", "running_var"}) {
        if (!call.has(name))
            continue;
        const ValueInfo& perChannel = *operands.emplace_back(&call.tensor(name));
        if (perChannel.rank() != 1 || differ(perChannel.axes[0].size, channels.size))
            call.fail("`{}` is {}, but needs one value for each channel on axis {} of {}", name, describe(perChannel),
                      channelAxis(call), describe(x));
    }
    for (const ValueInfo* operand : operands)
        requireOrdered(call, *operand);
    requireFits(call, "momentum", DType::Double);
    requireOrdered(call, call.scalar("eps"));
    if (call.has("running_mean") != call.has("running_var"))
        call.fail("`running_mean` and `running_var` go together: give both or neither");
    if (call.flag("training") && call.has("running_mean")) {
        call.scalar("momentum");
        writableInput(call, call.tensor("running_mean"));
        writableInput(call, call.tensor("running_var"));
    }
    const DType type = floatingTypeOf(promote(operands));
    return {tensorValue(type, x.axes), tensorValue(type, {channels}), tensorValue(type, {channels})};
}

void updateRunning(Call& call, Lowering& lowering, std::string_view name, Expr latest) {
    const ValueInfo& running = call.tensor(name);
    const ValueInfo& input = writableInput(call, running);
    const Expr momentum = lowering.get(call.scalar("momentum"), latest.type()).re;
    const Expr updated = lowering.get(running, latest.type()).re * (1.0 - momentum) + latest * momentum;
    lowering.overwrite(input, convert({updated}, latest.type(), input.type), -1);
}

Lowered lowerBatchNorm(Call& call, Lowering& lowering) {
    const auto get = [&](std::string_view name) { return lowering.get(call.operand(name), call.result().type).re; };
    const auto spread = [&](Expr values) { return broadcast(values, call.result().sizes(), {channelAxis(call)}); };
    const Expr x = get("arg");
    Expr mean;
    Expr variance;
    if (call.flag("training") || !call.has("running_mean")) {
        const Moments moments = momentsOf({x}, otherAxes({channelAxis(call)}, x.rank()));
        mean = moments.mean.re;
        variance = varianceOf(moments, 0);
        if (call.has("running_mean")) {
            updateRunning(call, lowering, "running_mean", mean);
            updateRunning(call, lowering, "running_var", varianceOf(moments, 1));
        }
    } else {
        mean = get("running_mean");
        variance = get("running_var");
    }
    const Expr inverseDeviation = compute(Op::Rsqrt, variance + get("eps"));
    Expr y = (x - spread(mean)) * spread(inverseDeviation);
    if (call.has("weight"))
        y = y * spread(get("weight"));
    if (call.has("bias"))
        y = y + spread(get("bias"));
    return {{y}, {mean}, {inverseDeviation}};
}

} // namespace

RuleTable statisticsRules() {
    return {
        {"var", {inferVariance, lowerVariance}},
        {"var_mean", {inferVariance, lowerVariance}},
        {"welford", {inferWelford, lowerWelford}},
        {"batch_norm", {inferBatchNorm, lowerBatchNorm}},
    };
}

} // namespace fuselens
