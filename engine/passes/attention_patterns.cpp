#include "engine/passes/attention_patterns.h"

#include "engine/passes/layouts.h"
#include "engine/passes/rewrite.h"

#include <algorithm>
#include <map>
#include <set>

namespace fuselens {
namespace {

/// The kernel repeats the function of the scores for each of a thread's elements, so a long one is slow to compile.
constexpr size_t maxScoreFunctionNodes = 160;
/// A kernel holds the scores of this many products in registers. The backward pass needs two.
constexpr size_t maxScoreProducts = 2;
/// The search follows this many views to a matrix, and this many steps back to a softmax.
constexpr int maxPatternSteps = 16;

/// The type of the tensor that a node views, before any widening to Float.
DType typeBeforeWidening(const Graph& graph, NodeId id) {
    for (int step = 0; step < maxPatternSteps && isView(graph[id]); ++step)
        id = graph[id].operands[0];
    const Node& node = graph[id];
    return node.is(Op::Cast) && node.type == DType::Float ? graph[node.operands[0]].type : node.type;
}

/// A reduction along the rows, as an elementwise op sees it.
struct RowStatistic {
    NodeId reduction = noNode;
    NodeId guarded = noNode;   ///< It is the reduction, or a choice that replaces its result in empty rows.
    bool isReciprocal = false; ///< The op sees one over it.
};

/// The reduction of each row of `terms`, if every element of `id` holds that of its own row.
std::optional<RowStatistic> statisticOf(const Graph& graph, NodeId id, Reduction wanted, NodeId terms) {
    const Shape& shape = graph[terms].shape;
    const int last = static_cast<int>(shape.size()) - 1;
    RowStatistic found;
    for (;; id = graph[id].operands[0]) {
        const Node& node = graph[id];
        if (node.is(Op::Reciprocal) && !found.isReciprocal) {
            found.isReciprocal = true;
        } else if (node.kind == Kind::Broadcast) {
            const Shape& from = graph[node.operands[0]].shape;
            const bool isLastRepeated =
                from.empty() || from.back() == 1 || node.axes.back() + 1 < std::ssize(node.shape);
            const int64_t repeats = elementCount(node.shape) / std::max<int64_t>(elementCount(from), 1);
            if (repeats != 1 && !(isLastRepeated && repeats == node.shape.back() && repeats == shape.back()))
                return std::nullopt;
        } else if (node.kind != Kind::Reshape) {
            break;
        }
    }
    found.guarded = id;
    found.reduction = graph[id].is(Op::Where) ? graph[id].operands[2] : id;
    const Node& reduction = graph[found.reduction];
    if (!reduction.is(wanted) || reduction.operands[0] != terms || reduction.axes != Axes{last})
        return std::nullopt;
    return found;
}

/// Whether the statistic becomes `replacement` in the rows whose maximum is −∞.
bool isGuarded(const Graph& graph, const RowStatistic& statistic, NodeId largest, double replacement) {
    const Node& choice = graph[statistic.guarded];
    if (!choice.is(Op::Where))
        return false;
    const Node& condition = graph[choice.operands[0]];
    return condition.is(Op::IsNegInf) && condition.operands[0] == largest &&
           uniformValueOf(graph, choice.operands[1]) == replacement;
}

class PatternFinder {
public:
    explicit PatternFinder(const Graph& graph) : m_graph(graph), m_uses(countUses(graph)) {
        for (NodeId id = 0; id < graph.size(); ++id)
            if (const Node& node = graph[id]; m_uses[id] > 0 && node.is(Op::Add))
                for (const int side : {0, 1})
                    if (const Node& logarithm = graph[node.operands[side]]; logarithm.is(Op::Log))
                        m_shiftedLogarithms[{node.operands[1 - side], logarithm.operands[0]}] = id;
    }

