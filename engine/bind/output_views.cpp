#include "engine/bind/output_views.h"

#include "engine/bind/call.h"

#include <set>
#include <unordered_map>

namespace fuselens {
namespace {

/// The value that a statement's result views, if the statement is one that nvFuser serves without a copy.
const ValueInfo* viewedOperand(const Statement& statement, const Inference& values) {
    static const std::set<std::string_view> views = {"broadcast", "broadcast_in_dim", "cast", "expand",
                                                     "permute",   "reshape",          "set",  "slice",
                                                     "squeeze",   "stride_order"};
    if (!views.contains(statement.op))
        return nullptr;
    const auto* reference = std::get_if<ValueRef>(&statement.arguments.at(statement.op == "set" ? "a" : "arg").value);
    // nvFuser turns a cast to the same type into a `set`.
    const bool isView = reference != nullptr && values[reference->id].type == values[statement.results[0]].type;
    return isView ? &values[reference->id] : nullptr;
}

/// Whether an axis of a reshape's result is all or part of an expanded axis of its operand.
bool liesInExpandedAxis(const ValueInfo& operand, const ValueInfo& result, int axis) {
    const Size outerElements = countOf(std::span(result.axes).first(axis));
    for (int source = 0; source < operand.rank(); ++source) {
        const Size start = countOf(std::span(operand.axes).first(source));
        if (operand.axes[source].role == Extent::Role::Expanded && start <= outerElements &&
            outerElements * result.axes[axis].size <= start * operand.axes[source].size)
            return true;
    }
    return false;
}

} // namespace

void describeOutputViews(const Definition& definition, const Inference& values, Graph& graph) {
    std::unordered_map<int, int> viewedTensors;
    std::unordered_map<int, const ValueInfo*> reshapeOperands;
    const auto viewedTensorOf = [&](int id) { return viewedTensors.contains(id) ? viewedTensors.at(id) : id; };

    auto output = graph.outputs.begin();
    for (const Statement& statement : definition.statements) {
        if (const ValueInfo* operand = viewedOperand(statement, values)) {
            viewedTensors.emplace(statement.results[0], viewedTensorOf(operand->id));
            if (statement.op == "reshape")
                reshapeOperands.emplace(statement.results[0], operand);
        }
        if (statement.op != "add_output")
            continue;
        Call call(statement, values);
        if (call.has("alias_input"))
            continue;
        const ValueInfo& value = call.tensor("output");
        output->viewedTensor = viewedTensorOf(value.id);
        output->isComputed = values[output->viewedTensor].slot < 0;
        const auto reshaped = reshapeOperands.find(value.id);
        for (int axis = 0; axis < value.rank(); ++axis)
            if (value.axes[axis].role == Extent::Role::Expanded ||
                (reshaped != reshapeOperands.end() && liesInExpandedAxis(*reshaped->second, value, axis)))
                output->expandedAxes.push_back(axis);
        ++output;
    }
}

} // namespace fuselens
