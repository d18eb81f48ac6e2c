#include "engine/passes/copies.h"

#include "engine/passes/rewrite.h"

namespace fuselens {
namespace {

NodeId addCopy(Graph& graph, Layouts& layouts, NodeId x, const Shape& strides, int alignment = 16) {
    inferLayouts(graph, layouts);
    const NodeId copy = graph.elementwise(Op::Set, {x});
    layouts.push_back(storedLayout(copy, graph[copy].shape, strides, alignment));
    return copy;
}

bool isReadableInPlace(const Graph& graph, const Layouts& layouts, const Node& user, size_t position) {
    const Shape& shape = graph[user.operands[position]].shape;
    const Layout& layout = layouts[user.operands[position]];
    // Both cuBLASLt's fast kernels and the template kernels want an aligned start.
    const bool isAligned = layouts[layout.base].alignment == 16;
    if (user.kind == Kind::Matmul && position < 2)
        return isAligned && layout.viewOffset * bytesOf(user.type) % 16 == 0 &&
               matrixStrides(shape, layout.viewStrides);
    return isAligned && layout.viewOffset == 0 && sameStrides(shape, layout.viewStrides, denseStrides(shape));
}

class OutputPlacer {
public:
    explicit OutputPlacer(LaidOutGraph& result) : m_graph(result.graph), m_layouts(result.layouts) {
        for (const GraphOutput& output : m_graph.outputs)
            if (output.overwrites >= 0)
                m_overwritten.insert(memoryOf(m_graph, output.overwrites));
    }

    /// Returns the node whose memory holds the output.
    NodeId place(GraphOutput& output, bool deferred) {
        const Node node = m_graph[output.node];
        m_graph.setSource(node.line, node.origin);
        if (output.overwrites >= 0) {
            const GraphInput& input = m_graph.inputs[output.overwrites];
            const NodeId source = deferred ? m_graph.boundary(output.node) : output.node;
            return output.node = addCopy(m_graph, m_layouts, source, input.strides, input.alignment);
        }
        const Layout layout = m_layouts[output.node];
        std::optional<Shape> demanded;
        if (output.order || isComplex(output.declaredType))
            demanded = denseStrides(node.shape, output.order.value_or(identityAxes(node.shape.size())));
        const auto suits = [&](const Shape& strides) {
            return !demanded || sameStrides(node.shape, strides, *demanded);
        };

        const Node& base = m_graph[layout.base];
        if (base.kind == Kind::Input) {
            if (suits(layout.viewStrides) &&
                (layout.base == output.node || !m_overwritten.contains(memoryOf(m_graph, base.slot))))
                return layout.base;
        } else if (standsAlone(m_graph, base)) {
            const bool isWhole = sameStrides(node.shape, layout.viewStrides, layout.strides) &&
                                 elementCount(node.shape) == elementCount(base.shape);
            if (isWhole && suits(layout.viewStrides) && m_taken.insert(layout.base).second)
                return layout.base;
        } else if (layout.base == output.node && suits(layout.strides) && m_taken.insert(output.node).second) {
            return output.node;
        }
        return output.node =
                   addCopy(m_graph, m_layouts, output.node, demanded.value_or(denseStrides(node.shape, layout.order)));
    }

private:
    Graph& m_graph;
    Layouts& m_layouts;
    std::set<int> m_overwritten;
    std::set<NodeId> m_taken; ///< Two outputs never share new memory, since the caller may write to either.
};

} // namespace

int memoryOf(const Graph& graph, int slot) {
    const int storage = graph.inputs[slot].storage;
    return storage >= 0 ? storage : -1 - slot;
}

LaidOutGraph addCopies(const Graph& graph, const std::set<int>& deferred) {
    LaidOutGraph result;
    result.layouts.reserve(graph.size() + graph.outputs.size());
    result.graph = rewrite(graph, [&](Graph& copy, Node node) {
        if (standsAlone(copy, node)) {
            inferLayouts(copy, result.layouts);
            for (size_t i = 0; i < node.operands.size(); ++i)
                if (NodeId& operand = node.operands[i]; !isReadableInPlace(copy, result.layouts, node, i))
                    operand = addCopy(copy, result.layouts, operand, denseStrides(copy[operand].shape));
        }
        return copy.add(std::move(node));
    });
    inferLayouts(result.graph, result.layouts);
    OutputPlacer placer(result);
    for (int i = 0; i < std::ssize(graph.outputs); ++i)
        result.outputBases.push_back(placer.place(result.graph.outputs[i], deferred.contains(i)));
    return result;
}

} // namespace fuselens
