// Schedules a Program with no reduction as one flat run of vectors, with no loop.
#include "engine/schedulers/scheduling.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// A full SM then has 32 KB of loads in flight, which covers the memory's latency. More only costs registers.
constexpr int bytesInFlightPerThread = 16;
/// Beyond this many values, a second copy of the element code slows the compiler more than it helps the kernel.
constexpr size_t maxUnrolledValues = 512;
/// When the vector width is chosen, an access that L1 serves counts for this share of one that goes to memory.
constexpr double cachedAccessWeight = 0.3;
/// A tensor is assumed to stay in L2 while other data of up to this fraction of the cache passes through.
constexpr int survivingCacheFraction = 8;
/// A broadcast tensor below this fraction of L2 is too cheap to read again for the order of blocks to matter.
constexpr int negligibleCacheFraction = 64;

const Knob reversedKnob{"reversed", 0, 1};
/// The only choices are the number that the tensors give, and 1 for the plain order of blocks.
const Knob repeatsKnob{"repeats", 1, INT32_MAX};

/// Finds the axis along which a large tensor is read again most often, too late for L2 to have kept it.
///
/// For example, a table of [4096, 1024] is broadcast over a batch of 8. Blocks of 2,048 elements would come back to
/// the same piece of it every 2,048 blocks. With `repeats` of 8, those 8 blocks get consecutive numbers instead.
void interleaveRepeats(const Scheduling& scheduling, RowSchedule& schedule) {
    const Context& context = scheduling.context;
    const ScheduledProgram& result = scheduling.result;
    const Frame& frame = result.program.frame;
    const int64_t blockElements = int64_t{schedule.threads()} * schedule.vectorsPerThread * result.along.lanes.width;
    const int64_t elementBytes = std::max<int64_t>(result.footprint.bytes / frame.columns, 1);
    const int64_t longestCachedPeriod = context.target.cacheBytes / survivingCacheFraction / elementBytes;
    for (const Value& value : result.program.values) {
        if (value.kind != Value::Kind::Load ||
            negligibleCacheFraction * tensorBytes(context, value.node) < context.target.cacheBytes)
            continue;
        const std::vector<int64_t> periods = periodsOf(context.algebra, frame, value.index);
        for (size_t i = 0; i + 1 < periods.size(); ++i) {
            const int64_t period = periods[i];
            const bool isWhole =
                period % blockElements == 0 && periods[i + 1] % period == 0 && frame.columns % periods[i + 1] == 0;
            if (isWhole && period > longestCachedPeriod && periods[i + 1] / period > schedule.repeats &&
                stepOf(context.algebra, value.index, frame.column, period) == 0) {
                schedule.repeats = periods[i + 1] / period;
                schedule.repeatBlocks = period / blockElements;
            }
        }
    }
    if (schedule.repeats > 1 && scheduling.choose(repeatsKnob, schedule.repeats) == 1)
        schedule.repeats = 1;
}

Vectorised pointwiseLanes(const Scheduling& scheduling, bool isLong) {
    const Context& context = scheduling.context;
    const Program& program = scheduling.result.program;
    if (const std::optional<int> width = scheduling.overrideOf(knobs::vectorWidth); width || isLong)
        return vectorise(context, program, {width.value_or(1)});
    return chooseLanes(context, program, {maxLanes}, [&](Index offset, Dependence dependence) {
        if (!(dependence & onColumn))
            return 0.0;
        return staysInCache(context.algebra, program.frame, offset) ? cachedAccessWeight : 1.0;
    });
}

int pointwiseVectors(const Scheduling& scheduling, int threads) {
    const ScheduledProgram& result = scheduling.result;
    const Footprint& footprint = result.footprint;
    const int width = result.along.lanes.width;
    // Loads that overlap, as a stencil's do, ask memory for their bytes only once.
    const auto distinctBytes = static_cast<int>(std::min<int64_t>(
        footprint.streamedBytes, footprint.bytes / result.program.frame.columns - footprint.storedBytes));
    int vectors = std::clamp(bytesInFlightPerThread / std::max(width * distinctBytes, 2), 1, maxLanes / width);
    while (vectors > 1 && result.along.vectors < int64_t{vectors} * threads * scheduling.context.target.multiprocessors)
        vectors /= 2;
    return vectors;
}

} // namespace

bool schedulePointwise(const Scheduling& scheduling) {
    ScheduledProgram& result = scheduling.result;
    const bool isLong = result.program.values.size() > maxUnrolledValues;
    const int threads = scheduling.choose(knobs::threads, scheduling.defaultThreads);
    result.along = pointwiseLanes(scheduling, isLong);
    const int vectors = scheduling.choose(knobs::vectorsPerThread, isLong ? 1 : pointwiseVectors(scheduling, threads));
    RowSchedule schedule{.threadsPerRow = threads,
                         .vectorsPerThread = vectors,
                         .columnBlocks = ceilDiv(result.along.vectors, int64_t{threads} * vectors),
                         .reversed = scheduling.choose(reversedKnob, scheduling.options.reversed) != 0,
                         .registers = scheduling.choose(knobs::registers, scheduling.limits.registerCap)};
    interleaveRepeats(scheduling, schedule);

    result.schedule = schedule;
    result.scheduler = "pointwise";
    result.why = fmt::format("Nothing is reduced, so its {} elements are one flat run, {} to a thread, with no loop.",
                             result.program.frame.columns, vectors * result.along.lanes.width);
    if (schedule.repeats > 1)
        result.why += fmt::format(" The {} blocks that read the same piece of a broadcast tensor run side by side.",
                                  schedule.repeats);
    if (schedule.reversed)
        result.why += " Blocks start from the end, which the segment before has just left in L2.";
    return true;
}

} // namespace fuselens
