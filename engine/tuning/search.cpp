#include "engine/tuning/search.h"

#include "engine/report/statistics.h"
#include "engine/schedulers/choices.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

/// Each round moves a knob by one step, and costs a compile for each candidate.
constexpr int maxRounds = 4;
/// Only this many distinct segments are searched: those that move the most bytes, over all their repeats.
constexpr size_t maxSearchedSegments = 6;

std::string digestOfOne(const CompiledSegment& segment) {
    return kernelDigestOf(std::span(&segment, 1));
}

/// Segments with the same kernels. The first is timed for them all.
struct EqualSegments {
    std::vector<int> numbers;
    int64_t bytes = 0;
    std::set<std::string> tried; ///< The digests of the schedules that have been timed.
    std::vector<CompiledSegment> candidates;
    bool isSettled = false;
};

std::vector<EqualSegments> segmentsWorthSearching(const std::vector<CompiledSegment>& segments) {
    std::vector<EqualSegments> groups;
    std::map<std::string, size_t> placeByDigest;
    for (int number = 0; number < std::ssize(segments); ++number) {
        if (segments[number].report.knobs.empty())
            continue;
        const auto [place, isNew] = placeByDigest.try_emplace(digestOfOne(segments[number]), groups.size());
        if (isNew)
            groups.push_back({.tried = {place->first}});
        groups[place->second].numbers.push_back(number);
        groups[place->second].bytes += segments[number].report.bytes;
    }
    std::ranges::stable_sort(groups, std::greater<>(), &EqualSegments::bytes);
    groups.resize(std::min(groups.size(), maxSearchedSegments));
    return groups;
}

/// Returns nothing where a what-if with these overrides would be refused, since a Tuning is replayed as one.
std::optional<CompiledSegment> compileCandidate(const SegmentedGraph& graph, int number,
                                                const ScheduleOptions& options) {
    try {
        CompiledSegment segment = compileSegment(graph, number, options);
        if (!options.scheduler.empty() && (segment.report.scheduler != options.scheduler ||
                                           !launchFaultOf(segment.report, graph.options.target).empty()))
            return std::nullopt;
        for (const auto& [field, value] : options.overrides)
            if (!refusalOf(segment.report, field, value, graph.options.target).empty())
                return std::nullopt;
        return segment;
    } catch (const std::exception&) {
        return std::nullopt;
    }
}

void proposeCandidates(const SegmentedGraph& graph, const CompiledSegment& best, EqualSegments& group) {
    const auto propose = [&](ScheduleFields overrides, const std::string& scheduler) {
        auto candidate = compileCandidate(
            graph, group.numbers.front(),
            {.overrides = std::move(overrides), .reversed = best.options.reversed, .scheduler = scheduler});
        if (candidate && group.tried.insert(digestOfOne(*candidate)).second)
            group.candidates.push_back(std::move(*candidate));
    };
    for (ScheduleFields overrides : candidatesOf(best.report)) {
        overrides.insert(best.options.overrides.begin(), best.options.overrides.end());
        propose(std::move(overrides), best.options.scheduler);
    }
    // One scheduler's knobs mean something else to another.
    for (const std::string& scheduler : best.report.otherSchedulers)
        propose({}, scheduler);
}

/// Puts the fastest candidate in its segment's place, or settles the group if none is faster beyond noise.
void timeCandidates(const SegmentedGraph& graph, std::vector<CompiledSegment>& segments, EqualSegments& group,
                    TrialTimer& timer) {
    const int number = group.numbers.front();
    const std::vector<double> incumbentUs = timer.time(link(graph, segments), number);
    std::optional<double> bestUs;
    for (CompiledSegment& candidate : group.candidates) {
        std::swap(segments[number], candidate);
        const std::vector<double> samplesUs = timer.time(link(graph, segments), number);
        if (isFasterBeyondNoise(samplesUs, incumbentUs) && (!bestUs || median(samplesUs) < *bestUs))
            bestUs = median(samplesUs);
        else
            std::swap(segments[number], candidate);
    }
    group.isSettled = !bestUs;
    group.candidates.clear();
}

} // namespace

std::string kernelDigestOf(std::span<const CompiledSegment> segments) {
    const std::hash<std::string> hash;
    std::string text;
    for (const CompiledSegment& segment : segments) {
        text += segment.report.libraryCall + "\n";
        for (const KernelReport& kernel : segment.report.kernels)
            text += fmt::format("{} {} {} {}\n", hash(kernel.source), kernel.grid, kernel.block, kernel.sharedBytes);
    }
    return fmt::format("{:016x}", hash(text));
}

