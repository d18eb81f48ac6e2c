#include "engine/passes/outputs.h"

#include "engine/passes/constant_axes.h"

#include <algorithm>
#include <map>

namespace fuselens {
namespace {

/// A slice may stay in the tensor that it views if it leaves out at most one element in this many. A lower number saves
/// more copies, and keeps more memory alive than the caller can see.
constexpr int64_t minElementsPerGap = 8;

/// Outputs, by position, that view one tensor and so may share a buffer.
using Family = std::vector<int>;

/// The views that lead from a family's nearest common node to its outputs.
struct ViewTree {
    NodeId root = noNode;
    std::vector<NodeId> views; ///< They ascend, so each follows its operand.
};

/// The strides of each node of a ViewTree. A reshape that would need a copy is absent, with all that follows it.
using TreeStrides = std::map<NodeId, Shape>;

class OutputPlacer {
public:
    OutputPlacer(Graph& graph, Layouts& layouts) : m_graph(graph), m_layouts(layouts) {
        for (const GraphOutput& output : graph.outputs) {
            if (output.overwrites >= 0)
                m_overwrittenMemory.insert(memoryOf(graph, output.overwrites));
            if (const Node& node = graph[output.node]; scattersIntoInput(graph, node)) {
                m_writes[{graph[node.operands[0]].slot, output.node}] = output.node;
                m_claimed.insert(output.node);
            }
            if (!output.expandedAxes.empty() && m_varyingShapes.empty())
                m_varyingShapes = findVaryingShapes(graph);
        }
        for (NodeId id = 0; id < graph.size(); ++id) {
            if (graph[id].kind == Kind::Matmul && !isGenerated(layouts[id].implementation))
                noteOperandCopies(graph[id]);
            if (graph[id].kind != Kind::Reduce)
                continue;
            const NodeId terms = graph[id].operands[0];
            m_reduced.insert(graph[terms].is(Op::Cast) ? graph[terms].operands[0] : terms);
        }
    }

    void run(const std::set<int>& deferred) {
        const std::map<int, Family> families = findFamilies();
        for (int position = 0; position < std::ssize(m_graph.outputs); ++position) {
            if (m_graph.outputs[position].overwrites >= 0)
                overwriteInput(m_graph.outputs[position], deferred.contains(position));
            else if (const auto family = families.find(position); family != families.end())
                for (std::vector<Family> pending{family->second}; !pending.empty();)
                    placeSome(pending);
        }
    }

private:
    /// Returns the earliest node that has the same elements in the same row-major order.
    NodeId beforeReshapes(NodeId id) const {
        while (m_graph[id].kind == Kind::Reshape || m_graph[id].is(Op::Set))
            id = m_graph[id].operands[0];
        return id;
    }

    bool hasRowMajorStrides(NodeId id, const Shape& strides) const {
        return sameStrides(m_graph[id].shape, strides, denseStrides(m_graph[id].shape));
    }

    void noteOperandCopies(const Node& product) {
        for (const NodeId operand : product.operands)
            if (const NodeId copy = m_layouts[operand].base;
                beforeReshapes(copy) != copy && hasRowMajorStrides(copy, m_layouts[copy].strides))
                m_operandCopies.try_emplace(beforeReshapes(copy), copy);
    }

    std::optional<Shape> demandedStrides(const GraphOutput& output) const {
        const Shape& shape = m_graph[output.node].shape;
        if (!output.order && !isComplex(output.declaredType))
            return std::nullopt;
        return denseStrides(shape, output.order.value_or(identityAxes(shape.size())));
    }

    bool accepts(const GraphOutput& output, const Shape& strides) const {
        const std::optional<Shape> demanded = demandedStrides(output);
        return !demanded || sameStrides(m_graph[output.node].shape, strides, *demanded);
    }

    bool liesInInput(const GraphOutput& output) const {
        const Layout& layout = m_layouts[output.node];
        const Node& base = m_graph[layout.base];
        // An input that is returned shows what was written into it, but a view of it must show the old values.
        return base.kind == Kind::Input && !output.isComputed && accepts(output, layout.viewStrides) &&
               (layout.base == output.node || !m_overwrittenMemory.contains(memoryOf(m_graph, base.slot)));
    }

