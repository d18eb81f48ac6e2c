#include "engine/passes/attention.h"

#include "engine/ir/tensor_cores.h"
#include "engine/passes/attention_patterns.h"
#include "engine/passes/rewrite.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace fuselens {
namespace {

/// This many scores take 16 MiB as Floats, so they stay in L2. With a higher limit fewer sizes need a compile, but
/// every call at those sizes is many times slower than the fused kernel, which needs exact sizes.
constexpr int64_t maxStoredScores = 1 << 22;

/// The shared memory of the smallest schedule, which keeps one tile of each left operand of the scores, and two of each
/// other matrix.
int64_t leastSharedBytes(const Graph& graph, const AttentionPattern& pattern, int64_t valueColumns) {
    int64_t columns = 2 * valueColumns;
    for (const NodeId scores : pattern.scores)
        columns += 3 * roundUp(graph[graph[scores].operands[0]].shape.back(), fragmentSide);
    return columns * fragmentSide * bytesOf(pattern.type) + attentionSharedOverhead;
}

int64_t valueColumnsOf(const Graph& graph, const AttentionPattern& pattern) {
    return roundUp(graph[pattern.product].shape.back(), fragmentSide);
}

/// Whether one kernel can compute both, as it does the gradients of the keys and of the values.
bool canShareKernel(const Graph& graph, const AttentionPattern& first, const AttentionPattern& second,
                    int64_t sharedBytes) {
    const int64_t columns = valueColumnsOf(graph, first) + valueColumnsOf(graph, second);
    const bool isReady = std::max(second.weights, graph[second.product].operands[1]) < first.product;
    return first.weighing == Weighing::AsGiven && second.weighing == Weighing::AsGiven && isReady &&
           first.isTransposed == second.isTransposed && first.scores.size() == 2 &&
           std::ranges::includes(first.scores, second.scores) && columns <= widestAttention &&
           leastSharedBytes(graph, first, columns) <= sharedBytes;
}

class AttentionFuser {
public:
    AttentionFuser(const Graph& graph, const std::vector<AttentionPattern>& patterns, int64_t sharedBytes)
        : m_graph(graph), m_uses(countUses(graph)), m_user(graph.size(), noNode), m_replacements(graph.size(), noNode) {
        for (NodeId id = 0; id < graph.size(); ++id)
            if (m_uses[id] > 0)
                for (const NodeId operand : graph[id].operands)
                    m_user[operand] = id;
        for (size_t i = 0; i < patterns.size(); ++i) {
            const AttentionPattern& pattern = patterns[i];
            m_scores.insert(pattern.scores.begin(), pattern.scores.end());
            std::vector<const AttentionPattern*>& kernel = m_kernels[pattern.product] = {&pattern};
            if (i + 1 < patterns.size() && canShareKernel(graph, pattern, patterns[i + 1], sharedBytes))
                kernel.push_back(&patterns[++i]);
        }
    }

    Graph run() {
        return rewrite(m_graph, [&](Graph& result, Node node, NodeId id) {
            if (const auto kernel = m_kernels.find(id); kernel != m_kernels.end())
                addKernel(result, kernel->second);
            if (m_replacements[id] == noNode)
                m_replacements[id] = m_scores.contains(id) ? addScores(result, node) : result.add(std::move(node));
            return m_replacements[id];
        });
    }

private:
    /// Repeats the views of a widened tensor on the tensor itself.
    static NodeId beforeWidening(Graph& result, NodeId id) {
        Node node = result[id];
        if (node.type != DType::Float)
            return id;
        if (node.is(Op::Cast))
            return node.operands[0];
        node.operands[0] = beforeWidening(result, node.operands[0]);
        node.type = result[node.operands[0]].type;
        return result.add(std::move(node));
    }

    /// The 16-bit matrices of a product's operand, or their transposes. Reshapes of the batch are left out, since one
    /// of a broadcast tensor, as in grouped attention, would need a copy.
    NodeId matricesOf(Graph& result, NodeId id, bool isTransposed) {
        for (; reshapesBatch(result, result[id]) || transposesMatrices(result[id]); id = result[id].operands[0])
            isTransposed ^= result[id].kind == Kind::Permute;
        if (result[id].type == DType::Float) {
            const auto [narrow, isNew] = m_narrowed.try_emplace(id);
            if (isNew)
                narrow->second = beforeWidening(result, id);
            return matricesOf(result, narrow->second, isTransposed);
        }
        const auto [known, isNew] = m_matrices.try_emplace({id, isTransposed});
        if (!isNew)
            return known->second;
        const size_t rank = result[id].shape.size();
        if (isTransposed)
            id = result.permute(id, transposingAxes(rank));
        // Rows are copied in whole runs, so any other head size is padded with zeros.
        Shape padding(rank, 0);
        padding.back() = roundUp(result[id].shape.back(), alignedRunElements) - result[id].shape.back();
        if (padding.back() > 0)
            id = result.pad(id, result.constant(result[id].type, 0.0), Shape(rank, 0), padding);
        return known->second = id;
    }

