#include "engine/passes/residuals.h"

#include "engine/ir/products.h"
#include "engine/passes/layouts.h"
#include "engine/passes/rewrite.h"

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

/// cuBLASLt is sure to take a bias beside C only in its kernels for rows that are multiples of this many bytes.
constexpr int residualRowBytes = 16;

struct Fold {
    NodeId product = noNode;
    NodeId residual = noNode;
};

class ResidualFinder {
public:
    ResidualFinder(const Graph& graph, const Graph& bound, const ImplementationChoices& choices)
        : m_graph(graph), m_choices(choices), m_uses(countUses(graph)), m_endsEpilogue(graph.size()) {
        const std::vector<bool> isAdded = findAddedProducts(bound);
        for (NodeId id = 0; id < bound.size(); ++id)
            if (isAdded[id])
                m_addedOrigins.insert(bound[id].origin);
    }

    /// Gives the folds by the node that each replaces, which is the sum in the product's type.
    std::map<NodeId, Fold> run() {
        std::map<NodeId, Fold> folds;
        if (m_addedOrigins.empty())
            return folds;
        inferLayouts(m_graph, m_layouts);
        for (const GraphOutput& output : m_graph.outputs) {
            const Axes rowMajor = identityAxes(m_graph[output.node].shape.size());
            m_endsEpilogue[output.node] = output.overwrites < 0 && output.order.value_or(rowMajor) == rowMajor;
        }
        std::vector<bool> feedsReduction(m_graph.size());
        for (NodeId id = m_graph.size() - 1; id >= 0; --id) {
            const Node& node = m_graph[id];
            if (const std::optional<Fold> fold = m_endsEpilogue[id] || feedsReduction[id] ? foldAt(id) : std::nullopt) {
                folds[id] = *fold;
                m_endsEpilogue[fold->residual] = true;
            }
            const bool passesOn = feedsReduction[id] && (node.kind == Kind::Elementwise || isView(node));
            for (const NodeId operand : node.operands) {
                if (m_uses[id] > 0 && (node.kind == Kind::Reduce || passesOn))
                    feedsReduction[operand] = true;
                if (m_uses[id] > 0 && (node.kind == Kind::Matmul || (isView(node) && m_endsEpilogue[id])))
                    m_endsEpilogue[operand] = true;
            }
        }
        return folds;
    }

private:
    /// Whether the nodes from `top` down to `bottom`, each the first operand of the one before, have one use each.
    bool isUsedOnce(NodeId top, NodeId bottom) const {
        for (; top != bottom; top = m_graph[top].operands[0])
            if (m_uses[top] != 1)
                return false;
        return m_uses[bottom] == 1;
    }

    std::optional<Fold> foldAt(NodeId id) const {
        const Node& node = m_graph[id];
        const bool narrows = node.is(Op::Cast) && isNarrow(node.type) && m_uses[node.operands[0]] == 1;
        const Node& sum = narrows ? m_graph[node.operands[0]] : node;
        if (!sum.is(Op::Add) || !sameStrides(node.shape, m_layouts[id].strides, denseStrides(node.shape)))
            return std::nullopt;
        std::optional<Fold> best;
        for (int side = 0; side < 2; ++side) {
            const Fold fold{beneathReshapes(m_graph, sum.operands[side]),
                            beneathReshapes(m_graph, sum.operands[1 - side])};
            const bool fits =
                m_graph[fold.product].type == node.type && m_graph[fold.residual].type == node.type &&
                takesResidual(fold.product) && isUsedOnce(sum.operands[side], fold.product) &&
                isDense(fold.residual, symbolicCount(node.shape)) &&
                (isInMemory(fold.residual) || isUsedElsewhere(sum.operands[1 - side]) || endsShallowerProduct(fold));
            // The deeper product has more arithmetic behind which to hide the read.
            if (fits && (!best || termsOf(m_graph, fold.product) > termsOf(m_graph, best->product)))
                best = fold;
        }
        return best;
    }

