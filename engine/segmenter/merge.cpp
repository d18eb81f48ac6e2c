#include "engine/segmenter/merge.h"

#include "engine/ir/products.h"
#include "engine/schedulers/footprint.h"
#include "engine/segmenter/epilogues.h"
#include "engine/segmenter/group_order.h"
#include "engine/segmenter/trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace fuselens {
namespace {

/// This bounds the work of all the trials that build one group, and so keeps segmentation linear.
constexpr size_t maxTasks = 128;
/// Each reader of a tensor is offered a merge with this many earlier readers.
constexpr size_t siblingsTried = 4;
/// A merge can open the way for one that was refused. Real graphs settle in three or four rounds.
constexpr int maxRounds = 24;

/// A tensor is small if its reader runs over more than this many times its elements.
constexpr int64_t smallTensorRatio = 8;

constexpr double anyTime = std::numeric_limits<double>::infinity();

struct Candidate {
    int64_t bytes = 0;
    int first = 0;
    int second = 0;
};

class Merger {
public:
    Merger(const Context& context, const Tasks& tasks)
        : m_context(context), m_graph(context.graph), m_tasks(tasks.tasks), m_taskOf(tasks.taskOf),
          m_groupOf(identityAxes(m_tasks.size())), m_order(static_cast<int>(m_tasks.size())) {
        for (int task = 0; task < std::ssize(m_tasks); ++task)
            m_groups.push_back({.tasks = {task}, .nodes = m_tasks[task].nodes});
    }

    void run(bool apart) {
        joinResultsOfAttention();
        const std::vector<Candidate> candidates = apart ? std::vector<Candidate>() : findCandidates();
        for (const std::vector<int>& run : findRuns(candidates))
            tryWhole(run);
        for (int task = 0; task < std::ssize(m_tasks); ++task) {
            for (const int reader : m_tasks[task].readers)
                if (m_groupOf[task] != m_groupOf[reader])
                    m_order.addEdge(m_groupOf[task], m_groupOf[reader]);
            if (m_groups[task].tasks.size() == 1 && m_tasks[task].fuses())
                m_groups[task].trial = tryTask(m_context, regionFor(task, task));
        }
        mergeInRounds(candidates, false);
        if (!m_context.merges.empty())
            mergeInRounds(candidates, true);
        attachEpilogues(candidates);
    }

    Grouping finish(std::string_view otherwise) {
        std::vector<int> order;
        for (int group = 0; group < std::ssize(m_groups); ++group)
            if (!m_groups[group].tasks.empty())
                order.push_back(group);
        std::ranges::sort(order, {}, [&](int group) { return m_order.rank(group); });
        Grouping result;
        std::vector<int> number(m_groups.size(), -1);
        for (const int group : order) {
            number[group] = static_cast<int>(result.groups.size());
            result.us += m_groups[group].trial.estimate.us;
            result.groups.push_back(describe(group));
            result.predecessors.emplace_back();
            for (const int previous : m_order.predecessors(group)) {
                result.predecessors.back().push_back(number[previous]);
                result.refusals[{number[previous], number[group]}] = {std::string(otherwise)};
            }
            std::ranges::sort(result.predecessors.back());
        }
        for (auto& [pair, record] : m_refusals)
            if (record.sharesData && number[pair.first] >= 0 && number[pair.second] >= 0)
                result.refusals[std::minmax(number[pair.first], number[pair.second])] = std::move(record.refusal);
        return result;
    }

private:
    struct State {
        std::vector<int> tasks; ///< It is empty once the group has merged into another.
        int nodes = 0;
        Trial trial;
        NodeId product = noNode;  ///< This matrix product may take the group's other tasks as its epilogue.
        NodeId shallow = noNode;  ///< That epilogue computes this second product.
        double withLibraryUs = 0; ///< The group's tasks would take this long with the products left to cuBLASLt.

        bool usesTensorCores() const { return product != noNode && !trial.lowered.programs.empty(); }
    };
    struct Record {
        Refusal refusal;
        size_t tasks = 0; ///< Both groups had this many when they were tried. It is 0 where they must be tried again.
        bool sharesData = false; ///< Otherwise nobody needs to be told why the two stay apart.
    };

    void mergeInRounds(const std::vector<Candidate>& candidates, bool followsWhatIf) {
        bool changed = true;
        for (int round = 0; changed && round < maxRounds; ++round) {
            changed = false;
            for (const Candidate& candidate : candidates)
                changed |= tryToMerge(candidate, followsWhatIf && isForced(candidate));
        }
    }

