// Scaled dot-product attention and its gradients, as matrix products and a softmax. Narrow types are widened
// throughout: a score rounded to 16 bits would be off by more than 1 before it reached the exponential. The reference
// evaluates this form, and passes/attention.h fuses it where the type and the GPU allow.
#include "engine/ir/attention.h"
#include "engine/bind/op_rules.h"
#include "engine/bind/ops/checks.h"
#include "engine/bind/ops/products.h"

#include <cmath>
#include <limits>

namespace fuselens {
namespace {

constexpr double minusInfinity = -std::numeric_limits<double>::infinity();

/// `mayBroadcast` admits a size of 1 on the batch axes.
void requireShape(Call& call, std::string_view name, const ValueInfo& wanted, bool mayBroadcast = false) {
    const ValueInfo& given = call.tensor(name);
    bool matches = given.rank() == wanted.rank();
    for (int axis = 0; matches && axis < given.rank(); ++axis)
        matches = !differ(given.axes[axis].size, wanted.axes[axis].size) ||
                  (mayBroadcast && axis < given.rank() - 2 && given.axes[axis].size == 1);
    if (!matches || given.type != wanted.type)
        call.fail("`{}` is {}, but must be {} to go with the query {}", name, describe(given), describe(wanted),
                  describe(call.tensor("query")));
}

/// The batch axes, followed by `last`. The query, key and value broadcast over each other's, as in multi-query
/// attention.
ValueInfo batched(Call& call, DType type, std::initializer_list<Extent> last) {
    const ValueInfo& query = call.tensor("query");
    std::vector<Extent> axes(query.axes.begin(), query.axes.end() - 2);
    for (const char* name : {"key", "value"})
        if (const ValueInfo& other = call.tensor(name); other.rank() == query.rank())
            for (size_t axis = 0; axis < axes.size(); ++axis)
                axes[axis] = axes[axis].size == 1 ? other.axes[axis] : axes[axis];
    axes.insert(axes.end(), last);
    return tensorValue(type, newAxesLike(std::move(axes)));
}

Extent rowsOf(const ValueInfo& matrices) {
    return matrices.axes[matrices.rank() - 2];
}

/// Checks what both directions take, and gives the forward pass's output and logsumexp.
Values checkAttention(Call& call) {
    const ValueInfo& query = call.tensor("query");
    for (const char* name : {"query", "key", "value"})
        requireRank(call, name, call.tensor(name), 2, anyRank);
    if (!isFloating(query.type))
        call.fail("the query must be floating, but is {}", describe(query));
    const Extent keys = rowsOf(call.tensor("key"));
    const Extent width = call.tensor("value").axes.back();
    requireShape(call, "key", batched(call, query.type, {keys, query.axes.back()}), true);
    requireShape(call, "value", batched(call, query.type, {keys, width}), true);
    if (const double share = call.real("dropout_p", 0); !(share >= 0 && share <= 1))
        call.fail("`dropout_p` is {}, but must be from 0 to 1", share);
    call.real("is_causal", 0);
    requireFits(call, "scale", DType::Double);
    return {batched(call, query.type, {rowsOf(query), width}), batched(call, DType::Float, {rowsOf(query)})};
}

void checkScoreOperand(Call& call, std::string_view name, bool boolean) {
    if (!call.has(name))
        return;
    const ValueInfo& given = call.tensor(name);
    const ValueInfo scores = batched(call, DType::Float, {rowsOf(call.tensor("query")), rowsOf(call.tensor("key"))});
    if (boolean ? given.type != DType::Bool : !isFloating(given.type))
        call.fail("`{}` must be {}, but is {}", name, boolean ? "Bool" : "floating", describe(given));
    bool fits = given.rank() <= scores.rank();
    for (int axis = 0; fits && axis < given.rank(); ++axis)
        fits = given.axes[axis].size == 1 ||
               !differ(given.axes[axis].size, scores.axes[scores.rank() - given.rank() + axis].size);
    if (!fits)
        call.fail("`{}` is {}, which does not broadcast to the scores {}", name, describe(given), describe(scores));
}

Values inferForward(Call& call) {
    Values results = checkAttention(call);
    checkScoreOperand(call, "bias", false);
    checkScoreOperand(call, "mask", true);
    results.push_back(tensorValue(DType::UInt64, {Extent::made(2)}));
    results.push_back(tensorValue(DType::UInt64, {}));
    return results;
}

Values inferBackward(Call& call) {
    const Values forward = checkAttention(call);
    requireShape(call, "grad_output", forward[0]);
    requireShape(call, "output", forward[0]);
    requireShape(call, "logsumexp", forward[1]);
    if (call.real("dropout_p", 0) > 0)
        for (const char* name : {"philox_seed", "philox_offset"})
            if (const ValueInfo& state = call.tensor(name); !isInteger(state.type) || countOf(state.axes) == 0)
                call.fail("`{}` must hold an integer, but is {}", name, describe(state));
    Values gradients;
    for (const char* name : {"query", "key", "value"})
        gradients.push_back(tensorValue(forward[0].type, newAxesLike(call.tensor(name).axes)));
    return gradients;
}

Expr widened(Call& call, Lowering& lowering, std::string_view name) {
    return lowering.get(call.operand(name), computeTypeOf(call.tensor("query").type)).re;
}

/// The query, key or value, widened and broadcast over the whole batch.
Expr matricesOf(Call& call, Lowering& lowering, std::string_view name) {
    const ValueInfo& x = call.tensor(name);
    return broadcastTo(widened(call, lowering, name), batched(call, x.type, {rowsOf(x), x.axes.back()}).sizes());
}

/// Narrows a result to its type, and lays it out like the operand `name`, as PyTorch's attention kernels do.
Parts resultLike(Call& call, Lowering& lowering, std::string_view name, Expr result) {
    const Expr narrowed = cast(result, call.result().type);
    lowering.layOutLike(narrowed, lowering.get(call.tensor(name)).re);
    return {narrowed};
}

/// Sums a gradient over the batch axes along which its operand was broadcast.
Parts gradientOf(Call& call, Lowering& lowering, std::string_view name, Expr gradient) {
    const Shape shape = call.tensor(name).sizes();
    Axes repeated;
    for (int axis = 0; axis < gradient.rank(); ++axis)
        if (shape[axis] != gradient.shape()[axis])
            repeated.push_back(axis);
    return resultLike(call, lowering, name, reshape(reduce(Reduction::Sum, gradient, repeated), shape));
}

Expr scaleOf(Call& call, Lowering& lowering) {
    if (call.has("scale"))
        return widened(call, lowering, "scale");
    const ValueInfo& query = call.tensor("query");
    return lowering.number(computeTypeOf(query.type), 1 / std::sqrt(double(query.axes.back().size))).re;
}

Expr scoresOf(Call& call, Lowering& lowering, Expr query, Expr key) {
    const Expr scores = multiplyMatrices(query, transpose(key)) * scaleOf(call, lowering);
    if (call.real("is_causal", 0) == 0)
        return scores;
    const Expr row = coordinates(lowering.graph(), scores.shape(), scores.rank() - 2);
    const Expr column = coordinates(lowering.graph(), scores.shape(), scores.rank() - 1);
    return where(compute(Op::Le, column, row), scores, scores.number(minusInfinity));
}

/// As in PyTorch's fused kernels, the weights may be rounded to the operands' 16-bit type before they are multiplied.
Expr weightedSum(Call& call, Expr weights, Expr matrices) {
    const Expr product = multiplyMatrices(weights, matrices);
    if (const DType type = call.tensor("query").type; isSixteenBitFloat(type))
        if (Node& node = product.graph->annotate(product.id); node.kind == Kind::Matmul)
            node.weightType = type;
    return product;
}

Expr overRows(Expr perRow, Expr matrices) {
    return restore(perRow, matrices.shape(), {matrices.rank() - 1});
}

/// The factor is 0 for a weight that is dropped. For the others it keeps the expected value.
Expr dropoutFactors(Expr weights, double share, Expr seed, Expr offset) {
    const Expr draws = weights.with(weights.graph->random(weights.shape(), seed.id, offset.id));
    return where(compute(Op::Ge, draws, share), weights.number(share < 1 ? 1 / (1 - share) : 0), weights.number(0.0));
}

/// A whole number below 2²⁴ from the generator.
Expr drawInteger(Graph& graph) {
    return cast(Expr{&graph, graph.random({})} * 0x1p24, DType::Int);
}

Lowered lowerForward(Call& call, Lowering& lowering) {
    const auto get = [&](std::string_view name) { return widened(call, lowering, name); };
    const auto matrices = [&](std::string_view name) { return matricesOf(call, lowering, name); };
    Expr scores = scoresOf(call, lowering, matrices("query"), matrices("key"));
    if (call.has("bias"))
        scores = scores + broadcastTo(get("bias"), scores.shape());
    if (call.has("mask"))
        scores = where(broadcastTo(lowering.get(call.tensor("mask")).re, scores.shape()), scores,
                       scores.number(minusInfinity));

    // As in PyTorch, a query that may attend to nothing gives zeros.
    const Axes keys = {scores.rank() - 1};
    const Expr largest = reduce(Reduction::Max, scores, keys);
    const Expr blind = compute(Op::IsNegInf, largest);
    const Expr shift = where(blind, largest.number(0.0), largest);
    const Expr exponentials = compute(Op::Exp, scores - overRows(shift, scores));
    const Expr total = where(blind, largest.number(1.0), reduce(Reduction::Sum, exponentials, keys));
    Expr weights = exponentials / overRows(total, scores);

    // The mask's seed and offset are results, so that the backward pass can generate it again.
    Expr seed = lowering.number(DType::Int, false).re;
    Expr offset = seed;
    if (const double share = call.real("dropout_p", 0); share > 0) {
        seed = drawInteger(lowering.graph());
        offset = drawInteger(lowering.graph());
        weights = weights * dropoutFactors(weights, share, seed, offset);
    }
    return {resultLike(call, lowering, "query", weightedSum(call, weights, matrices("value"))),
            {cast(shift + compute(Op::Log, total), DType::Float)},
            {seed},
            {offset}};
}

Expr firstElement(Call& call, Lowering& lowering, std::string_view name) {
    const Expr x = lowering.get(call.tensor(name), DType::Int).re;
    return reshape(slice(x, Shape(x.rank(), 0), Shape(x.rank(), 1)), {});
}

Lowered lowerBackward(Call& call, Lowering& lowering) {
    const auto get = [&](std::string_view name) { return widened(call, lowering, name); };
    const Expr query = matricesOf(call, lowering, "query");
    const Expr key = matricesOf(call, lowering, "key");
    const Expr gradient = get("grad_output");
    const Expr scores = scoresOf(call, lowering, query, key);
    const Expr weights = compute(Op::Exp, scores - overRows(get("logsumexp"), scores));

    Expr keptWeights = weights;
    Expr weightGradient = multiplyMatrices(gradient, transpose(matricesOf(call, lowering, "value")));
    if (const double share = call.real("dropout_p", 0); share > 0) {
        const Expr seed = firstElement(call, lowering, "philox_seed");
        const Expr factors = dropoutFactors(weights, share, seed, firstElement(call, lowering, "philox_offset"));
        keptWeights = weights * factors;
        weightGradient = weightGradient * factors;
    }
    const Expr rowTerm = reduce(Reduction::Sum, gradient * get("output"), {gradient.rank() - 1});
    const Expr scoreGradient = weights * (weightGradient - overRows(rowTerm, scores)) * scaleOf(call, lowering);
    return {gradientOf(call, lowering, "query", weightedSum(call, scoreGradient, key)),
            gradientOf(call, lowering, "key", weightedSum(call, transpose(scoreGradient), query)),
            gradientOf(call, lowering, "value", weightedSum(call, transpose(keptWeights), gradient))};
}

} // namespace

RuleTable attentionRules() {
    return {{"sdpfa_fwd", {inferForward, lowerForward}}, {"sdpfa_bwd", {inferBackward, lowerBackward}}};
}

} // namespace fuselens