    NodeId addScores(Graph& result, const Node& product) {
        const NodeId left = matricesOf(result, product.operands[0], false);
        const NodeId right = matricesOf(result, product.operands[1], true);
        const NodeId scores = result.add({.kind = Kind::Scores, .shape = product.shape, .operands = {left, right}});
        return product.type == DType::Float ? scores : result.cast(scores, product.type);
    }

    /// Takes a constant factor off the end of `x`, also from beneath masks, since the kernel applies one for free.
    static NodeId withoutScale(Graph& result, NodeId x, bool passesMasks, double& scale) {
        Node node = result[x];
        for (size_t side = 0; side < node.operands.size() && node.kind == Kind::Elementwise; ++side) {
            const std::optional<double> value = uniformValueOf(result, node.operands[side]);
            if (!value)
                continue;
            // Within these limits, scaling overflows no score that would have mattered.
            const bool isModerate = *value >= 0x1p-20 && *value <= 0x1p20;
            if (isModerate && (node.is(Op::Mul) || (node.is(Op::Div) && side == 1))) {
                scale = static_cast<float>(node.is(Op::Mul) ? *value : 1 / *value);
                return node.operands[1 - side];
            }
            if (passesMasks && node.is(Op::Where) && *value == -std::numeric_limits<double>::infinity()) {
                NodeId& chosen = node.operands[3 - side];
                const NodeId scaled = std::exchange(chosen, withoutScale(result, chosen, true, scale));
                return scaled == chosen ? x : result.add(std::move(node));
            }
        }
        return x;
    }

    /// What the steps after a softmax multiply it by. It is noNode where they only cast and reshape.
    NodeId addFactor(Graph& result, const AttentionPattern& pattern) const {
        NodeId factor = noNode;
        for (size_t i = 1; i < pattern.afterSoftmax.size(); ++i) {
            const Node& step = m_graph[pattern.afterSoftmax[i]];
            if (step.kind == Kind::Reshape || step.is(Op::Cast))
                continue;
            factor = factor == noNode ? result.broadcast(result.constant(DType::Float, 1.0), step.shape, {})
                                      : result.reshape(factor, step.shape);
            std::vector<NodeId> operands;
            for (const NodeId operand : step.operands) {
                const NodeId other = m_replacements[operand];
                const bool isWeights = operand == pattern.afterSoftmax[i - 1];
                operands.push_back(isWeights                            ? factor
                                   : result[other].type == pattern.type ? result.cast(other, DType::Float)
                                                                        : other);
            }
            factor = result.elementwise(step.op, std::move(operands));
        }
        return factor;
    }

    /// A wholly masked row has weights of NaN, which a script may replace with 0. The kernel's factor cannot do that,
    /// so the rows of `output` in which the choices after the softmax keep no weight become 0 here.
    NodeId withClearedRows(Graph& result, const AttentionPattern& pattern, NodeId output) const {
        NodeId isKept = noNode;
        for (size_t i = 1; i < pattern.afterSoftmax.size() && pattern.weighing == Weighing::Softmax; ++i) {
            const Node& step = m_graph[pattern.afterSoftmax[i]];
            if (!step.is(Op::Where))
                continue;
            NodeId condition = m_replacements[step.operands[0]];
            if (result[condition].shape.empty())
                condition = result.broadcast(condition, step.shape, {});
            if (step.operands[1] != pattern.afterSoftmax[i - 1])
                condition = result.elementwise(Op::BitwiseNot, {condition});
            isKept = isKept == noNode
                         ? condition
                         : result.elementwise(Op::BitwiseAnd, {result.reshape(isKept, step.shape), condition});
        }
        if (isKept == noNode)
            return output;
        const Shape shape = result[output].shape;
        const size_t rowAxes = shape.size() - 1;
        const NodeId keepsAny =
            result.reduce(Reduction::Max, isKept, {static_cast<int>(result[isKept].shape.size()) - 1});
        const NodeId rows =
            result.broadcast(result.reshape(keepsAny, shape.part(0, rowAxes)), shape, identityAxes(rowAxes));
        return result.elementwise(Op::Where, {rows, output, result.constant(result[output].type, 0.0)});
    }

    /// The product, and the casts and reshapes after it that the kernel's stores can stand for.
    std::vector<NodeId> resultChainOf(const AttentionPattern& pattern) const {
        std::vector<NodeId> chain = {pattern.product};
        while (m_uses[chain.back()] == 1 && m_user[chain.back()] != noNode) {
            const Node& user = m_graph[m_user[chain.back()]];
            if (!(user.is(Op::Cast) && user.type == pattern.type) && !reshapesBatch(m_graph, user))
                break;
            chain.push_back(m_user[chain.back()]);
        }
        return chain;
    }