    /// Groups the outputs that need new memory. The key is the position of a family's first output.
    std::map<int, Family> findFamilies() const {
        std::vector<NodeId> viewed(m_graph.size());
        for (NodeId id = 0; id < m_graph.size(); ++id)
            viewed[id] = isView(m_graph[id]) ? viewed[m_graph[id].operands[0]] : id;
        std::map<std::pair<int, NodeId>, int> firstOutputs;
        std::map<int, Family> families;
        for (int position = 0; position < std::ssize(m_graph.outputs); ++position) {
            const GraphOutput& output = m_graph.outputs[position];
            if (output.overwrites >= 0 || liesInInput(output))
                continue;
            int first = position;
            if (output.viewedTensor >= 0 && !isEmpty(m_graph[output.node].shape))
                first = firstOutputs.try_emplace({output.viewedTensor, viewed[output.node]}, position).first->second;
            families[first].push_back(position);
        }
        return families;
    }

    /// Sharing a buffer and storing apart are both right, so the hints may choose between them.
    int64_t distinctCount(NodeId id, const Shape& strides) const {
        return symbolicCount(distinctShape(m_graph[id].shape, strides)).hint();
    }

    void takeSourceOf(NodeId id) { m_graph.setSource(m_graph[id].line, m_graph[id].origin); }

    void overwriteInput(GraphOutput& output, bool deferred) {
        // An input that is returned several times is still written once.
        const auto [write, isNew] = m_writes.try_emplace({output.overwrites, output.node});
        if (isNew) {
            const GraphInput& input = m_graph.inputs[output.overwrites];
            takeSourceOf(output.node);
            const bool needsTemporary = deferred && isGenerated(m_layouts[output.node].implementation);
            const NodeId source = needsTemporary ? m_graph.boundary(output.node) : output.node;
            write->second = addCopy(m_graph, m_layouts, source, input.strides, input.alignment);
        }
        output.node = write->second;
    }

    ViewTree treeOf(const Family& family) const {
        std::set<NodeId> frontier;
        for (const int position : family)
            frontier.insert(m_graph.outputs[position].node);
        ViewTree tree;
        while (frontier.size() > 1) {
            tree.views.push_back(frontier.extract(std::prev(frontier.end())).value());
            frontier.insert(m_graph[tree.views.back()].operands[0]);
        }
        tree.root = *frontier.begin();
        std::ranges::reverse(tree.views);
        return tree;
    }

    TreeStrides stridesOf(const ViewTree& tree, const Shape& rootStrides) const {
        TreeStrides strides{{tree.root, rootStrides}};
        for (const NodeId id : tree.views)
            if (const auto operand = strides.find(m_graph[id].operands[0]); operand != strides.end())
                if (auto viewed = viewStrides(m_graph[id], m_graph[operand->first].shape, operand->second))
                    strides.emplace(id, std::move(*viewed));
        return strides;
    }

    /// Whether these strides give the outputs a stride of 0 only where the script expands them.
    /// The result of `full` is constant too, but its caller expects to be able to write to each element.
    bool expandsOnlyAsAsked(const Family& family, const TreeStrides& strides) const {
        return std::ranges::all_of(family, [&](int position) {
            const GraphOutput& output = m_graph.outputs[position];
            const auto found = strides.find(output.node);
            if (found == strides.end())
                return true;
            Shape expected = m_graph[output.node].shape;
            Shape distinct = distinctShape(expected, found->second);
            for (const int axis : output.expandedAxes)
                expected.set(axis, distinct.symbolic(axis));
            return distinct == expected;
        });
    }

