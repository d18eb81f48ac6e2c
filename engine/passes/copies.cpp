#include "engine/passes/copies.h"

#include "engine/ir/attention.h"
#include "engine/passes/rewrite.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

namespace fuselens {
namespace {

/// Kernels that use the tensor cores need their tensors to start on a multiple of this many bytes.
constexpr int matrixAlignment = 16;

bool isRowMajor(const Shape& sizes, const Shape& strides) {
    int64_t outerStride = std::numeric_limits<int64_t>::max();
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        if (sizes[axis] > 1 && strides[axis] != 0 && strides[axis] > std::exchange(outerStride, strides[axis]))
            return false;
    return true;
}

bool hasAlignedRows(const Node& matrices, const Layout& layout) {
    const auto isAligned = [&](int64_t offset) { return offset * bytesOf(matrices.type) % matrixAlignment == 0; };
    Shape strides = expandedStrides(matrices.shape, layout.viewStrides);
    return std::exchange(strides.back(), layout.viewOffset) == 1 && std::ranges::all_of(strides, isAligned);
}

bool isReadableInPlace(const Graph& graph, const Layouts& layouts, NodeId id, OperandLayout needed) {
    const Node& operand = graph[id];
    const Layout& layout = layouts[id];
    if (needed == OperandLayout::RowMajor) {
        // Storing a slice is cheaper than storing the whole of the result that it views.
        const Node& base = graph[layout.base];
        return isRowMajor(operand.shape, layout.viewStrides) &&
               (base.kind == Kind::Input || elementCount(base.shape) <= elementCount(operand.shape));
    }
    if (layouts[layout.base].alignment < matrixAlignment)
        return false;
    if (needed == OperandLayout::Rows)
        return hasAlignedRows(operand, layout);
    if (operand.shape.size() == 1) // It is the bias.
        return layout.viewOffset == 0 && sameStrides(operand.shape, layout.viewStrides, denseStrides(operand.shape));
    return isMultipleOf(layout.viewOffset * bytesOf(operand.type), matrixAlignment) &&
           matrixStrides(operand.shape, layout.viewStrides);
}

/// The scatters that update an input, and whose result then replaces that input. They need no copy of it.
std::set<NodeId> findScattersIntoInputs(const Graph& graph, const std::set<int>& deferred) {
    std::set<NodeId> scatters;
    for (int position = 0; position < std::ssize(graph.outputs); ++position) {
        const GraphOutput& output = graph.outputs[position];
        const Node& node = graph[output.node];
        if (output.overwrites < 0 || node.kind != Kind::Scatter)
            continue;
        const Node& tensor = graph[node.operands[0]];
        const GraphInput& input = graph.inputs[output.overwrites];
        if (tensor.kind == Kind::Input && tensor.slot == output.overwrites && input.storage < 0 &&
            sameStrides(input.sizes, input.strides, denseStrides(input.sizes)))
            scatters.insert(output.node);
    }
    for (int position = 0; position < std::ssize(graph.outputs) && !scatters.empty(); ++position) {
        const GraphOutput& output = graph.outputs[position];
        std::erase_if(scatters, [&](NodeId id) {
            return graph[graph[id].operands[0]].slot == output.overwrites &&
                   (id != output.node || deferred.contains(position));
        });
    }
    return scatters;
}

/// The elementwise results that are returned in a given order, and that other ops use too. Each of them takes that
/// order from the start, or else a cut behind it would store it twice.
std::map<NodeId, Axes> findDemandedOrders(const Graph& graph) {
    const std::vector<int> uses = countUses(graph);
    std::map<NodeId, Axes> orders;
    for (const GraphOutput& output : graph.outputs)
        if (const Node& node = graph[output.node]; output.order && output.overwrites < 0 && uses[output.node] > 1 &&
                                                   node.kind == Kind::Elementwise && !isView(node))
            orders.try_emplace(output.node, *output.order);
    return orders;
}

} // namespace

NodeId LaidOutGraph::ownerOf(NodeId id) const {
    return graph[id].kind == Kind::Scatter ? graph[id].operands[0] : id;
}

int LaidOutGraph::inputHolding(NodeId id) const {
    if (graph[id].kind == Kind::Input)
        return graph[id].slot;
    const auto overwritten = overwrittenInputs.find(id);
    return overwritten == overwrittenInputs.end() ? -1 : overwritten->second;
}

LaidOutGraph withValues(const LaidOutGraph& laidOut, const SizeEvaluation& valueOf) {
    LaidOutGraph result = laidOut;
    result.graph = withValues(laidOut.graph, valueOf);
    for (Layout& layout : result.layouts) {
        layout.strides = withValues(layout.strides, valueOf);
        layout.viewStrides = withValues(layout.viewStrides, valueOf);
        layout.viewOffset = valueOf(layout.viewOffset);
    }
    return result;
}

LaidOutGraph addCopies(const Graph& graph, const std::set<int>& deferred, const ImplementationChoices& choices) {
    LaidOutGraph result;
    Layouts& layouts = result.layouts;
    layouts.reserve(graph.size() + graph.outputs.size());
    const std::set<NodeId> scattersIntoInputs = findScattersIntoInputs(graph, deferred);
    const std::map<NodeId, Axes> demandedOrders = findDemandedOrders(graph);
    result.graph = rewrite(graph, [&](Graph& copy, Node node, NodeId original) {
        const std::optional<Implementation> choice = choiceFor(copy, node, choices);
        const Implementation implementation = choice.value_or(candidatesFor(copy, node)[0]);
        const OperandLayout needed = infoOf(implementation).operands;
        for (size_t i = 0; i < node.operands.size() && needed != OperandLayout::Any; ++i) {
            NodeId& operand = node.operands[i];
            if (needed == OperandLayout::Rows && !isMatrixOperand(node, i))
                continue;
            // A scatter writes into its first operand, which must therefore be its own.
            const bool isOverwritten = node.kind == Kind::Scatter && i == 0;
            if (isOverwritten ? !scattersIntoInputs.contains(original)
                              : !isReadableInPlace(copy, layouts, operand, needed))
                operand = addCopy(copy, layouts, operand, denseStrides(copy[operand].shape));
        }
        const NodeId id = copy.add(std::move(node));
        layouts.push_back(layoutOf(copy, layouts, id, implementation));
        if (const auto order = demandedOrders.find(original); order != demandedOrders.end())
            if (const Shape strides = denseStrides(copy[id].shape, order->second);
                !sameStrides(copy[id].shape, strides, layouts[id].strides))
                layouts[id] = storedLayout(id, copy[id].shape, strides);
        layouts.back().isChosen = choice.has_value();
        return id;
    });
    inferLayouts(result.graph, layouts);
    placeOutputs(result.graph, layouts, deferred);
    for (const GraphOutput& output : result.graph.outputs) {
        result.outputBases.push_back(layouts[output.node].base);
        if (output.overwrites >= 0)
            result.overwrittenInputs[output.node] = output.overwrites;
    }
    return result;
}

} // namespace fuselens
