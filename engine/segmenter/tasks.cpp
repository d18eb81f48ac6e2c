#include "engine/segmenter/tasks.h"

#include "engine/lowering/attention.h"
#include "engine/lowering/region.h"

#include <algorithm>
#include <utility>

namespace fuselens {
namespace {

/// Chains of slices and cats double the positions at which a node is needed with each link.
constexpr size_t maxRoutes = 8;
/// Each reshape that does not cancel nests an index one level deeper, and about triples its text.
constexpr int maxReshapes = 4;
/// Each pad and cat adds to the guard of every load behind it, so a chain of them has quadratic text.
constexpr int maxGuards = 12;
/// Every task that uses a chain of free nodes goes through all of it.
constexpr int longestSharedChain = 16;
/// A task gets half of what a kernel may have, so that a task can still merge.
constexpr size_t maxOperands = maxParameters / 2;

/// Every thread evaluates an expression of scalar arguments with up to this many nodes, rather than wait for a kernel.
constexpr int maxScalarExpression = 16;

constexpr NodeId severalTasks = -2;

bool isCast(const Node& node) {
    return node.kind == Kind::Elementwise && node.op == Op::Cast;
}

bool isNarrowing(const Graph& graph, const Node& node) {
    return isCast(node) && bytesOf(node.type) < bytesOf(graph[node.operands[0]].type);
}

/// A free node costs so little that each task which needs it computes it again.
bool isFree(const Graph& graph, const Node& node) {
    switch (node.kind) {
    case Kind::ScalarInput:
    case Kind::Constant:
    case Kind::Iota:
    case Kind::Broadcast:
    case Kind::Reshape:
    case Kind::Permute:
    case Kind::Slice: return true;
    case Kind::Pad: return graph[node.operands[1]].kind == Kind::Constant;
    default: return isCast(node) && !isNarrowing(graph, node);
    }
}

/// The tensors that must be in memory for a node that shares no kernel.
std::vector<NodeId> tensorsReadBy(const Graph& graph, const Layouts& layouts, NodeId id) {
    if (layouts[id].implementation == Implementation::Attention)
        return tensorsReadByAttention(graph, layouts, id);
    std::vector<NodeId> tensors = graph[id].operands;
    for (NodeId& operand : tensors)
        operand = layouts[operand].base;
    return tensors;
}

/// The backward pass gathers this from a node's users.
struct Uses {
    NodeId task = noNode;       ///< It is the root of their task, or severalTasks.
    std::vector<size_t> routes; ///< Each distinct chain of views from a root has a hash here.
    int reshapes = 0;           ///< No such chain has more reshapes than this.
    int guards = 0;             ///< Nor has any more pads and cats than this.
    bool isRepeated = false;    ///< A broadcast repeats its elements.
};

class RootFinder {
public:
    /// Without `recomputes`, tasks compute only free nodes again, so none has more operands than `maxOperands`.
    RootFinder(const LaidOutGraph& laidOut, const TaskOptions& options, bool recomputes)
        : m_graph(laidOut.graph), m_layouts(laidOut.layouts), m_options(options), m_recomputes(recomputes),
          m_uses(m_graph.size()), m_isRoot(m_graph.size()), m_isShallow(m_graph.size()), m_freeChain(m_graph.size()),
          m_hostScalarSize(m_graph.size()) {
        for (const NodeId base : laidOut.outputBases)
            m_isRoot[base] = elementCount(m_graph[base].shape) > 0;
        for (NodeId id = 0; id < m_graph.size(); ++id) {
            const Node& node = m_graph[id];
            m_isShallow[id] = node.kind == Kind::Input ||
                              (isFree(m_graph, node) && (node.operands.empty() || m_isShallow[node.operands[0]]));
            if (isFree(m_graph, node) && !node.operands.empty())
                m_freeChain[id] = m_freeChain[node.operands[0]] + 1;
            m_hostScalarSize[id] = hostScalarSize(node);
        }
    }

    std::vector<bool> run() {
        for (NodeId id = m_graph.size() - 1; id >= 0; --id) {
            const Node& node = m_graph[id];
            Uses uses = std::move(m_uses[id]);
            if (node.kind == Kind::Input)
                m_isRoot[id] = false;
            else if (uses.task != noNode && !m_isRoot[id])
                m_isRoot[id] = mustBeRoot(id, uses);
            if (m_isRoot[id])
                uses = {.task = id, .routes = {0}};
            if (m_isRoot[id] && !isGenerated(m_layouts[id].implementation))
                for (const NodeId tensor : tensorsReadBy(m_graph, m_layouts, id))
                    m_isRoot[tensor] = true;
            else if (uses.task != noNode)
                tellOperands(id, std::move(uses));
        }
        // Where a cut follows, it should carry the narrow value.
        for (NodeId id = 0; id < m_graph.size(); ++id)
            if (isNarrowing(m_graph, m_graph[id]) && m_isRoot[m_graph[id].operands[0]])
                m_isRoot[id] = true;
        return std::move(m_isRoot);
    }

private:
    /// Returns the size of a short expression of scalar arguments, which each kernel computes for itself, and otherwise
    /// 0.
    int hostScalarSize(const Node& node) const {
        if (node.kind == Kind::ScalarInput || node.kind == Kind::Constant)
            return 1;
        int size = 1;
        for (const NodeId operand : node.operands)
            size = m_hostScalarSize[operand] && size ? size + m_hostScalarSize[operand] : 0;
        return node.kind == Kind::Elementwise && size <= maxScalarExpression ? size : 0;
    }