    /// The strides with which the tree's root would be stored, which are 0 on the axes that stay expanded.
    Shape chooseStrides(const Family& family, const ViewTree& tree) const {
        for (const int position : family)
            if (const GraphOutput& output = m_graph.outputs[position]; output.node == tree.root)
                if (const std::optional<Shape> demanded = demandedStrides(output))
                    return *demanded;
        const Layout& layout = m_layouts[tree.root];
        Shape stored = m_graph[tree.root].shape;
        Shape strides = denseStrides(stored, layout.order);
        for (size_t axis = 0; axis < stored.size() && !m_varyingShapes.empty(); ++axis) {
            if (isSame(m_varyingShapes[tree.root].symbolic(axis), stored.symbolic(axis)))
                continue;
            Shape narrower = stored;
            narrower.set(axis, 1);
            const Shape expanded = expandedStrides(narrower, denseStrides(narrower, layout.order));
            if (expandsOnlyAsAsked(family, stridesOf(tree, expanded))) {
                stored = narrower;
                strides = expanded;
            }
        }
        return strides;
    }

    /// Claims the memory of a tensor of which `root` is nearly all, if that tensor is also reduced. The kernel that
    /// reduces it can store the whole but not a slice, so a dense slice would take a second pass.
    bool staysInReducedTensor(const Family& family, NodeId root) {
        const Layout& layout = m_layouts[root];
        const int64_t whole = symbolicCount(m_graph[layout.base].shape).hint();
        const int64_t gaps = whole - distinctCount(root, layout.viewStrides);
        const auto viewsIt = [&](int position) {
            const GraphOutput& output = m_graph.outputs[position];
            const Layout& own = m_layouts[output.node];
            return own.base == layout.base && !demandedStrides(output) &&
                   distinctCount(output.node, own.viewStrides) == symbolicCount(m_graph[output.node].shape).hint();
        };
        return m_reduced.contains(layout.base) && m_graph[layout.base].kind == Kind::Elementwise && gaps > 0 &&
               gaps * minElementsPerGap <= whole && std::ranges::all_of(family, viewsIt) &&
               m_claimed.insert(layout.base).second;
    }

    /// Gives a buffer to as many outputs of the last pending family as can share one, and leaves the rest pending.
    void placeSome(std::vector<Family>& pending) {
        const Family family = std::move(pending.back());
        pending.pop_back();
        const ViewTree tree = treeOf(family);
        if (staysInReducedTensor(family, tree.root))
            return;
        Shape rootStrides = chooseStrides(family, tree);
        TreeStrides strides = stridesOf(tree, rootStrides);
        // Where every output lies behind a reshape that needs a copy, one row-major copy serves them all.
        if (std::ranges::none_of(family, [&](int i) { return strides.contains(m_graph.outputs[i].node); })) {
            rootStrides = denseStrides(m_graph[tree.root].shape);
            strides = stridesOf(tree, rootStrides);
        }

        Family sharers;
        Family rest;
        int64_t elementsIfApart = 0;
        for (const int position : family) {
            const GraphOutput& output = m_graph.outputs[position];
            const auto found = strides.find(output.node);
            const bool shares = found != strides.end() && accepts(output, found->second);
            (shares ? sharers : rest).push_back(position);
            elementsIfApart += shares ? distinctCount(output.node, found->second) : 0;
        }
        // A few small slices of a large intermediate are cheaper to store one by one.
        if (sharers.empty() || elementsIfApart < distinctCount(tree.root, rootStrides))
            return splitAtRoot(family, tree, pending);
        if (!canUseOwnMemory(tree.root, rootStrides, sharers.size()))
            redirect(sharers, tree, storeCopy(tree.root, rootStrides));
        if (!rest.empty())
            pending.push_back(std::move(rest));
    }

    /// Makes a family of the outputs behind each view of the root.
    void splitAtRoot(const Family& family, const ViewTree& tree, std::vector<Family>& pending) const {
        std::map<NodeId, NodeId> branchOf;
        for (const NodeId id : tree.views)
            branchOf[id] = m_graph[id].operands[0] == tree.root ? id : branchOf.at(m_graph[id].operands[0]);
        std::map<NodeId, Family, std::greater<>> branches;
        for (const int position : family)
            branches[branchOf.at(m_graph.outputs[position].node)].push_back(position);
        for (auto& [id, branch] : branches)
            pending.push_back(std::move(branch));
    }

