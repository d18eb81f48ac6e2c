#include "engine/report/comparison.h"

#include "engine/report/statistics.h"

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

/// Lists, for each op, the segments that hold it, in ascending order.
std::vector<std::vector<int>> segmentsOfOps(const FusionReport& fusion, const Compilation& compilation) {
    std::vector<std::vector<int>> segments(fusion.ops.size());
    for (int segment = 0; segment < std::ssize(compilation.segments); ++segment)
        for (const int op : compilation.segments[segment].ops)
            segments[op].push_back(segment);
    return segments;
}

/// Lists the pairs of a producer and a user that a cut separates. It looks through views and casts, so that a cut
/// before a cast and a cut after it separate the same pair.
std::vector<std::pair<int, int>> pairsAcross(const FusionReport& fusion, const std::vector<int>& origins,
                                             const CutReport& cut, const SegmentReport& later) {
    std::map<int, int> producerOfOrigin;
    for (const int value : cut.values)
        producerOfOrigin[origins[value]] = computes(fusion.ops[origins[value]]) ? origins[value] : value;
    std::vector<std::pair<int, int>> pairs;
    for (const int user : later.ops)
        for (const int operand : fusion.ops[user].operands)
            if (const auto producer = producerOfOrigin.find(origins[operand]); producer != producerOfOrigin.end())
                pairs.emplace_back(producer->second, user);
    // A view or a cast counts as a user only where the later segment does nothing else with the values.
    const auto hasIdleUser = [&](const std::pair<int, int>& pair) { return !computes(fusion.ops[pair.second]); };
    if (!std::ranges::all_of(pairs, hasIdleUser))
        std::erase_if(pairs, hasIdleUser);
    return pairs;
}

bool isReduction(const OpReport& op) {
    constexpr std::string_view names[] = {"sum", "prod", "max", "min", "sum_exp", "squared_deviations", "mean"};
    return std::ranges::find(names, op.name) != std::end(names);
}

/// These ops turn sums into a mean, a scale or a running average.
bool scalesOrShifts(const OpReport& op) {
    constexpr std::string_view names[] = {"add",     "sub",     "mul",     "div",        "neg",  "mul_add",
                                          "mul_sub", "add_mul", "sub_mul", "reciprocal", "sqrt", "rsqrt"};
    return std::ranges::find(names, op.name) != std::end(names);
}

/// Gives, for each op, the latest reduction whose result it merely scales, shifts or views, or −1. A reduction has
/// itself. The scales and shifts must come from inputs, constants and other reductions in the same way.
std::vector<int> reductionsBehindOps(const FusionReport& fusion) {
    std::vector<int> reductions(fusion.ops.size(), -1);
    std::vector<bool> followsOtherWork(fusion.ops.size());
    for (int id = 0; id < std::ssize(fusion.ops); ++id) {
        const OpReport& op = fusion.ops[id];
        if (isReduction(op)) {
            reductions[id] = id;
            continue;
        }
        int latest = -1;
        bool isOtherWork = computes(op) && !scalesOrShifts(op);
        for (const int operand : op.operands) {
            latest = std::max(latest, reductions[operand]);
            isOtherWork = isOtherWork || followsOtherWork[operand];
        }
        // An op on the broadcast result, as when a norm subtracts its mean, is a pass over the whole tensor.
        const bool hasGrown = latest >= 0 && computes(op) && elementsOf(op) > elementsOf(fusion.ops[latest]);
        followsOtherWork[id] = isOtherWork || hasGrown;
        reductions[id] = followsOtherWork[id] ? -1 : latest;
    }
    return reductions;
}

/// Lists the reductions whose results cross a cut.
std::set<int> awaitedReductions(const Compilation& compilation, const std::vector<int>& reductions) {
    std::set<int> awaited;
    for (const CutReport& cut : compilation.cuts)
        for (const int value : cut.values)
            if (reductions[value] >= 0)
                awaited.insert(reductions[value]);
    return awaited;
}

} // namespace

bool isLeaf(const OpReport& op) {
    return op.name == "input" || op.name == "constant";
}

