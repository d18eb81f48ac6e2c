#include "engine/segmenter/trial.h"

#include "engine/lowering/pieces.h"
#include "engine/lowering/placement.h"
#include "engine/platform/error.h"
#include "engine/schedulers/cost_model.h"
#include "engine/segmenter/tasks.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace fuselens {
namespace {

/// One printed index has at most this many variables.
constexpr int64_t heaviestIndex = 96;
/// One load has at most this many conditions.
constexpr size_t longestGuard = 32;
/// On average, a node is evaluated at no more than this many positions.
constexpr int64_t maxRepeats = 8;
/// Each reduction keeps a running state in every thread's registers.
constexpr int maxReductions = 32;
/// Bytes take this many times as long where each thread moves a tile element by element. It is an estimate.
constexpr double tilePenalty = 2;
/// A kernel whose estimate is this many times that of its bytes is bound by arithmetic.
constexpr double arithmeticBoundRatio = 1.25;

std::optional<Refusal> checkLimits(const Context& context, const Region& region, const std::vector<Program>& programs) {
    if (const int count = parameterCount(programs); count > maxParameters)
        return Refusal{fmt::format(
            "One kernel would take {} tensors and scalars, and CUDA's limit on parameters leaves room for {}.", count,
            maxParameters)};
    for (const Program& program : programs) {
        for (const Value& value : program.values) {
            const auto isHeavy = [&](Index index) { return context.algebra[index].weight > heaviestIndex; };
            if (isHeavy(value.index) || std::ranges::any_of(value.guard, isHeavy))
                return refuseTangled(context.graph, value.node, "reshapes");
            if (value.guard.size() > longestGuard)
                return refuseTangled(context.graph, value.node, "pads and cats");
        }
        for (const TensorStore& store : program.stores)
            if (context.algebra[store.offset].weight > heaviestIndex)
                return refuseTangled(context.graph, store.node, "reshapes");
    }
    if (std::ranges::count_if(region.reductions, [&](NodeId id) { return context.graph[id].kind != Kind::Matmul; }) >
        maxReductions)
        return Refusal{
            fmt::format("One kernel would hold more than {} reductions, too many for its registers.", maxReductions),
            {region.reductions.back()}};
    return std::nullopt;
}

/// A cat of costly pieces may seem too slow to share a kernel with another result, though the two would become one
/// Program that computes each piece once.
void joinProgramsIfBusy(const Context& context, Trial& trial) {
    std::vector<Program>& programs = trial.lowered.programs;
    if (programs.size() < 2 || trial.estimate.us <= roughLaunchUs + arithmeticBoundRatio * trial.estimate.bytesUs)
        return;
    std::vector<Program> unrolled = programs;
    unrollPieces(context, unrolled);
    if (unrolled.size() == programs.size())
        return;
    programs = std::move(unrolled);
    trial.estimate = estimateRoughly(context, programs);
}

Trial attempt(const Context& context, const Region& region, const LoweringOptions& options) {
    Trial trial{.lowered = lower(context, region, options)};
    if (trial.lowered.refusal)
        return trial;
    trial.estimate = estimateRoughly(context, trial.lowered.programs);
    if (trial.estimate.isImpossible)
        trial.lowered.refusal = {fmt::format("In one kernel, {}.", trial.estimate.bottleneck), region.reductions};
    else
        joinProgramsIfBusy(context, trial);
    return trial;
}

/// Replaces the rough time with the cost model's, if the Context asks for that.
void priceSchedule(const Context& context, Trial& trial) {
    if (!context.pricesSchedules || trial.lowered.refusal)
        return;
    const Estimate estimate = estimateKernel(context, trial.lowered.programs);
    trial.estimate.us = estimate.us;
    if (trial.estimate.bottleneck.empty())
        trial.estimate.bottleneck = mainLossOf(estimate);
}

Trial attemptMerged(const Context& context, const Region& region, double apartUs, bool outerAsRows, int64_t tiles = 0) {
    const int64_t repeats = tiles > 0 ? maxTileElements : maxRepeats;
    const int64_t evaluations = std::min(repeats * std::ssize(region.nodes), maxRepeats * maxNodes);
    Trial trial = attempt(context, region, {outerAsRows, tiles, evaluations, heaviestCoordinate});
    trial.unrolled = region.unrolled;
    RoughEstimate& estimate = trial.estimate;
    if (tiles > 0) {
        estimate.us += std::max(0.0, tilePenalty * estimate.bytesUs - (estimate.us - roughLaunchUs));
        estimate.bottleneck = "each thread would move a whole tile, in uncoalesced accesses";
    }
    std::optional<Refusal>& refusal = trial.lowered.refusal;
    if (!refusal)
        refusal = checkLimits(context, region, trial.lowered.programs);
    priceSchedule(context, trial);
    // The segments may later take in other ops, so only the difference would agree with the times that a Report shows.
    if (!refusal && estimate.us > apartUs)
        refusal = {fmt::format("One kernel would be slower than two, by an estimated {:.1f} µs: {}.",
                               estimate.us - apartUs,
                               estimate.bottleneck.empty() ? "it would read the same data more than once"
                                                           : estimate.bottleneck),
                   region.reductions};
    return trial;
}

/// A reduction over outer axes is first tried as a column reduction, and then as a row reduction.
Trial attemptEitherWay(const Context& context, const Region& region, double apartUs) {
    Trial trial = attemptMerged(context, region, apartUs, false);
    const auto isOuter = [&](NodeId id) { return !reducesInnermostAxis(context, id); };
    if (trial.lowered.refusal && std::ranges::any_of(region.reductions, isOuter))
        if (Trial turned = attemptMerged(context, region, apartUs, true); !turned.lowered.refusal)
            return turned;
    return trial;
}

/// The number of tiles, or 0 if they are large.
int64_t tileCount(const Context& context, const Region& region) {
    const int64_t tiles = tileCountOf(context.graph, region);
    int64_t elements = 0;
    for (const NodeId id : region.unrolled)
        elements = std::max(elements, elementCount(context.graph[context.graph[id].operands[0]].shape));
    return region.reductions.empty() && elements <= tiles * maxTileElements ? tiles : 0;
}

/// Unrolls short reductions where they would otherwise cut the region. Those over outer axes are also unrolled where
/// that leaves a pointwise kernel, which makes the same accesses with no exchange between threads. So are those whose
/// terms all come from small broadcast tensors.
Trial unrolledIfBetter(const Context& context, const Region& region, Trial best, double apartUs) {
    const auto isInner = [&](NodeId id) { return reducesInnermostAxis(context, id); };
    const bool isRefused = best.lowered.refusal.has_value();
    const std::optional<Region> unrolled =
        withShortReductionsUnrolled(context.open != nullptr ? context.open->graph : context.graph, region);
    if (!unrolled || (!isRefused && !unrolled->reductions.empty()))
        return best;
    const auto streams = [&](const Program& program) { return !footprintOf(context, program).streamed.empty(); };
    if (!isRefused && std::ranges::any_of(region.reductions, isInner) &&
        std::ranges::any_of(best.lowered.programs, streams))
        return best;
    const auto toBeat = [&] { return best.lowered.refusal ? apartUs : best.estimate.us; };
    if (Trial trial = attemptEitherWay(context, *unrolled, toBeat()); !trial.lowered.refusal)
        best = std::move(trial);
    if (const int64_t tiles = tileCount(context, *unrolled); tiles > 0 && isRefused)
        if (Trial trial = attemptMerged(context, *unrolled, toBeat(), false, tiles); !trial.lowered.refusal)
            best = std::move(trial);
    return best;
}

} // namespace

Trial tryTask(const Context& context, const Region& region) {
    Trial trial = attempt(context, region, {});
    ensure(!trial.lowered.refusal, "a single task to lower");
    priceSchedule(context, trial);
    return unrolledIfBetter(context, region, std::move(trial), 0);
}

Trial tryMerged(const Context& context, const Region& region, double apartUs) {
    return unrolledIfBetter(context, region, attemptEitherWay(context, region, apartUs), apartUs);
}

int parameterCount(std::span<const Program> programs) {
    std::set<NodeId> nodes;
    for (const Program& program : programs) {
        for (const Value& value : program.values)
            if (value.kind == Value::Kind::Load || value.kind == Value::Kind::Parameter)
                nodes.insert(value.node);
        for (const TensorStore& store : program.stores)
            nodes.insert(store.node);
    }
    return static_cast<int>(nodes.size());
}

} // namespace fuselens
