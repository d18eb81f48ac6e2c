#include "engine/runner/what_if_graph.h"

#include "engine/bind/bind.h"
#include "engine/bind/inference.h"
#include "engine/export/case_parts.h"
#include "engine/export/input_layouts.h"
#include "engine/platform/error.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

class WhatIfBinder {
public:
    WhatIfBinder(const Definition& original, std::span<const InputDescription> inputs)
        : m_original(original), m_values(infer(original, inputs)), m_definition(original),
          m_inputs(inputs.begin(), inputs.end()) {
        for (const Statement& statement : original.statements)
            for (const int result : statement.results)
                m_nextValue = std::max(m_nextValue, result + 1);
    }

    void cut(int value) {
        requireTensor(value, "cut after");
        if (m_values[value].slot >= 0)
            refuse(value, "cut after", "it is an input, so it comes from memory already");
        if (!store(value, {}))
            refuse(value, "cut after", "no op uses it, so nothing would be left for a second kernel");
    }

    void dropBoundaryAt(int value) {
        requireTensor(value, "remove the cut after");
        const std::vector<int> equal = valuesAcrossBoundary(m_original, value);
        for (Statement& statement : m_definition.statements)
            if (statement.op == "segment_set" && std::ranges::count(equal, statement.results[0]) > 0)
                statement.op = "set";
    }

    void layOut(const LayoutChoice& layout) {
        const char* action = layout.isCopy ? "copy" : "change the layout of";
        const ValueInfo& value = requireTensor(layout.value, action);
        const bool isReturned = value.slot < 0 && !layout.isCopy && orderOutputs(layout);
        if (isReturned && layout.order.empty())
            return;
        if (value.rank() == 0)
            refuse(value.id, action, "it has no axes");
        if (!isOrderOf(layout.order, value.rank()))
            refuse(value.id, action, fmt::format("the order must name each of its {} axes once", value.rank()));
        if (value.slot >= 0 && !layout.isCopy) {
            InputDescription& input = m_inputs[value.slot];
            input = {.type = input.type,
                     .sizes = input.sizes,
                     .strides = stridesInOrder(input.sizes, input.strides, layout.order)};
        } else if (!isReturned && !store(value.id, layout.order)) {
            refuse(value.id, action, "no op uses it");
        }
    }

    Graph finish(bool allowsTf32) const {
        Graph graph = fuselens::bind(m_definition, m_inputs);
        bool hasFloatProduct = false;
        for (NodeId id = 0; id < graph.size(); ++id) {
            Node& node = graph.annotate(id);
            node.allowsTf32 = allowsTf32 && node.kind == Kind::Matmul && node.type == DType::Float;
            hasFloatProduct |= node.allowsTf32;
            const auto stored = m_stored.find(node.origin);
            if (stored == m_stored.end())
                continue;
            // The script has no name for the new value, so it goes by the name of the one that it stores.
            node.origin = stored->second.value;
            node.isResult = false;
            node.isForced = node.kind == Kind::Boundary;
            if (node.isForced && stored->second.order.size() == node.shape.size())
                node.axes = stored->second.order;
        }
        if (allowsTf32 && !hasFloatProduct)
            throw Error(ErrorKind::BadInput, "cannot allow TF32: the fusion has no float32 matrix product");
        for (auto [position, order] : m_outputOrders) {
            GraphOutput& output = graph.outputs.at(position);
            if (isComplex(output.declaredType) && !order.empty())
                order.push_back(static_cast<int>(order.size()));
            output.order = order.empty() ? std::nullopt : std::optional(order);
        }
        return graph;
    }

private:
    static auto makerOf(auto& statements, int value) {
        return std::ranges::find_if(
            statements, [&](const Statement& statement) { return std::ranges::count(statement.results, value) > 0; });
    }

    [[noreturn]] void refuse(int value, std::string_view action, std::string_view reason) const {
        const auto maker = makerOf(m_original.statements, value);
        throw Error(ErrorKind::BadInput,
                    fmt::format("cannot {} {}: {}", action, nameOfValue(m_original, value), reason),
                    maker == m_original.statements.end() ? 0 : maker->line);
    }

    const ValueInfo& requireTensor(int value, std::string_view action) const {
        if (m_values.find(value) == nullptr)
            refuse(value, action, "the fusion has none of that number");
        if (!m_values[value].isTensor || m_values[value].onHost)
            refuse(value, action, "it is a scalar, and only tensors lie in memory");
        return m_values[value];
    }

    /// Puts a `segment_set` between the value and every op that uses it. Returns false if there is none.
    bool store(int value, const Axes& order) {
        for (auto& [boundary, stored] : m_stored) {
            if (stored.value == value) {
                stored.order = order;
                return true;
            }
        }
        std::vector<Statement>& statements = m_definition.statements;
        const auto maker = makerOf(statements, value);
        const int boundary = m_nextValue++;
        bool isUsed = false;
        for (auto user = maker + 1; user != statements.end(); ++user) {
            if (user->op == "add_output" || user->op == "size")
                continue;
            for (auto& [parameter, argument] : user->arguments)
                forEachReference(argument, [&](ValueRef& operand) {
                    isUsed = isUsed || operand.id == value;
                    operand.id = operand.id == value ? boundary : operand.id;
                });
        }
        statements.insert(maker + 1, {"segment_set", {{"a", {ValueRef{value}}}}, {boundary}, maker->line});
        m_stored[boundary] = {value, order};
        return isUsed;
    }

    /// Returns whether the value is returned in memory of its own.
    bool orderOutputs(const LayoutChoice& layout) {
        int position = 0;
        bool isReturned = false;
        for (const Statement& statement : m_original.statements) {
            if (statement.op != "add_output" || operandsOf(statement).size() > 1)
                continue;
            if (operandsOf(statement) == std::vector{layout.value}) {
                m_outputOrders[position] = layout.order;
                isReturned = true;
            }
            ++position;
        }
        return isReturned;
    }

    const Definition& m_original;
    const Inference m_values;
    Definition m_definition;
    std::vector<InputDescription> m_inputs;
    int m_nextValue = 0;
    std::map<int, LayoutChoice> m_stored; ///< For the result of each new `segment_set`, what it stores and how.
    std::map<int, Axes> m_outputOrders;   ///< By position among the Graph's outputs.
};

} // namespace

Graph bindWhatIf(const Definition& original, std::span<const InputDescription> inputs, const WhatIf& whatIf) {
    if (whatIf.empty())
        return fuselens::bind(original, inputs);
    WhatIfBinder binder(original, inputs);
    for (const int value : whatIf.merges)
        binder.dropBoundaryAt(value);
    for (const int value : whatIf.cuts)
        binder.cut(value);
    for (const LayoutChoice& layout : whatIf.layouts)
        binder.layOut(layout);
    return binder.finish(whatIf.allowsTf32);
}

std::vector<int> valuesAcrossBoundary(const Definition& definition, int value) {
    std::vector<int> values = {value};
    for (const Statement& statement : definition.statements) {
        if (statement.op != "segment_set")
            continue;
        const int operand = operandsOf(statement).at(0);
        if (operand == value || statement.results[0] == value)
            values.push_back(operand == value ? statement.results[0] : operand);
    }
    return values;
}

} // namespace fuselens
