#include "engine/bind/ops/products.h"

#include "engine/bind/op_rules.h"
#include "engine/bind/ops/checks.h"
#include "engine/ir/axes.h"

namespace fuselens {
namespace {

/// Multiplies matrices as a sum of products, for the types and shapes in which cuBLASLt would gain nothing.
Expr contract(Expr a, Expr b) {
    const int inner = a.rank() - 1;
    Shape space = a.shape();
    space.push_back(b.shape().symbolicBack());
    const Expr products = restore(a, space, {inner + 1}) * restore(b, space, {inner - 1});
    if (space.symbolic(inner) != 1)
        return reduce(Reduction::Sum, products, {inner});
    return reshape(products, withoutAxes(space, {inner}));
}

Parts multiply(Parts a, Parts b, Parts bias) {
    if (!a.im)
        return {multiplyMatrices(a.re, b.re, bias.re)};
    return {multiplyMatrices(a.re, b.re, bias.re) - multiplyMatrices(a.im, b.im),
            multiplyMatrices(a.re, b.im, bias.im) + multiplyMatrices(a.im, b.re)};
}

Parts reshaped(Parts x, const Shape& shape) {
    return x.map([&](Expr part) { return reshape(part, shape); });
}

/// With one matrix on the right, every leading axis on the left counts as rows of one product.
Parts asRows(Parts x) {
    Shape leading = x.re.shape();
    leading.pop_back();
    return reshaped(x, {symbolicCount(leading), x.re.shape().symbolicBack()});
}

void checkFactors(const Call& call, const ValueInfo& a, const ValueInfo& b, int innerOfB) {
    requireSameType(call, a, b);
    if (differ(a.axes.back().size, b.axes[innerOfB].size))
        call.fail("{} and {} cannot be multiplied: axis {} of the first has size {}, and axis {} of the second {}",
                  describe(a), describe(b), a.rank() - 1, a.axes.back().size, innerOfB, b.axes[innerOfB].size);
}

Values inferMatmul(Call& call) {
    const ValueInfo& a = call.tensor("a");
    const ValueInfo& b = call.tensor("b");
    requireRank(call, "a", a, 1, anyRank);
    requireRank(call, "b", b, 1, anyRank);
    checkFactors(call, a, b, std::max(b.rank() - 2, 0));

    ValueInfo result = tensorValue(a.type, {});
    // As in PyTorch, any batch axis of size 1 is broadcast.
    for (int fromEnd = std::max(a.rank(), b.rank()); fromEnd > 2; --fromEnd) {
        const Size left = fromEnd <= a.rank() ? a.axes[a.rank() - fromEnd].size : Size(1);
        const Size right = fromEnd <= b.rank() ? b.axes[b.rank() - fromEnd].size : Size(1);
        if (left != 1 && right != 1 && differ(left, right))
            call.fail("{} and {} do not match on batch axis {}: {} against {}", describe(a), describe(b), result.rank(),
                      left, right);
        result.axes.push_back(Extent::made(left == 1 ? right : right == 1 ? left : std::max(left, right)));
    }
    if (a.rank() > 1)
        result.axes.push_back(Extent::made(a.axes[a.rank() - 2].size));
    if (b.rank() > 1)
        result.axes.push_back(Extent::made(b.axes.back().size));
    return {result};
}

Lowered lowerMatmul(Call& call, Lowering& lowering) {
    const Shape shape = call.result().sizes();
    Parts a = lowering.get(call.tensor("a"));
    Parts b = lowering.get(call.tensor("b"));
    const Size inner = a.re.shape().symbolicBack();
    const Size columns = b.re.rank() > 1 ? b.re.shape().symbolicBack() : Size(1);
    if (b.re.rank() <= 2)
        return {reshaped(multiply(asRows(a), reshaped(b, {inner, columns}), {}), shape)};

    const auto batched = [&](Parts x, Size height, Size width) {
        Shape full = shape.part(0, shape.size() - (call.tensor("a").rank() > 1 ? 2 : 1));
        full.push_back(height);
        full.push_back(width);
        return x.map([&](Expr part) { return broadcastTo(part, full); });
    };
    const Size rows = a.re.rank() > 1 ? shape.symbolic(shape.size() - 2) : Size(1);
    return {reshaped(multiply(batched(a, rows, inner), batched(b, inner, columns), {}), shape)};
}

Values inferLinear(Call& call) {
    const ValueInfo& x = call.tensor("arg1");
    const ValueInfo& weight = call.tensor("arg2");
    requireRank(call, "arg1", x, 1, anyRank);
    requireRank(call, "arg2", weight, 1, 2);
    checkFactors(call, x, weight, weight.rank() - 1);

    ValueInfo result = tensorValue(x.type, {});
    for (int axis = 0; axis + 1 < x.rank(); ++axis)
        result.axes.push_back(Extent::made(x.axes[axis].size));
    const Size features = weight.rank() == 2 ? weight.axes[0].size : Size(1);
    if (weight.rank() == 2)
        result.axes.push_back(Extent::made(features));
    if (call.has("bias")) {
        const ValueInfo& bias = call.tensor("bias");
        requireSameType(call, x, bias);
        requireRank(call, "bias", bias, 0, 1);
        if (countOf(bias.axes) != 1 && differ(countOf(bias.axes), features))
            call.fail("the bias {} needs one value for each row of the weight {}", describe(bias), describe(weight));
    }
    return {result};
}

Lowered lowerLinear(Call& call, Lowering& lowering) {
    const Parts x = asRows(lowering.get(call.tensor("arg1")));
    const Parts weight = asRows(lowering.get(call.tensor("arg2"))).map(transpose);
    Parts bias;
    if (call.has("bias"))
        bias = lowering.get(call.tensor("bias")).map([&](Expr part) {
            return broadcastTo(part, {weight.re.shape().symbolic(1)});
        });
    return {reshaped(multiply(x, weight, bias), call.result().sizes())};
}

} // namespace

Expr multiplyMatrices(Expr a, Expr b, Expr bias) {
    const DType type = a.type();
    const Shape left = a.shape();
    const bool isDot = left.symbolic(left.size() - 2) == 1 && b.shape().symbolicBack() == 1;
    const bool isProduct =
        isFloating(type) && left.symbolicBack() > 1 && !isDot && !isEmpty(left) && !isEmpty(b.shape());
    if (isProduct && bytesOf(type) > 1)
        return a.with(a.graph->matmul(a.id, b.id, bias.id));

    const DType wide = type == DType::Bool ? DType::Int32 : computeTypeOf(type);
    a = cast(a, wide);
    b = cast(b, wide);
    Expr product = isProduct ? multiplyMatrices(a, b) : contract(a, b);
    if (bias)
        product = product + broadcastTo(cast(bias, wide), product.shape());
    return cast(product, type);
}

RuleTable productRules() {
    return {{"matmul", {inferMatmul, lowerMatmul}}, {"linear", {inferLinear, lowerLinear}}};
}

} // namespace fuselens