    /// Claims the memory of the tensor that `root` is or views, if that is all that a copy with these strides would be.
    bool canUseOwnMemory(NodeId root, const Shape& strides, size_t outputs) {
        const Layout& layout = m_layouts[root];
        const Node& base = m_graph[layout.base];
        // A fused kernel stores a single view just as well, and then lays its threads out for that.
        const bool isWorthIt =
            layout.base == root || outputs > 1 || !isGenerated(m_layouts[layout.base].implementation);
        return isWorthIt && base.kind != Kind::Input &&
               isSame(symbolicCount(base.shape), symbolicCount(m_graph[root].shape)) &&
               sameStrides(m_graph[root].shape, layout.viewStrides, strides) && m_claimed.insert(layout.base).second;
    }

    /// Returns a node with the value of `root` that has these strides, in a buffer that holds no other output.
    NodeId storeCopy(NodeId root, const Shape& strides) {
        takeSourceOf(root);
        const Shape shape = m_graph[root].shape;
        const Shape stored = distinctShape(shape, strides);
        if (const auto copy = m_operandCopies.find(beforeReshapes(root));
            copy != m_operandCopies.end() && hasRowMajorStrides(root, strides) && m_claimed.insert(copy->second).second)
            return m_graph.reshape(copy->second, shape);
        if (stored == shape)
            return addCopy(m_graph, m_layouts, root, strides);
        const NodeId copy = addCopy(m_graph, m_layouts, leadingPart(root, stored), strides);
        return m_graph.broadcast(copy, shape, identityAxes(shape.size()));
    }

    /// Cuts the axes along which `x` is constant down to 1. It undoes a broadcast where it can, because lowering lines
    /// tensors up through broadcasts but not through slices.
    NodeId leadingPart(NodeId x, const Shape& sizes) {
        const Node node = m_graph[x];
        bool undoesBroadcast = node.kind == Kind::Broadcast;
        for (size_t axis = 0; axis < node.axes.size() && undoesBroadcast; ++axis)
            undoesBroadcast = m_graph[node.operands[0]].shape.symbolic(axis) <= sizes.symbolic(node.axes[axis]);
        return undoesBroadcast ? m_graph.broadcast(node.operands[0], sizes, node.axes)
                               : m_graph.slice(x, Shape(sizes.size()), sizes);
    }

    /// Repeats the views that lead to these outputs, on top of a copy of the tree's root.
    void redirect(const Family& outputs, const ViewTree& tree, NodeId copy) {
        std::map<NodeId, NodeId> repeated{{tree.root, copy}};
        for (const int position : outputs) {
            NodeId& result = m_graph.outputs[position].node;
            std::vector<NodeId> path;
            for (NodeId id = result; !repeated.contains(id); id = m_graph[id].operands[0])
                path.push_back(id);
            for (auto id = path.rbegin(); id != path.rend(); ++id) {
                Node view = m_graph[*id];
                view.operands[0] = repeated.at(view.operands[0]);
                takeSourceOf(*id);
                repeated[*id] = m_graph.add(std::move(view));
            }
            result = repeated.at(result);
        }
    }

    Graph& m_graph;
    Layouts& m_layouts;
    std::vector<Shape> m_varyingShapes; ///< It is empty when no output is expanded.
    std::set<int> m_overwrittenMemory;
    std::set<NodeId> m_reduced;                        ///< These are the terms of reductions, before any cast.
    std::map<std::pair<int, NodeId>, NodeId> m_writes; ///< The copy that writes each value into each input.
    std::map<NodeId, NodeId> m_operandCopies; ///< The row-major copy of each tensor that a product needs anyway.
    std::set<NodeId> m_claimed;               ///< These nodes' own memory already holds outputs.
};

} // namespace

int memoryOf(const Graph& graph, int slot) {
    const int storage = graph.inputs[slot].storage;
    return storage >= 0 ? storage : -1 - slot;
}

bool scattersIntoInput(const Graph& graph, const Node& node) {
    return node.kind == Kind::Scatter && graph[node.operands[0]].kind == Kind::Input;
}

void placeOutputs(Graph& graph, Layouts& layouts, const std::set<int>& deferred) {
    OutputPlacer(graph, layouts).run(deferred);
    inferLayouts(graph, layouts);
}

} // namespace fuselens