ScheduleSearch searchSchedules(const SegmentedGraph& graph, std::vector<CompiledSegment> segments, TrialTimer& timer) {
    std::vector<EqualSegments> groups = segmentsWorthSearching(segments);
    ScheduleSearch result;
    for (int round = 0; round < maxRounds && (round == 0 || timer.hasTimeLeft()); ++round) {
        std::vector<const KernelReport*> kernels;
        for (EqualSegments& group : groups) {
            if (!group.isSettled)
                proposeCandidates(graph, segments[group.numbers.front()], group);
            result.candidates += static_cast<int>(group.candidates.size());
            for (const CompiledSegment& candidate : group.candidates)
                for (const KernelReport& kernel : candidate.report.kernels)
                    kernels.push_back(&kernel);
        }
        timer.prepare(kernels);
        for (EqualSegments& group : groups)
            if (!group.candidates.empty())
                timeCandidates(graph, segments, group, timer);
    }
    for (const EqualSegments& group : groups) {
        const ScheduleOptions& best = segments[group.numbers.front()].options;
        for (const int number : group.numbers) {
            if (!best.scheduler.empty())
                result.schedulers.push_back({number, best.scheduler});
            for (const auto& [field, value] : best.overrides)
                result.choices.push_back({number, field, value});
        }
    }
    return result;
}

std::vector<int> nearbyCuts(const SegmentedGraph& graph) {
    const Context context = graph.context();
    std::set<NodeId> crossing;
    std::set<NodeId> producers;
    for (const CutReport& cut : graph.segmentation.cuts) {
        crossing.insert(cut.values.begin(), cut.values.end());
        for (const NodeId id : cut.values)
            producers.insert(context.graph[id].operands.begin(), context.graph[id].operands.end());
    }
    const auto crosses = [&](NodeId id) { return crossing.contains(id); };

    std::set<std::pair<int64_t, int>> bytesAndValues;
    for (const Segment& segment : graph.segmentation.segments) {
        for (const NodeId id : segment.ops) {
            const Node& node = context.graph[id];
            const bool isNear =
                node.kind == Kind::Reduce || producers.contains(id) || std::ranges::any_of(node.operands, crosses);
            if (isNear && node.origin >= 0 && !std::ranges::binary_search(segment.writes, id))
                bytesAndValues.emplace(elementCount(node.shape) * bytesOf(node.type), node.origin);
        }
    }
    std::vector<int> values;
    std::set<int> listed;
    for (const auto& [bytes, value] : bytesAndValues)
        if (listed.insert(value).second)
            values.push_back(value);
    return values;
}

std::vector<int> removableCuts(const SegmentedGraph& graph) {
    std::vector<CutReport> cuts = graph.segmentation.cuts;
    std::ranges::stable_sort(cuts, std::greater<>(), &CutReport::bytes);
    const auto isGenerated = [&](int number) {
        return std::holds_alternative<GeneratedWork>(graph.segmentation.segments[number].work);
    };
    std::vector<int> values;
    for (const CutReport& cut : cuts) {
        const int value = graph.laidOut.graph[cut.values.at(0)].origin;
        if (isGenerated(cut.from) && isGenerated(cut.to) && value >= 0 && std::ranges::count(values, value) == 0)
            values.push_back(value);
    }
    return values;
}

std::vector<std::vector<ImplementationChoice>> otherProductImplementations(const SegmentedGraph& graph) {
    const Graph& nodes = graph.laidOut.graph;
    std::map<std::tuple<Shape, Shape, Implementation>, std::vector<ImplementationChoice>> alike;
    const auto offer = [&](NodeId id, Implementation other) {
        const Node& node = nodes[id];
        if (isNarrow(node.type) && node.origin >= 0)
            alike[{nodes[node.operands[0]].shape, node.shape, other}].push_back(
                {node.origin, std::string(infoOf(other).name)});
    };
    for (const Segment& segment : graph.segmentation.segments) {
        if (const auto* library = std::get_if<LibraryWork>(&segment.work))
            offer(library->node, Implementation::TensorCore);
        else if (const auto* generated = std::get_if<TensorCoreWork>(&segment.work))
            offer(generated->products.tiled, Implementation::Library);
    }
    std::vector<std::vector<ImplementationChoice>> ways;
    ways.reserve(alike.size());
    for (auto& [key, choices] : alike)
        ways.push_back(std::move(choices));
    return ways;
}

} // namespace fuselens
