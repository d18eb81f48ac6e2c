#include "tests/script/attention_scripts.h"

namespace fuselens {

Shape AttentionShape::sizes(int64_t rows, int64_t columns) const {
    Shape all = batch;
    all.insert(all.end(), {rows, columns});
    return all;
}

AttentionScript::AttentionScript(const AttentionShape& shape) : shape(shape) {
    const AttentionShape keys{.batch = shape.keyBatch.empty() ? shape.batch : shape.keyBatch};
    query = tensor(shape.type, shape.sizes(shape.queries, shape.width));
    key = tensor(shape.type, keys.sizes(shape.keys, shape.width));
    value = tensor(shape.type, keys.sizes(shape.keys, shape.valueWidth > 0 ? shape.valueWidth : shape.width));
}

ValueRef AttentionScript::position(bool isRow) {
    const ValueRef positions = op("iota", {isRow ? shape.queries : shape.keys, 0, 1, DType::Int});
    return op("broadcast_in_dim", {positions, Shape{shape.queries, shape.keys}, Shape{isRow ? 0 : 1}});
}

void AttentionScript::spellOut(const std::function<ValueRef(ValueRef)>& function,
                               const std::function<ValueRef(ValueRef)>& afterSoftmax) {
    const auto last = std::ssize(shape.batch) + 1;
    Shape transposing;
    for (int64_t axis = 0; axis <= last; ++axis)
        transposing.push_back(axis < last - 1 ? axis : 2 * last - 1 - axis);
    const ValueRef scores = op("matmul", {query, op("permute", {key, transposing})});
    const ValueRef logits = function(op("cast", {scores, DType::Float}));
    const ValueRef exponentials = op("exp", {op("sub", {logits, op("max", {logits, Shape{last}, true})})});
    ValueRef weights = op("mul", {exponentials, op("reciprocal", {op("sum", {exponentials, Shape{last}, true})})});
    if (afterSoftmax)
        weights = afterSoftmax(weights);
    output(op("matmul", {op("cast", {weights, shape.type}), value}));
}

Script forwardScript(const AttentionShape& shape) {
    AttentionScript script(shape);
    const ValueRef output =
        script.op("sdpfa_fwd", {script.query, script.key, script.value, {}, {}, shape.dropout, shape.isCausal});
    script.output(output);
    script.output(ValueRef{output.id + 1});
    return script;
}

Script backwardScript(const AttentionShape& shape) {
    AttentionScript script(shape);
    const ValueRef gradient =
        script.tensor(shape.type, shape.sizes(shape.queries, shape.valueWidth > 0 ? shape.valueWidth : shape.width));
    const ValueRef output =
        script.op("sdpfa_fwd", {script.query, script.key, script.value, {}, {}, shape.dropout, shape.isCausal});
    const auto result = [&](int number) { return ValueRef{output.id + number}; };
    const ValueRef gradients = script.op("sdpfa_bwd", {gradient, script.query, script.key, script.value, output,
                                                       result(1), shape.dropout, shape.isCausal, result(2), result(3)});
    for (const int operand : {0, 1, 2})
        script.output(ValueRef{gradients.id + operand});
    return script;
}

} // namespace fuselens