    /// The order in memory that spares a result a copy: the one that the script asks for, or the one that makes its
    /// permutation row-major.
    Axes orderFor(NodeId id) const {
        const Axes rowMajor = identityAxes(m_graph[id].shape.size());
        const bool isPermuted = m_uses[id] == 1 && m_user[id] != noNode && m_graph[m_user[id]].kind == Kind::Permute;
        const Axes& permutation = isPermuted ? m_graph[m_user[id]].axes : rowMajor;
        Axes order = permutation;
        const auto output = std::ranges::find(m_graph.outputs, isPermuted ? m_user[id] : id, &GraphOutput::node);
        for (size_t i = 0; output != m_graph.outputs.end() && i < order.size(); ++i)
            order[i] = output->order ? permutation[output->order->at(i)] : rowMajor[i];
        return order.back() == rowMajor.back() ? order : rowMajor;
    }

    Node attentionFor(Graph& result, const AttentionPattern& pattern) {
        const NodeId last = resultChainOf(pattern).back();
        const bool hasSoftmax = pattern.weighing != Weighing::AsGiven;
        NodeId weights = m_replacements[pattern.weights];
        double scale = 1;
        if (hasSoftmax || pattern.type == DType::BFloat16) // Unscaled weights could overflow a Half.
            weights = withoutScale(result, weights, hasSoftmax, scale);
        if (pattern.isTransposed)
            weights = result.permute(weights, transposingAxes(result[weights].shape.size()));
        const NodeId values = matricesOf(result, m_replacements[m_graph[pattern.product].operands[1]], false);
        Node node{.kind = Kind::Attention,
                  .type = m_graph[last].type,
                  .shape = m_graph[last].shape,
                  .operands = {weights, values},
                  .weighing = pattern.weighing,
                  .axes = orderFor(last),
                  .slot = m_kernelCount,
                  .constant = scale};
        node.shape.back() = result[values].shape.back();
        if (const NodeId factor = addFactor(result, pattern); factor != noNode)
            node.operands.push_back(factor);
        return node;
    }

    /// Adds the kernel's results side by side, before anything that reads one.
    void addKernel(Graph& result, const std::vector<const AttentionPattern*>& patterns) {
        const auto takeSourceOf = [&](NodeId id) { result.setSource(m_graph[id].line, m_graph[id].origin); };
        std::vector<NodeId> results;
        for (const AttentionPattern* pattern : patterns) {
            takeSourceOf(pattern->product);
            const Node attention = attentionFor(result, *pattern);
            results.push_back(result.add(attention));
            if (pattern->logSumExp == noNode)
                continue;
            takeSourceOf(pattern->logSumExp);
            m_replacements[pattern->logSumExp] = result.add({.kind = Kind::LogSumExp,
                                                             .shape = m_graph[pattern->logSumExp].shape,
                                                             .operands = {attention.operands[0]},
                                                             .weighing = attention.weighing,
                                                             .slot = attention.slot,
                                                             .constant = attention.constant});
        }
        ++m_kernelCount;
        for (size_t i = 0; i < patterns.size(); ++i) {
            const std::vector<NodeId> chain = resultChainOf(*patterns[i]);
            takeSourceOf(patterns[i]->product);
            if (const Shape& shape = m_graph[chain.back()].shape; shape != result[results[i]].shape)
                results[i] = result.slice(results[i], Shape(shape.size(), 0), shape);
            results[i] = withClearedRows(result, *patterns[i], results[i]);
            for (const NodeId id : chain)
                m_replacements[id] = results[i];
        }
    }

    const Graph& m_graph;
    std::vector<int> m_uses;
    std::vector<NodeId> m_user; ///< It gives the last user of each node.
    std::vector<NodeId> m_replacements;
    std::set<NodeId> m_scores;
    std::map<NodeId, std::vector<const AttentionPattern*>> m_kernels; ///< The key is a kernel's first product.
    std::map<NodeId, NodeId> m_narrowed;
    std::map<std::pair<NodeId, bool>, NodeId> m_matrices;
    int m_kernelCount = 0;
};

} // namespace

void limitOpenScores(const Graph& graph) {
    const Graph hinted = withValues(graph, &Size::hint);
    for (const AttentionPattern& pattern : findAttention(hinted, [](const AttentionPattern&) { return true; })) {
        const Node& product = graph[pattern.product];
        if (const Size scores = symbolicCount(graph[product.operands[0]].shape); !fitsWithin(scores, maxStoredScores)) {
            scores.fixed();
            product.shape.numbers();
        }
    }
}

std::optional<Graph> fuseAttention(const Graph& graph, int64_t sharedBytes, const ImplementationChoices& choices) {
    const std::vector<AttentionPattern> patterns = findAttention(graph, [&](const AttentionPattern& pattern) {
        const auto choice = choices.find(graph[pattern.product].origin);
        return (choice == choices.end() || choice->second == Implementation::Attention) &&
               leastSharedBytes(graph, pattern, valueColumnsOf(graph, pattern)) <= sharedBytes;
    });
    if (patterns.empty())
        return std::nullopt;
    // The second rewrite drops the softmax, whose nodes would otherwise look like users of the scores.
    return rewrite(AttentionFuser(graph, patterns, sharedBytes).run(),
                   [](Graph& result, Node node) { return result.add(std::move(node)); });
}

} // namespace fuselens