    /// Products take their epilogues after all other merges, so that none takes ops away from a reduction.
    void attachEpilogues(std::vector<Candidate> candidates) {
        std::map<int, int64_t> depthOfTask;
        for (int task = 0; task < std::ssize(m_tasks); ++task) {
            const NodeId root = m_tasks[task].root;
            if (!canTakeEpilogue(m_context, root))
                continue;
            depthOfTask[task] = termsOf(m_graph, root);
            State& group = m_groups[task];
            group.product = root;
            group.trial.estimate.us = group.withLibraryUs = libraryUs(m_context, root);
            if (m_tasks[task].implementation == Implementation::TensorCore)
                if (Trial alone = tryEpilogue(m_context, regionFor(task, task), {root}); !alone.lowered.refusal)
                    group.trial = std::move(alone);
        }
        if (depthOfTask.empty())
            return;
        for (auto& [pair, record] : m_refusals)
            if (depthOfTask.contains(pair.first) || depthOfTask.contains(pair.second))
                record.tasks = 0;
        // Where two products feed one epilogue, the shallower takes it first. cuBLASLt is harder to match on the other.
        std::ranges::stable_sort(candidates, {}, [&](const Candidate& candidate) {
            const auto depth = depthOfTask.find(candidate.first);
            return depth == depthOfTask.end() ? std::numeric_limits<int64_t>::max() : depth->second;
        });
        mergeInRounds(candidates, true);
    }

    /// Whether the second task reads a value whose cut a what-if has removed.
    bool isForced(const Candidate& candidate) const {
        const Task& writer = m_tasks[candidate.first];
        return std::ranges::count(m_context.merges, m_graph[writer.root].origin) > 0 &&
               std::ranges::count(writer.readers, candidate.second) > 0;
    }

    /// An attention kernel may have two results. No reader of the first comes before the second, so the group takes the
    /// second's place in the order.
    void joinResultsOfAttention() {
        std::map<int, int> firstOfKernel;
        for (int task = 0; task < std::ssize(m_tasks); ++task) {
            if (m_tasks[task].implementation != Implementation::Attention)
                continue;
            const auto [first, isNew] = firstOfKernel.try_emplace(m_graph[m_tasks[task].root].slot, task);
            if (isNew)
                continue;
            m_groupOf[first->second] = task;
            m_groups[first->second] = {};
            m_groups[task].tasks = {first->second, task};
        }
    }

    std::vector<Candidate> findCandidates() const {
        std::vector<Candidate> candidates;
        std::unordered_map<NodeId, std::vector<int>> readers;
        for (int task = 0; task < std::ssize(m_tasks); ++task) {
            for (const NodeId read : m_tasks[task].reads) {
                const int64_t bytes = tensorBytes(m_context, read);
                if (m_taskOf[read] >= 0)
                    candidates.push_back({2 * bytes, m_taskOf[read], task});
                // Sharing a small tensor saves nothing that sharing a launch does not.
                if (!m_tasks[task].fuses() || smallTensorRatio * elementCount(m_graph[read].shape) < extentOf(task))
                    continue;
                std::vector<int>& earlier = readers[read];
                for (size_t i = earlier.size() - std::min(earlier.size(), siblingsTried); i < earlier.size(); ++i)
                    candidates.push_back({bytes, earlier[i], task});
                earlier.push_back(task);
            }
        }
        // Reductions of one shape can share a kernel even where they share no data.
        std::map<std::pair<Shape, Axes>, int> latestSums;
        for (int task = 0; task < std::ssize(m_tasks); ++task) {
            const Node& root = m_graph[m_tasks[task].root];
            if (root.kind != Kind::Reduce)
                continue;
            if (const auto [latest, isNew] = latestSums.try_emplace({m_graph[root.operands[0]].shape, root.axes}, task);
                !isNew)
                candidates.push_back({0, std::exchange(latest->second, task), task});
        }
        std::ranges::sort(candidates, {}, [](const Candidate& c) { return std::tuple(-c.bytes, c.second, -c.first); });
        return candidates;
    }