    std::optional<AttentionPattern> patternEndingIn(NodeId id) {
        const Node& product = m_graph[id];
        if (m_uses[id] == 0 || product.kind != Kind::Matmul || product.operands.size() != 2)
            return std::nullopt;
        // The fused kernels are written for exact sizes. With open ones, separate products need no compile for each
        // size.
        if (isOpen(product) || isOpen(m_graph[product.operands[0]]))
            return std::nullopt;
        AttentionPattern pattern{.product = id,
                                 .type = product.type == DType::Float ? product.weightType : product.type};
        if (!isSixteenBitFloat(pattern.type) || product.shape.back() > widestAttention ||
            typeBeforeWidening(m_graph, product.operands[1]) != pattern.type)
            return std::nullopt;
        if (!findSoftmax(product.operands[0], maxPatternSteps, pattern)) {
            if (product.type != DType::Float)
                return std::nullopt;
            pattern.isTransposed = transposesMatrices(m_graph[product.operands[0]]);
            pattern.weights = pattern.isTransposed ? m_graph[product.operands[0]].operands[0] : product.operands[0];
        }
        return findScores(pattern) ? std::optional(pattern) : std::nullopt;
    }

private:
    /// Matches exp(x − max x) / Σ exp(x − max x), where operand `side` is the exponential.
    bool matchSoftmax(const Node& node, int side, AttentionPattern& pattern) {
        const NodeId exponentials = node.operands[side];
        if (node.type != DType::Float || !m_graph[exponentials].is(Op::Exp) || m_graph[exponentials].shape.empty())
            return false;
        const Node& difference = m_graph[m_graph[exponentials].operands[0]];
        if (!difference.is(Op::Sub))
            return false;
        const NodeId logits = difference.operands[0];
        const auto largest = statisticOf(m_graph, difference.operands[1], Reduction::Max, logits);
        const auto total = statisticOf(m_graph, node.operands[1 - side], Reduction::Sum, exponentials);
        if (!largest || !total || largest->isReciprocal || total->isReciprocal != node.is(Op::Mul))
            return false;
        if (largest->guarded == largest->reduction && total->guarded == total->reduction)
            pattern.weighing = Weighing::Softmax;
        else if (isGuarded(m_graph, *largest, largest->reduction, 0) &&
                 isGuarded(m_graph, *total, largest->reduction, 1))
            pattern.weighing = Weighing::SoftmaxOrZeros;
        else
            return false;
        pattern.weights = logits;
        // The kernel takes the product's place in the Graph, so its other result can have no earlier users.
        const auto logarithm = m_shiftedLogarithms.find({largest->guarded, total->guarded});
        if (logarithm != m_shiftedLogarithms.end() && logarithm->second > pattern.product)
            pattern.logSumExp = m_shiftedLogarithms.extract(logarithm).mapped();
        return true;
    }

    /// The operands to which a node is proportional, element by element.
    std::vector<int> linearOperandsOf(const Node& node) const {
        if (node.is(Op::Mul))
            return {0, 1};
        if (node.is(Op::Div) || node.is(Op::Cast) || reshapesBatch(m_graph, node))
            return {0};
        for (const int side : {1, 2})
            if (node.is(Op::Where) && uniformValueOf(m_graph, node.operands[3 - side]) == 0)
                return {side};
        return {};
    }

    bool findSoftmax(NodeId id, int steps, AttentionPattern& pattern) {
        const Node& node = m_graph[id];
        if (steps == 0 || node.shape.empty() || (node.type != DType::Float && node.type != pattern.type))
            return false;
        const bool mayNormalise = node.is(Op::Mul) || node.is(Op::Div);
        for (const int side : linearOperandsOf(node)) {
            if (mayNormalise && node.operands[0] == node.operands[1])
                return false;
            if ((mayNormalise && matchSoftmax(node, side, pattern)) ||
                findSoftmax(node.operands[side], steps - 1, pattern)) {
                pattern.afterSoftmax.push_back(id);
                return true;
            }
        }
        return false;
    }

    bool canBeScores(const Node& node, DType type) const {
        const auto hasType = [&](NodeId operand) { return typeBeforeWidening(m_graph, operand) == type; };
        return node.kind == Kind::Matmul && node.operands.size() == 2 && std::ranges::all_of(node.operands, hasType) &&
               m_graph[node.operands[0]].shape.back() <= widestAttention;
    }

