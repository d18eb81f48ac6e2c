#include "engine/segmenter/segmenter.h"

#include "engine/lowering/pieces.h"
#include "engine/schedulers/rough_estimate.h"
#include "engine/segmenter/recompute.h"
#include "engine/segmenter/trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace fuselens {
namespace {

/// Each Program of a launch adds a test to the start of every block, and its code to the compile time.
constexpr size_t maxPrograms = 64;
/// A pointwise Program up to this size costs next to nothing, even in the blocks of a kernel that reduces.
constexpr int64_t lightElements = 1 << 16;
/// Two groupings whose estimates are within this factor count as equally fast.
constexpr double nearTie = 1.01;

bool reduces(const Segment& group) {
    return std::ranges::any_of(group.programs(), &Program::reduces);
}

bool isLight(const Segment& group) {
    return std::ranges::all_of(group.programs(), [](const Program& program) {
        return !program.reduces() && program.space.columns <= lightElements;
    });
}

bool canShareLaunch(const Segment& host, const Segment& guest) {
    return !host.programs().empty() && !guest.programs().empty() && !reduces(guest) &&
           (!reduces(host) || isLight(guest)) && host.programs().size() + guest.programs().size() <= maxPrograms &&
           host.ops.size() + guest.ops.size() <= maxNodes &&
           parameterCount(host.programs()) + parameterCount(guest.programs()) <= maxParameters;
}

void unite(std::vector<NodeId>& into, const std::vector<NodeId>& more) {
    std::vector<NodeId> both;
    std::ranges::set_union(into, more, std::back_inserter(both));
    into = std::move(both);
}

/// A group's depth is the length of the longest chain of groups that must run before it. A copy in `last` must also
/// wait for every reader of the input that it overwrites.
std::vector<int> depthsOf(const LaidOutGraph& laidOut, const Grouping& grouping, const std::set<NodeId>& last) {
    const Graph& graph = laidOut.graph;
    std::vector<int> depths(grouping.groups.size());
    std::map<int, int> firstFreeDepth;
    for (size_t group = 0; group < depths.size(); ++group) {
        for (const int previous : grouping.predecessors[group])
            depths[group] = std::max(depths[group], depths[previous] + 1);
        for (const NodeId id : grouping.groups[group].reads) {
            if (!last.empty() && graph[id].kind == Kind::Input) {
                int& depth = firstFreeDepth[memoryOf(graph, graph[id].slot)];
                depth = std::max(depth, depths[group] + 1);
            }
        }
    }
    // The copies all wait for the latest of them, so that they share one launch.
    const auto isLast = [&](size_t group) { return last.contains(grouping.groups[group].writes[0]); };
    int lastDepth = 0;
    for (size_t group = 0; group < depths.size(); ++group)
        if (isLast(group))
            lastDepth =
                std::max({lastDepth, depths[group],
                          firstFreeDepth[memoryOf(graph, laidOut.inputHolding(grouping.groups[group].writes[0]))]});
    for (size_t group = 0; group < depths.size(); ++group)
        if (isLast(group))
            depths[group] = lastDepth;
    return depths;
}

/// Groups at the same depth cannot depend on each other, so the pointwise ones among them share launches.
/// Returns the segment of each group.
std::vector<int> shareLaunches(std::vector<Segment>& groups, const std::vector<int>& depths, bool apart,
                               std::vector<Segment>& segments) {
    std::vector<int> order = identityAxes(groups.size());
    // Within a depth, the groups that share no launch come first, then the reductions, and last the lightest guests.
    std::ranges::stable_sort(order, {}, [&](int group) {
        return std::tuple(depths[group], !groups[group].programs().empty(), !reduces(groups[group]),
                          isLight(groups[group]));
    });

    std::vector<int> segmentOf(groups.size());
    int depth = -1;
    for (const int number : order) {
        Segment& group = groups[number];
        if (std::exchange(depth, depths[number]) == depth && !apart && canShareLaunch(segments.back(), group)) {
            Segment& host = segments.back();
            unite(host.ops, group.ops);
            unite(host.reads, group.reads);
            unite(host.writes, group.writes);
            if (host.remarks.empty())
                host.remarks = std::move(group.remarks);
            std::ranges::move(std::get<GeneratedWork>(group.work).programs,
                              std::back_inserter(std::get<GeneratedWork>(host.work).programs));
        } else {
            segments.push_back(std::move(group));
        }
        segmentOf[number] = static_cast<int>(segments.size()) - 1;
    }
    return segmentOf;
}

int64_t storedBytes(const Context& context, std::span<const Segment> groups) {
    int64_t bytes = 0;
    for (const Segment& group : groups)
        for (const NodeId id : group.writes)
            bytes += tensorBytes(context, id);
    return bytes;
}

/// Leaves in `options` what gave the grouping.
Grouping groupWithRecomputing(const Context& context, const LaidOutGraph& laidOut, TaskOptions& options) {
    const Tasks tasks = findTasks(laidOut, options);
    Grouping grouping = mergeTasks(context, tasks, options.apart);
    if (!options.apart)
        options.recomputed = findWorthRecomputing(context, tasks, grouping);
    if (options.recomputed.empty())
        return grouping;
    Grouping other = mergeTasks(context, findTasks(laidOut, options), false);
    // The estimate of a kernel that is bound by arithmetic does not show its stores, so those decide a near tie.
    const bool storesLess = storedBytes(context, other.groups) < storedBytes(context, grouping.groups);
    if (other.us < grouping.us * (storesLess ? nearTie : 1))
        return other;
    options.recomputed.clear();
    return grouping;
}

Grouping findGroups(const Context& context, const LaidOutGraph& laidOut, TaskOptions options) {
    Grouping grouping = groupWithRecomputing(context, laidOut, options);
    if (!options.apart)
        options.stored = findWorthStoring(context, grouping);
    // A what-if that removes such a cut must not get it back.
    std::erase_if(options.stored,
                  [&](NodeId id) { return std::ranges::count(context.merges, context.graph[id].origin) > 0; });
    if (options.stored.empty())
        return grouping;
    // Where an earlier kernel can store the result, about as many bytes move with a fraction of the arithmetic.
    Grouping other = mergeTasks(context, findTasks(laidOut, options), false);
    return std::move(other.groups.size() <= grouping.groups.size() && other.us < grouping.us * nearTie ? other
                                                                                                       : grouping);
}

std::map<std::pair<int, int>, CutReport> findCuts(const Context& context, const std::vector<Segment>& segments) {
    std::unordered_map<NodeId, int> writer;
    std::map<std::pair<int, int>, CutReport> cuts;
    for (int to = 0; to < std::ssize(segments); ++to) {
        for (const NodeId id : segments[to].reads) {
            if (const auto from = writer.find(id); from != writer.end()) {
                CutReport& cut = cuts.try_emplace({from->second, to}, CutReport{from->second, to}).first->second;
                cut.values.push_back(id);
                cut.bytes += tensorBytes(context, id);
                cut.estimatedUs = roughLaunchUs + 2 * static_cast<double>(cut.bytes) / context.target.bytesPerUs;
            }
        }
        for (const NodeId id : segments[to].writes)
            writer[id] = to;
    }
    return cuts;
}

std::string describeOrder(const Graph& graph, int between, NodeId op, std::pair<int, int> pair) {
    return fmt::format("Segment {}, which computes {}, must run after segment {} and before segment {}.", between,
                       mention(graph, op), pair.first, pair.second);
}

} // namespace