    /// Finds sets of connected tasks. Each lies in one interval of the topological order, so no path leaves it and
    /// returns.
    std::vector<std::vector<int>> findRuns(const std::vector<Candidate>& candidates) const {
        std::vector<int> intervalOf(m_tasks.size());
        int nodes = 0;
        for (int task = 0, first = 0; task < std::ssize(m_tasks); ++task) {
            const bool staysOut = !m_tasks[task].fuses() || m_tasks[task].runsLast;
            nodes += m_tasks[task].nodes;
            if (staysOut || task - first >= maxTasks || nodes > maxNodes) {
                first = task;
                nodes = staysOut ? maxNodes : m_tasks[task].nodes;
            }
            intervalOf[task] = first;
        }
        std::vector<int> leaders = identityAxes(m_tasks.size());
        const auto leaderOf = [&](int task) {
            while (leaders[task] != task)
                task = leaders[task] = leaders[leaders[task]];
            return task;
        };
        for (const Candidate& candidate : candidates)
            if (candidate.bytes > 0 && intervalOf[candidate.first] == intervalOf[candidate.second])
                leaders[leaderOf(candidate.second)] = leaderOf(candidate.first);
        std::vector<std::vector<int>> runs(m_tasks.size());
        for (int task = 0; task < std::ssize(m_tasks); ++task)
            runs[leaderOf(task)].push_back(task);
        std::erase_if(runs, [](const std::vector<int>& run) { return run.size() < 3; });
        return runs;
    }

    /// Most runs make one kernel at the memory limit, and one trial finds that out where pairs would take many.
    void tryWhole(const std::vector<int>& run) {
        State whole{.tasks = run};
        for (const int task : run) {
            m_groupOf[task] = run[0];
            whole.nodes += m_tasks[task].nodes;
        }
        std::swap(m_groups[run[0]], whole);
        Trial trial = tryMerged(m_context, regionFor(run[0], run[0]), anyTime);
        if (trial.lowered.refusal || !trial.estimate.bottleneck.empty() || trial.lowered.programs.size() > 1) {
            std::swap(m_groups[run[0]], whole);
            for (const int task : run)
                m_groupOf[task] = task;
            return;
        }
        m_groups[run[0]].trial = std::move(trial);
        for (size_t i = 1; i < run.size(); ++i)
            m_groups[run[i]] = {};
    }

    /// Returns the number of elements that a task runs over.
    int64_t extentOf(int task) const {
        const Node& root = m_graph[m_tasks[task].root];
        return elementCount(root.kind == Kind::Reduce ? m_graph[root.operands[0]].shape : root.shape);
    }

    Region regionFor(int a, int b) const {
        const auto isInside = [&](int task) { return m_groupOf[task] == a || m_groupOf[task] == b; };
        std::vector<NodeId> stored;
        for (const int group : std::set{a, b})
            for (const int task : m_groups[group].tasks)
                if (m_tasks[task].isOutput || !std::ranges::all_of(m_tasks[task].readers, isInside))
                    stored.push_back(m_tasks[task].root);
        std::ranges::sort(stored);
        return regionOf(m_graph, std::move(stored), [&](NodeId id) {
            const int task = m_taskOf[id];
            return task >= 0 ? !isInside(task) || !m_tasks[task].fuses() : m_graph[id].kind == Kind::Input;
        });
    }

    NodeId lastRoot(int group) const { return m_tasks[std::ranges::max(m_groups[group].tasks)].root; }

    /// Of two groups, this gives first the one whose product would be tiled, which is the deeper.
    std::pair<int, int> hostAndGuest(int a, int b) const {
        const auto depthOf = [&](int group) {
            return m_groups[group].product == noNode ? -1 : termsOf(m_graph, m_groups[group].product);
        };
        return depthOf(a) >= depthOf(b) ? std::pair(a, b) : std::pair(b, a);
    }

    /// A product shares its kernel with no other product but one shallow one, and never with what computes its
    /// operands.
    std::optional<Refusal> refuseForProduct(int group, int other) const {
        const State& own = m_groups[group];
        const auto isInOther = [&](NodeId id) { return m_taskOf[id] >= 0 && m_groupOf[m_taskOf[id]] == other; };
        const Implementation used = own.usesTensorCores() ? Implementation::TensorCore : Implementation::Library;
        for (const NodeId product : KernelProducts{own.product, own.shallow}.nodes())
            if (std::ranges::any_of(m_tasks[m_taskOf[product]].reads, isInOther))
                return Refusal{
                    fmt::format("Nothing fuses into {}: {}.", mention(m_graph, product), infoOf(used).whyAlone),
                    {product}};
        const NodeId second = m_groups[other].product;
        const auto [host, guest] = hostAndGuest(group, other);
        if (second == noNode ||
            (own.shallow == noNode && fitsInEpilogue(m_graph, m_groups[host].product, m_groups[guest].product)))
            return std::nullopt;
        return Refusal{
            fmt::format("A kernel has one product on the tensor cores, and at most a second of the same shape "
                        "and few terms, so {} and {} cannot share one.",
                        mention(m_graph, own.product), mention(m_graph, second)),
            {own.product, second}};
    }

