#include "engine/bind/bind.h"

#include "engine/bind/discarded_indices.h"
#include "engine/bind/op_rules.h"
#include "engine/bind/output_views.h"
#include "engine/bind/promotion.h"
#include "engine/ir/symbols.h"
#include "engine/platform/error.h"
#include "engine/report/wording.h"

#include <algorithm>
#include <unordered_set>

namespace fuselens {
namespace {

/// A statement's nodes are named for its first result. The step that a later result only broadcasts or casts takes that
/// result's name instead, so the mean of `var_mean` is never shown as a step of the variance.
void claimSteps(Graph& graph, NodeId result, int firstOrigin) {
    for (NodeId id = result; graph[id].kind == Kind::Broadcast || graph[id].is(Op::Cast);) {
        id = graph[id].operands[0];
        if (graph[id].origin != firstOrigin || graph[id].isResult)
            return;
        graph.annotate(id).origin = graph[result].origin;
    }
}

void lowerStatement(const Statement& statement, const Inference& values, Lowering& lowering) {
    const auto allResults = [&](auto holds) {
        return !statement.results.empty() &&
               std::ranges::all_of(statement.results, [&](int id) { return holds(values[id]); });
    };
    // A constant gets a node at each use, in the type that the use needs.
    if (allResults([](const ValueInfo& value) { return value.isConstant(); }))
        return;

    lowering.graph().setSource(statement.line, statement.results.empty() ? -1 : statement.results[0]);
    Call call(statement, values);
    Lowered results;
    if (allResults([](const ValueInfo& value) { return value.slot < 0 && countOf(value.axes) <= 0; }))
        for (const int id : statement.results)
            results.push_back(lowering.number(values[id].type, false));
    else
        results = rulesOf(call.op()).lower(call, lowering);

    for (int i = 0; i < std::ssize(statement.results); ++i) {
        const ValueInfo& value = call.result(i);
        // A lowering may leave a result that is the same everywhere at rank 0.
        const Parts parts =
            results.at(i).map([&](Expr x) { return x.rank() == 0 ? broadcastTo(x, value.sizes()) : x; });
        ensure(parts.re.shape() == value.sizes() && parts.re.type() == partTypeOf(value.type) &&
                   bool(parts.im) == isComplex(value.type),
               "nodes of the inferred type and shape");
        lowering.define(value, parts);
        if (Node& node = lowering.graph().annotate(parts.re.id);
            node.origin == statement.results[0] && !node.isResult) {
            node.origin = value.id;
            node.isResult = true;
            claimSteps(lowering.graph(), parts.re.id, statement.results[0]);
        }
    }
}

void pinScalarsRead(const Inference& values, Graph& graph) {
    std::vector<int> pending = values.scalarsRead();
    std::unordered_set<int> seen;
    while (!pending.empty()) {
        const ValueInfo& value = values[pending.back()];
        pending.pop_back();
        if (!seen.insert(value.id).second)
            continue;
        if (value.slot >= 0)
            graph.inputs[value.slot].pinned = true;
        pending.insert(pending.end(), value.sources.begin(), value.sources.end());
    }
}

} // namespace

Graph bind(const Definition& definition, std::span<const InputDescription> inputs, Symbols* symbols) {
    const auto announce = [&](const Statement& statement) {
        if (symbols != nullptr)
            symbols->setReason(fmt::format("the {} at line {} needs it", statement.op, statement.line));
    };
    const Inference values = infer(definition, inputs, announce);
    Lowering lowering;
    for (const Statement& statement : definition.statements) {
        announce(statement);
        lowerStatement(statement, values, lowering);
    }
    Graph graph = withoutDiscardedIndices(lowering.finish());
    if (graph.outputs.empty())
        throw Error(ErrorKind::BadInput, "the fusion has no output: it never calls add_output",
                    definition.statements.empty() ? 0 : definition.statements.back().line);
    if (!definition.valueNames.empty())
        graph.valueNames = std::make_shared<const std::vector<std::string>>(namesOfValues(definition));
    pinScalarsRead(values, graph);
    describeOutputViews(definition, values, graph);
    return graph;
}

Graph bind(const Case& source) {
    return fuselens::bind(source.definition, describeInputs(source));
}

std::vector<ReturnedTensor> returnedTensors(const Graph& graph) {
    std::vector<ReturnedTensor> tensors;
    for (const GraphOutput& output : graph.outputs) {
        if (!output.returned)
            continue;
        ReturnedTensor tensor{output.declaredType, graph[output.node].shape};
        tensor.strides = output.overwrites >= 0
                             ? graph.inputs[output.overwrites].strides
                             : denseStrides(tensor.sizes, output.order.value_or(identityAxes(tensor.sizes.size())));
        if (isComplex(tensor.type)) {
            tensor.sizes.pop_back();
            tensor.strides.pop_back();
            for (int64_t& stride : tensor.strides)
                stride /= 2;
        }
        tensors.push_back(std::move(tensor));
    }
    return tensors;
}

std::vector<ReturnedTensor> returnedTensors(const Definition& definition, std::span<const InputDescription> inputs) {
    return returnedTensors(fuselens::bind(definition, inputs));
}

std::vector<ReturnedTensor> returnedTensors(const Case& source) {
    return returnedTensors(bind(source));
}

} // namespace fuselens