bool computes(const OpReport& op) {
    constexpr std::string_view idle[] = {"input",   "scalar", "constant", "broadcast", "reshape",
                                         "permute", "slice",  "cast",     "set",       "segment_set"};
    return std::ranges::find(idle, op.name) == std::end(idle);
}

std::vector<int> originsOfOps(const FusionReport& fusion) {
    std::vector<int> origins;
    origins.reserve(fusion.ops.size());
    for (const OpReport& op : fusion.ops)
        origins.push_back(computes(op) || op.operands.empty() ? static_cast<int>(origins.size())
                                                              : origins[op.operands[0]]);
    return origins;
}

bool ComparedCut::isFusedBy(const std::string& compiler) const {
    return std::ranges::find(fusedBy, compiler) != fusedBy.end();
}

std::vector<ComparedCut> compareCuts(const FusionReport& fusion, const std::string& compiler) {
    const Compilation& compilation = compilationOf(fusion, compiler);
    std::vector<ComparedCut> cuts;
    cuts.reserve(compilation.cuts.size());
    for (const CutReport& cut : compilation.cuts)
        cuts.push_back({&cut});
    const std::vector<int> origins = originsOfOps(fusion);
    const std::vector<int> reductions = reductionsBehindOps(fusion);
    for (const std::string& rival : compilersOf(fusion)) {
        if (rival == compiler)
            continue;
        const std::vector<std::vector<int>> segments = segmentsOfOps(fusion, compilationOf(fusion, rival));
        const std::set<int> awaited = awaitedReductions(compilationOf(fusion, rival), reductions);
        for (ComparedCut& compared : cuts) {
            const std::vector<int>& earlier = compilation.segments[compared.cut->from].ops;
            // Two compilers that both end a kernel at a reduction make the same cut, whichever side scales its result.
            const auto isSameCut = [&](int producer) {
                return awaited.contains(reductions[producer]) &&
                       std::ranges::find(earlier, reductions[producer]) != earlier.end();
            };
            const auto isFused = [&](const std::pair<int, int>& ops) {
                const auto shared = std::ranges::find_first_of(segments[ops.first], segments[ops.second]);
                return shared != segments[ops.first].end() && !isSameCut(ops.first);
            };
            const SegmentReport& later = compilation.segments[compared.cut->to];
            if (std::ranges::any_of(pairsAcross(fusion, origins, *compared.cut, later), isFused))
                compared.fusedBy.push_back(rival);
        }
    }
    return cuts;
}

std::vector<int> unmatchedOpsOf(const FusionReport& fusion, const std::string& compiler) {
    const OtherCompilation* const other = findOther(fusion, compiler);
    if (other == nullptr || other->segments.empty())
        return {};
    const std::vector<std::vector<int>> segments = segmentsOfOps(fusion, *other);
    std::vector<int> unmatched;
    for (int op = 0; op < std::ssize(fusion.ops); ++op)
        if (segments[op].empty() && computes(fusion.ops[op]))
            unmatched.push_back(op);
    return unmatched;
}

std::optional<int> closestSegment(const Compilation& compilation, const std::vector<int>& ops) {
    const std::set<int> wanted(ops.begin(), ops.end());
    std::optional<int> closest;
    std::ptrdiff_t maxShared = 0;
    for (int segment = 0; segment < std::ssize(compilation.segments); ++segment) {
        const auto shared =
            std::ranges::count_if(compilation.segments[segment].ops, [&](int op) { return wanted.contains(op); });
        if (shared > maxShared) {
            closest = segment;
            maxShared = shared;
        }
    }
    return closest;
}

std::vector<int> cutsToTry(const FusionReport& fusion, const std::string& compiler) {
    std::set<int> values;
    for (const ComparedCut& compared : compareCuts(fusion, compiler)) {
        if (!compared.isFusedBy(ownCompiler))
            continue;
        for (const int id : compared.cut->values)
            if (const OpReport& op = fusion.ops[beneathBroadcasts(fusion, id)];
                op.value && !isLeaf(op) && op.name != "scalar")
                values.insert(*op.value);
    }
    return {values.begin(), values.end()};
}

} // namespace fuselens