    std::optional<Refusal> refuseForStored(int group, int other) const {
        const auto isInOther = [&](int reader) { return m_groupOf[reader] == other; };
        for (const int number : m_groups[group].tasks)
            if (const Task& task = m_tasks[number]; task.isStored && std::ranges::any_of(task.readers, isInOther))
                return Refusal{fmt::format("One kernel would compute {} several times for each element, so it is "
                                           "computed once and stored.",
                                           mention(m_graph, task.root)),
                               {task.root}};
        return std::nullopt;
    }

    std::optional<Refusal> refuseOnSight(int a, int b) const {
        for (const int group : {a, b}) {
            if (std::optional<Refusal> refusal = refuseForStored(group, group == a ? b : a))
                return refusal;
            if (m_groups[group].product != noNode) {
                if (std::optional<Refusal> refusal = refuseForProduct(group, group == a ? b : a))
                    return refusal;
                continue;
            }
            const Task& task = m_tasks[m_groups[group].tasks[0]];
            if (task.runsLast)
                return Refusal{"The result overwrites an input that other threads may still have to read, so it waits "
                               "in a temporary until they all have.",
                               {task.root}};
            if (!task.fuses())
                return Refusal{fmt::format("Nothing fuses with {}: {}.", mention(m_graph, task.root),
                                           infoOf(task.implementation).whyAlone),
                               {task.root}};
        }
        if (m_groups[a].tasks.size() + m_groups[b].tasks.size() > maxTasks ||
            m_groups[a].nodes + m_groups[b].nodes > maxNodes)
            return Refusal{
                fmt::format("Together they have {} ops, which is too large a region for one sensible kernel.",
                            m_groups[a].nodes + m_groups[b].nodes)};
        return std::nullopt;
    }

    Refusal refuseGap(const GroupOrder::Gap& gap) const {
        if (!gap.obstacle)
            return {"Too many other segments lie between the two to tell cheaply whether they could run as one."};
        return {.blamed = {lastRoot(*gap.obstacle)}, .isForOrder = true};
    }

    /// A forced merge is made even if it is estimated to be slower.
    bool tryToMerge(const Candidate& candidate, bool isForced) {
        const int a = std::min(m_groupOf[candidate.first], m_groupOf[candidate.second]);
        const int b = std::max(m_groupOf[candidate.first], m_groupOf[candidate.second]);
        if (a == b)
            return false;
        Record& record = m_refusals[{a, b}];
        record.sharesData |= candidate.bytes > 0;
        const size_t size = m_groups[a].tasks.size() + m_groups[b].tasks.size();
        if (std::exchange(record.tasks, size) == size && !isForced)
            return false;
        if (std::optional<Refusal> refusal = refuseOnSight(a, b)) {
            record.refusal = std::move(*refusal);
            return false;
        }
        const GroupOrder::Gap gap = m_order.gapBetween(a, b);
        if (gap.obstacle || gap.tooWide) {
            record.refusal = refuseGap(gap);
            record.tasks = 0;
            return false;
        }
        const double apartUs = isForced ? anyTime : m_groups[a].trial.estimate.us + m_groups[b].trial.estimate.us;
        const auto [host, guest] = hostAndGuest(a, b);
        const NodeId product = m_groups[host].product;
        const bool joinsProducts = m_groups[guest].product != noNode;
        const KernelProducts products{product, joinsProducts ? m_groups[guest].product : m_groups[host].shallow};
        Trial trial = product == noNode ? tryMerged(m_context, regionFor(a, b), apartUs)
                                        : tryEpilogue(m_context, regionFor(a, b), products);
        double guestUs = 0;
        if (product != noNode && !trial.lowered.refusal) {
            guestUs = joinsProducts ? m_groups[guest].trial.estimate.us
                                    : separateEpilogueUs(m_context, m_groups[guest].trial.lowered.programs, product);
            if (!isForced)
                trial.lowered.refusal = refuseSmallGain(m_context, joinsProducts ? products : KernelProducts{product},
                                                        trial.estimate.us, m_groups[host].trial.estimate.us + guestUs,
                                                        !m_groups[host].usesTensorCores() ||
                                                            (joinsProducts && !m_groups[guest].usesTensorCores()));
        }
        if (trial.lowered.refusal) {
            record.refusal = std::move(*trial.lowered.refusal);
            return false;
        }
        m_order.merge(gap, a);
        m_groups[a].withLibraryUs =
            m_groups[host].withLibraryUs + (joinsProducts ? m_groups[guest].withLibraryUs : guestUs);
        m_groups[a].product = product;
        m_groups[a].shallow = products.shallow;
        for (const int task : m_groups[b].tasks) {
            m_groupOf[task] = a;
            m_groups[a].tasks.push_back(task);
        }
        m_groups[a].nodes += std::exchange(m_groups[b], {}).nodes;
        m_groups[a].trial = std::move(trial);
        return true;
    }