    bool takesResidual(NodeId id) const {
        const Node& node = m_graph[id];
        if (node.kind != Kind::Matmul || residualOf(m_graph, node) != noNode || !m_addedOrigins.contains(node.origin))
            return false;
        if (choiceFor(m_graph, node, m_choices).value_or(candidatesFor(m_graph, node)[0]) != Implementation::Library)
            return false;
        return biasOf(m_graph, node) == noNode ||
               (node.type != DType::Double && node.shape.symbolic(node.shape.size() - 2) > 1 &&
                isMultipleOf(node.shape.symbolicBack() * bytesOf(node.type), residualRowBytes));
    }

    bool isDense(NodeId id, Size elements) const {
        const Node& node = m_graph[id];
        const Layout& layout = m_layouts[id];
        return isSame(symbolicCount(node.shape), elements) && node.kind != Kind::Broadcast && !node.shape.empty() &&
               sameStrides(node.shape, layout.viewStrides, denseStrides(node.shape)) &&
               m_layouts[layout.base].alignment >= residualRowBytes &&
               isMultipleOf(layout.viewOffset * bytesOf(node.type), residualRowBytes);
    }

    bool isInMemory(NodeId id) const {
        const Kind kind = m_graph[m_layouts[id].base].kind;
        return kind == Kind::Input || kind == Kind::Matmul || kind == Kind::Boundary;
    }

    /// A residual that others use too, as the layer's norm does, is nearly always stored for them.
    bool isUsedElsewhere(NodeId operand) const { return !isUsedOnce(operand, beneathReshapes(m_graph, operand)); }

    /// Whether the residual is a function of one cheaper product alone, as a scaled low-rank update is. That product's
    /// epilogue then stores it at no cost.
    bool endsShallowerProduct(const Fold& fold) const {
        NodeId id = fold.residual;
        const auto isTensor = [&](NodeId operand) { return !m_graph[operand].shape.empty(); };
        while ((m_graph[id].kind == Kind::Elementwise || m_graph[id].kind == Kind::Reshape) &&
               std::ranges::count_if(m_graph[id].operands, isTensor) == 1)
            id = *std::ranges::find_if(m_graph[id].operands, isTensor);
        return m_graph[id].kind == Kind::Matmul && isNarrow(m_graph[id].type) &&
               termsOf(m_graph, id) < termsOf(m_graph, fold.product);
    }

    const Graph& m_graph;
    const ImplementationChoices& m_choices;
    const std::vector<int> m_uses;
    std::set<int> m_addedOrigins;
    Layouts m_layouts;
    /// The node must be stored. Any other sum is better left to an epilogue, which can also take the ops after it.
    std::vector<bool> m_endsEpilogue;
};

} // namespace

std::optional<Graph> foldResiduals(const Graph& graph, const Graph& bound, const ImplementationChoices& choices) {
    const std::map<NodeId, Fold> folds = ResidualFinder(graph, bound, choices).run();
    if (folds.empty())
        return std::nullopt;
    std::vector<NodeId> copies(graph.size(), noNode);
    const Graph folded = rewrite(graph, [&](Graph& result, Node node, NodeId id) {
        const auto fold = folds.find(id);
        if (fold == folds.end())
            return copies[id] = result.add(std::move(node));
        const auto reshaped = [&](NodeId x, const Shape& shape) {
            return isSame(result[x].shape, shape) ? x : result.reshape(x, shape);
        };
        Node product = result[copies[fold->second.product]];
        product.operands.push_back(reshaped(copies[fold->second.residual], product.shape));
        result.setSource(product.line, product.origin);
        const NodeId sum = result.add(std::move(product));
        result.setSource(node.line, node.origin);
        return copies[id] = reshaped(sum, node.shape);
    });
    // This drops the products and adds that have been replaced.
    return rewrite(folded, [](Graph& result, Node node) { return result.add(std::move(node)); });
}

} // namespace fuselens