Segmentation segment(const Context& context, const LaidOutGraph& laidOut, const std::set<NodeId>& last, bool apart) {
    Grouping grouping = findGroups(context, laidOut, {.last = last, .apart = apart});
    // This comes after the merges. Before them, it would let a kernel take in work that it then repeats for every head.
    for (Segment& group : grouping.groups)
        if (auto* generated = std::get_if<GeneratedWork>(&group.work))
            unrollPieces(context, generated->programs);
    std::vector<int64_t> writtenBytes(grouping.groups.size());
    for (size_t group = 0; group < writtenBytes.size(); ++group)
        writtenBytes[group] = storedBytes(context, {&grouping.groups[group], 1});
    Segmentation result;
    const std::vector<int> segmentOf =
        shareLaunches(grouping.groups, depthsOf(laidOut, grouping, last), apart, result.segments);
    std::map<std::pair<int, int>, CutReport> cuts = findCuts(context, result.segments);
    std::unordered_map<NodeId, int> segmentOfOp;
    for (int number = 0; number < std::ssize(result.segments); ++number)
        for (const NodeId id : result.segments[number].ops)
            segmentOfOp.try_emplace(id, number);
    std::map<std::pair<int, int>, int64_t> bytesBehindReason;
    std::set<std::pair<int, int>> remarked; // Groups that share a launch would each repeat the remark.
    for (auto& [groups, refusal] : grouping.refusals) {
        const std::pair<int, int> pair = std::minmax(segmentOf[groups.first], segmentOf[groups.second]);
        if (refusal.isForOrder)
            refusal.reason = describeOrder(context.graph, segmentOfOp.at(refusal.blamed[0]), refusal.blamed[0], pair);
        if (std::ranges::binary_search(grouping.predecessors[groups.second], groups.first)) {
            // Where several groups share the later launch, the cut takes the reason of the one that writes most.
            int64_t& bytes = bytesBehindReason[pair];
            if (bytes > writtenBytes[groups.second])
                continue;
            bytes = writtenBytes[groups.second];
            CutReport& cut = cuts.at(pair);
            cut.reason = std::move(refusal.reason);
            cut.blamed = refusal.blamed.empty() ? cut.values : refusal.blamed;
            cut.line = context.graph[cut.blamed[0]].line;
        } else if (pair.first != pair.second && !cuts.contains(pair) && remarked.insert(pair).second) {
            result.segments[pair.second].remarks.push_back(
                fmt::format("Segment {} reads some of the same data, and stays apart. {}", pair.first, refusal.reason));
        }
    }
    for (auto& [pair, cut] : cuts)
        result.cuts.push_back(std::move(cut));
    return result;
}

} // namespace fuselens