    bool mustBeRoot(NodeId id, const Uses& uses) {
        const Node& node = m_graph[id];
        if (node.kind == Kind::Reduce || node.kind == Kind::Boundary || isWideCat(node) ||
            m_options.stored.contains(id) || m_layouts[id].implementation != Implementation::Fused)
            return true;
        if (node.operands.empty() && node.kind != Kind::Random)
            return false;
        if (m_recomputes && m_hostScalarSize[id])
            return false;
        if (uses.reshapes > maxReshapes || uses.guards > maxGuards ||
            (uses.routes.size() > maxRoutes && !m_isShallow[id]))
            return true;
        if (isFree(m_graph, node))
            return uses.task == severalTasks && m_freeChain[id] % longestSharedChain == 0;
        if (m_recomputes && m_options.recomputed.contains(id))
            return false;
        if (m_options.apart || uses.task == severalTasks || uses.isRepeated)
            return true;
        const Extent& extent = m_extents[uses.task];
        return extent.nodes >= maxNodes / 2 || extent.operands.size() + node.operands.size() > maxOperands;
    }

    void tellOperands(NodeId id, Uses uses) {
        const Node& node = m_graph[id];
        if (uses.task >= 0) {
            Extent& extent = m_extents[uses.task];
            ++extent.nodes;
            if (!node.operands.empty())
                extent.operands.erase(id);
            for (const NodeId operand : node.operands)
                if (m_graph[operand].kind != Kind::Constant)
                    extent.operands.insert(operand);
        }
        uses.reshapes += node.kind == Kind::Reshape ? 1 : 0;
        uses.guards += node.kind == Kind::Pad || node.kind == Kind::Cat ? 1 : 0;
        uses.isRepeated |=
            node.kind == Kind::Broadcast && elementCount(node.shape) > elementCount(m_graph[node.operands[0]].shape);
        for (size_t position = 0; position < node.operands.size(); ++position) {
            Uses& operand = m_uses[node.operands[position]];
            operand.task = operand.task == noNode || operand.task == uses.task ? uses.task : severalTasks;
            operand.reshapes = std::max(operand.reshapes, uses.reshapes);
            operand.guards = std::max(operand.guards, uses.guards);
            // A scalar is computed once by each thread, however large the tensor that it meets.
            operand.isRepeated |= uses.isRepeated && !m_graph[node.operands[position]].shape.empty();
            for (size_t route : uses.routes) {
                if (node.kind != Kind::Elementwise)
                    route = (route + position + 1) * 0x9E3779B97F4A7C15ULL + id;
                if (operand.routes.size() <= maxRoutes && std::ranges::count(operand.routes, route) == 0)
                    operand.routes.push_back(route);
            }
        }
    }

    /// This is the size of a task so far. The operands at its edge bound its kernel's parameters.
    struct Extent {
        int nodes = 0;
        std::set<NodeId> operands;
    };

    const Graph& m_graph;
    const Layouts& m_layouts;
    const TaskOptions& m_options;
    bool m_recomputes;
    std::vector<Uses> m_uses;
    std::vector<bool> m_isRoot;
    std::vector<bool> m_isShallow; ///< Only views lie between it and an input.
    std::vector<int> m_freeChain;  ///< This many free nodes in a row end in it.
    std::vector<int> m_hostScalarSize;
    std::unordered_map<NodeId, Extent> m_extents;
};

Tasks collectTasks(const LaidOutGraph& laidOut, const TaskOptions& options, bool recomputes) {
    const Graph& graph = laidOut.graph;
    const std::vector<bool> isRoot = RootFinder(laidOut, options, recomputes).run();
    Tasks result{.taskOf = std::vector<int>(graph.size(), -1)};
    std::vector<NodeId> visitor(graph.size(), noNode);
    for (NodeId root = 0; root < graph.size(); ++root) {
        if (!isRoot[root])
            continue;
        const int number = result.taskOf[root] = static_cast<int>(result.tasks.size());
        Task task{.root = root,
                  .implementation = laidOut.layouts[root].implementation,
                  .nodes = 1,
                  .runsLast = options.last.contains(root),
                  .isStored = options.stored.contains(root)};
        std::vector<NodeId> pending = task.fuses() ? graph[root].operands : tensorsReadBy(graph, laidOut.layouts, root);
        while (!pending.empty()) {
            const NodeId id = pending.back();
            pending.pop_back();
            if (std::exchange(visitor[id], root) == root)
                continue;
            if (isRoot[id])
                result.tasks[result.taskOf[id]].readers.push_back(number);
            if (isRoot[id] || graph[id].kind == Kind::Input) {
                task.reads.push_back(id);
            } else {
                ++task.nodes;
                task.scalars += graph[id].kind == Kind::ScalarInput ? 1 : 0;
                pending.insert(pending.end(), graph[id].operands.begin(), graph[id].operands.end());
            }
        }
        std::ranges::sort(task.reads);
        result.tasks.push_back(std::move(task));
    }
    for (const NodeId base : laidOut.outputBases)
        if (isRoot[base])
            result.tasks[result.taskOf[base]].isOutput = true;
    return result;
}

} // namespace

Tasks findTasks(const LaidOutGraph& laidOut, const TaskOptions& options) {
    Tasks tasks = collectTasks(laidOut, options, true);
    const auto fits = [](const Task& task) { return std::ssize(task.reads) + task.scalars < maxParameters; };
    if (!std::ranges::all_of(tasks.tasks, fits))
        tasks = collectTasks(laidOut, options, false);
    return tasks;
}

} // namespace fuselens