    Segment describeAttention(const std::vector<int>& tasks) const {
        Segment segment;
        std::set<NodeId> reads;
        for (const int task : tasks) {
            segment.writes.push_back(m_tasks[task].root);
            reads.insert(m_tasks[task].reads.begin(), m_tasks[task].reads.end());
        }
        segment.reads.assign(reads.begin(), reads.end());
        segment.ops = opsOfAttention(m_graph, m_context.layouts, segment.writes);
        segment.work = lowerAttention(m_context, segment.writes);
        return segment;
    }

    /// A node that reads its operands from memory, with the views through which it does so.
    std::set<NodeId> withOperandViews(NodeId id) const {
        std::set ops{id};
        for (NodeId view : m_graph[id].operands)
            for (; m_context.layouts[view].base != view; view = m_graph[view].operands[0])
                ops.insert(view);
        return ops;
    }

    Segment describeProduct(int group) {
        State& state = m_groups[group];
        const Region region = regionFor(group, group);
        const KernelProducts products{state.product, state.shallow};
        std::set<NodeId> ops;
        std::set<NodeId> reads;
        for (const NodeId product : products.nodes()) {
            ops.merge(withOperandViews(product));
            const std::vector<NodeId>& operands = m_tasks[m_taskOf[product]].reads;
            reads.insert(operands.begin(), operands.end());
        }
        for (const NodeId id : region.nodes)
            (region.members.at(id).isLoaded && !products.contains(id) ? reads : ops).insert(id);
        return {.ops = {ops.begin(), ops.end()},
                .reads = {reads.begin(), reads.end()},
                .writes = region.stored,
                .work = TensorCoreWork{products, std::move(state.trial.lowered.programs[0])},
                .remarks = {fmt::format("It is estimated at {:.1f} µs, against {:.1f} for cuBLASLt{}.",
                                        state.trial.estimate.us, state.withLibraryUs,
                                        state.tasks.size() > 1 ? " with the epilogue apart" : "")}};
    }

    Segment describe(int group) {
        if (m_groups[group].usesTensorCores())
            return describeProduct(group);
        const Task& first = m_tasks[m_groups[group].tasks[0]];
        if (first.implementation == Implementation::Attention)
            return describeAttention(m_groups[group].tasks);
        if (!first.fuses()) {
            const std::set<NodeId> ops = withOperandViews(first.root);
            Segment alone{.ops = {ops.begin(), ops.end()}, .reads = first.reads, .writes = {first.root}};
            if (m_graph[first.root].kind == Kind::Matmul)
                alone.work = LibraryWork{first.root};
            else
                alone.work = TemplateWork{first.root};
            return alone;
        }
        const Region region = regionFor(group, group);
        Segment result{.writes = region.stored,
                       .work = GeneratedWork{std::move(m_groups[group].trial.lowered.programs)}};
        if (const std::vector<NodeId>& unrolled = m_groups[group].trial.unrolled; !unrolled.empty())
            result.remarks.push_back(
                fmt::format("One thread takes all {} terms of {}{}.", termCount(m_graph, unrolled[0]),
                            mention(m_graph, unrolled[0]),
                            unrolled.size() > 1 ? ", and likewise for the other short reductions" : ""));
        for (const NodeId id : region.nodes)
            (region.members.at(id).isLoaded ? result.reads : result.ops).push_back(id);
        return result;
    }

    const Context& m_context;
    const Graph& m_graph;
    const std::vector<Task>& m_tasks;
    const std::vector<int>& m_taskOf;
    std::vector<int> m_groupOf;
    std::vector<State> m_groups;
    GroupOrder m_order;
    std::map<std::pair<int, int>, Record> m_refusals;
};

} // namespace

Grouping mergeTasks(const Context& context, const Tasks& tasks, bool apart) {
    Merger merger(context, tasks);
    merger.run(apart);
    return merger.finish(apart ? "Every op was asked to run by itself."
                               : "The search for merges reached its limit before it tried this one.");
}

} // namespace fuselens