    bool findScores(AttentionPattern& pattern) const {
        std::set<NodeId> reached;
        for (std::vector<NodeId> pending{pattern.weights}; !pending.empty();) {
            const NodeId id = pending.back();
            pending.pop_back();
            const Node& node = m_graph[id];
            if (node.shape.empty() || !reached.insert(id).second)
                continue;
            if (reached.size() > maxScoreFunctionNodes)
                return false;
            if (node.kind == Kind::Elementwise || reshapesBatch(m_graph, node))
                pending.insert(pending.end(), node.operands.begin(), node.operands.end());
        }
        const auto isInside = [&](NodeId id) { return std::ranges::binary_search(pattern.inside, id); };
        for (const NodeId id : reached) {
            const Node& node = m_graph[id];
            if (canBeScores(node, pattern.type))
                pattern.scores.push_back(id);
            else if ((node.kind != Kind::Elementwise && !reshapesBatch(m_graph, node)) ||
                     std::ranges::none_of(node.operands, isInside))
                continue;
            pattern.inside.push_back(id);
        }
        return !pattern.scores.empty() && pattern.scores.size() <= maxScoreProducts;
    }

    const Graph& m_graph;
    std::vector<int> m_uses;
    std::map<std::pair<NodeId, NodeId>, NodeId> m_shiftedLogarithms; ///< The key (a, b) has the node a + log b.
};

/// The nodes that the outputs need outside the kernels of these patterns.
std::vector<bool> findNeededOutside(const Graph& graph, const std::vector<AttentionPattern>& patterns) {
    std::map<NodeId, const AttentionPattern*> kernelOf;
    for (const AttentionPattern& pattern : patterns)
        kernelOf[pattern.product] = kernelOf[pattern.logSumExp] = &pattern;
    std::vector<bool> isNeeded(graph.size());
    for (const GraphOutput& output : graph.outputs)
        isNeeded[output.node] = true;
    const auto needOperands = [&](NodeId id, std::span<const NodeId> except) {
        for (const NodeId operand : graph[id].operands)
            isNeeded[operand] = isNeeded[operand] || std::ranges::count(except, operand) == 0;
    };
    for (NodeId id = graph.size() - 1; id >= 0; --id) {
        const auto kernel = kernelOf.find(id);
        if (kernel == kernelOf.end()) {
            if (isNeeded[id])
                needOperands(id, {});
            continue;
        }
        const AttentionPattern& pattern = *kernel->second;
        isNeeded[graph[pattern.product].operands[1]] = true;
        for (const NodeId inside : pattern.inside)
            needOperands(inside, graph[inside].kind == Kind::Matmul ? std::span<const NodeId>() : pattern.inside);
        for (size_t step = 1; step < pattern.afterSoftmax.size(); ++step)
            needOperands(pattern.afterSoftmax[step], {&pattern.afterSoftmax[step - 1], 1});
    }
    return isNeeded;
}

} // namespace

bool reshapesBatch(const Graph& graph, const Node& node) {
    if (node.kind != Kind::Reshape)
        return false;
    const Shape& from = graph[node.operands[0]].shape;
    return from.size() >= 2 && node.shape.size() >= 2 && withBatchOf(node.shape, from) == node.shape;
}

bool transposesMatrices(const Node& node) {
    return node.kind == Kind::Permute && node.axes.size() >= 2 && node.axes == transposingAxes(node.axes.size());
}

std::optional<double> uniformValueOf(const Graph& graph, NodeId id) {
    while (isView(graph[id]))
        id = graph[id].operands[0];
    const auto* real = std::get_if<double>(&graph[id].constant);
    return graph[id].kind == Kind::Constant && real ? std::optional(*real) : std::nullopt;
}

std::vector<AttentionPattern> findAttention(const Graph& graph,
                                            const std::function<bool(const AttentionPattern&)>& admits) {
    std::vector<AttentionPattern> patterns;
    PatternFinder finder(graph);
    for (NodeId id = 0; id < graph.size(); ++id)
        if (std::optional<AttentionPattern> pattern = finder.patternEndingIn(id); pattern && admits(*pattern))
            patterns.push_back(std::move(*pattern));
    // A pattern that is given up needs its scores in memory, which may be those of another.
    while (!patterns.empty()) {
        const std::vector<bool> isNeeded = findNeededOutside(graph, patterns);
        const auto storesScores = [&](const AttentionPattern& pattern) {
            return std::ranges::any_of(pattern.scores, [&](NodeId id) { return bool(isNeeded[id]); });
        };
        if (std::erase_if(patterns, storesScores) == 0)
            break;
    }
    return patterns;
}

} // namespace fuselens
