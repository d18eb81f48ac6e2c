#include "engine/segmenter/trial.h"

#include "engine/lowering/placement.h"
#include "engine/platform/error.h"
#include "engine/segmenter/tasks.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// Variables in one printed index.
constexpr int64_t heaviestIndex = 96;
/// Conditions on one load.
constexpr size_t longestGuard = 32;
/// Positions at which a node is evaluated, on average.
constexpr int64_t maxRepeats = 8;
/// Every one is a running state in each thread's registers.
constexpr int maxReductions = 32;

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
    if (std::ranges::count(region.reductions, Kind::Reduce, [&](NodeId id) { return context.graph[id].kind; }) >
        maxReductions)
        return Refusal{
            fmt::format("One kernel would hold more than {} reductions, too many for its registers.", maxReductions),
            {region.reductions.back()}};
    return std::nullopt;
}

Trial attempt(const Context& context, const Region& region, const LoweringOptions& options) {
    Trial trial{.lowered = lower(context, region, options)};
    if (trial.lowered.refusal)
        return trial;
    trial.estimate = estimate(context, trial.lowered.programs);
    if (trial.estimate.isImpossible)
        trial.lowered.refusal = {fmt::format("In one kernel, {}.", trial.estimate.bottleneck), region.reductions};
    return trial;
}

Trial attemptMerged(const Context& context, const Region& region, double apartUs, bool outerAsRows) {
    Trial trial = attempt(context, region, {outerAsRows, maxRepeats * std::ssize(region.nodes), heaviestCoordinate});
    std::optional<Refusal>& refusal = trial.lowered.refusal;
    if (!refusal)
        refusal = checkLimits(context, region, trial.lowered.programs);
    if (!refusal && trial.estimate.us > apartUs)
        refusal = {fmt::format("One kernel would be slower than two (an estimated {:.1f} µs against {:.1f}): {}.",
                               trial.estimate.us, apartUs,
                               trial.estimate.bottleneck.empty() ? "it would read the same data more than once"
                                                                 : trial.estimate.bottleneck),
                   region.reductions};
    return trial;
}

} // namespace

Trial tryTask(const Context& context, const Region& region) {
    Trial trial = attempt(context, region, {});
    ensure(!trial.lowered.refusal, "a single task to lower");
    return trial;
}

Trial tryMerged(const Context& context, const Region& region, double apartUs) {
    Trial trial = attemptMerged(context, region, apartUs, false);
    const auto isOuter = [&](NodeId id) { return !reducesInnermostAxis(context, id); };
    if (trial.lowered.refusal && std::ranges::any_of(region.reductions, isOuter))
        if (Trial turned = attemptMerged(context, region, apartUs, true); !turned.lowered.refusal)
            return turned;
    return trial;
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
