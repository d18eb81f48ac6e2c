#include "engine/segmenter/recompute.h"

#include "engine/schedulers/rough_estimate.h"

#include <algorithm>
#include <map>
#include <utility>

namespace fuselens {
namespace {

/// This is enough for an activation and a normalisation, and little enough for a kernel to stay bound by memory.
constexpr int maxInstructions = 40;
/// Later kernels that read at most one element in this many, as a gather of labels does, can afford this many times the
/// instructions.
constexpr int sparseFraction = 16;
/// A smaller saving is not worth segmenting the Graph a second time.
constexpr double minSavedUs = roughLaunchUs / 16;
constexpr size_t maxRecomputedNodes = 48;
/// A kernel that computes this many nodes, each this many times for an element, may do better to load their result.
/// Lower numbers would have more Graphs segmented again, for smaller gains.
constexpr size_t minRepeatedNodes = 4;
constexpr int minRepeats = 3;

/// Returns the nodes between `root` and what is in memory anyway, or none if computing them again would not pay.
/// Its readers load the tensors in `loadedAnyway` either way.
std::set<NodeId> coneOf(const Context& context, const Tasks& tasks, NodeId root, std::set<NodeId> loadedAnyway,
                        int instructionLimit) {
    const Graph& graph = context.graph;
    const int64_t count = elementCount(graph[root].shape);
    std::set<NodeId> cone;
    std::set<NodeId> sources = std::move(loadedAnyway);
    int64_t bytes = 0;
    int instructions = 0;
    for (std::vector<NodeId> pending{root}; !pending.empty();) {
        const NodeId id = pending.back();
        pending.pop_back();
        const Node& node = graph[id];
        const int task = tasks.taskOf[id];
        const bool mustStay =
            task >= 0 && (node.kind != Kind::Elementwise || tasks.tasks[task].isOutput ||
                          context.layouts[id].base != id || node.op == Op::Set || elementCount(node.shape) < count);
        if (node.kind == Kind::Input || mustStay) {
            bytes += sources.insert(id).second ? tensorBytes(context, id) : 0;
        } else if (cone.insert(id).second) {
            if (node.kind == Kind::Elementwise)
                instructions += infoOf(node.op).cost;
            else if (node.kind == Kind::Random)
                instructions += randomNumberCost;
            if (instructions > instructionLimit || cone.size() > maxRecomputedNodes)
                return {};
            pending.insert(pending.end(), node.operands.begin(), node.operands.end());
        }
    }
    // In memory, it is written once and read once.
    return bytes < 2 * tensorBytes(context, root) ? cone : std::set<NodeId>();
}

/// The groups that read one tensor.
struct Readers {
    int64_t elements = 0;     ///< This counts the elements of all their Programs.
    std::set<NodeId> allRead; ///< Every one of them reads these tensors.
};

std::map<NodeId, Readers> readersOfTemporaries(const Graph& graph, const Grouping& grouping) {
    std::map<NodeId, Readers> readers;
    for (const Segment& group : grouping.groups) {
        int64_t elements = 0;
        for (const Program& program : group.programs())
            elements += program.space.elements();
        for (const NodeId id : group.reads) {
            if (graph[id].kind == Kind::Input)
                continue;
            const auto [entry, isFirst] = readers.try_emplace(id);
            entry->second.elements += elements;
            if (isFirst)
                entry->second.allRead.insert(group.reads.begin(), group.reads.end());
            else
                std::erase_if(entry->second.allRead,
                              [&](NodeId other) { return !std::ranges::binary_search(group.reads, other); });
        }
    }
    return readers;
}

/// The nodes that have at least as many elements as the Program, and that it computes several times over.
std::set<NodeId> repeatedNodesOf(const Graph& graph, const Program& program) {
    std::map<NodeId, int64_t> evaluations;
    for (const Value& value : program.values) {
        if (value.kind != Value::Kind::Compute || graph[value.node].kind != Kind::Elementwise)
            continue;
        const bool widens = value.op == Op::Cast && bytesOf(value.type) >= bytesOf(program[value.operands[0]].type);
        evaluations[value.node] += widens ? 0 : program.space.elements();
    }
    std::set<NodeId> repeated;
    for (const auto& [id, times] : evaluations)
        if (const int64_t count = elementCount(graph[id].shape);
            count >= program.space.elements() && times >= minRepeats * count)
            repeated.insert(id);
    return repeated;
}

} // namespace

std::set<NodeId> findWorthStoring(const Context& context, const Grouping& grouping) {
    std::set<NodeId> nodes;
    for (const Segment& group : grouping.groups) {
        for (const Program& program : group.programs()) {
            const std::set<NodeId> repeated = repeatedNodesOf(context.graph, program);
            if (repeated.size() < minRepeatedNodes)
                continue;
            std::vector<bool> feedsRepeated(program.values.size());
            for (auto id = static_cast<ValueId>(program.values.size()) - 1; id >= 0; --id) {
                const bool isRepeated = repeated.contains(program[id].node);
                if (isRepeated && !feedsRepeated[id])
                    nodes.insert(program[id].node);
                if (isRepeated || feedsRepeated[id])
                    for (const ValueId operand : program[id].operands)
                        feedsRepeated[operand] = true;
            }
        }
    }
    return nodes;
}

std::set<NodeId> findWorthRecomputing(const Context& context, const Tasks& tasks, const Grouping& grouping) {
    std::set<NodeId> nodes;
    std::map<NodeId, Readers> readingGroups = readersOfTemporaries(context.graph, grouping);
    for (const Segment& group : grouping.groups) {
        for (const NodeId id : group.writes) {
            const std::vector<int>& readers = tasks.tasks[tasks.taskOf[id]].readers;
            const bool canRecompute =
                std::ranges::all_of(readers, [&](int reader) { return tasks.tasks[reader].fuses(); });
            const double savedUs = static_cast<double>(tensorBytes(context, id)) / context.target.bytesPerUs;
            const auto& [read, allRead] = readingGroups[id];
            const bool isSparse = read > 0 && read <= elementCount(context.graph[id].shape) / sparseFraction;
            if (canRecompute && savedUs > minSavedUs)
                nodes.merge(coneOf(context, tasks, id, allRead, maxInstructions * (isSparse ? sparseFraction : 1)));
        }
    }
    return nodes;
}

} // namespace fuselens
