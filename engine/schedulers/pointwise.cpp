#include "engine/schedulers/pointwise.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// A full SM then has 32 KB of loads in flight, which covers the memory's latency. More only costs registers.
constexpr int bytesInFlightPerThread = 16;
/// Beyond this many values, a second copy of the element code slows the compiler more than it helps the kernel.
constexpr size_t largestUnrolled = 512;

/// Finds the digit of the run along which the most of a large tensor is read again, after too long for L2 to keep it.
void interleaveRepeats(const Context& context, Part& part) {
    Schedule& schedule = part.schedule;
    const Frame& frame = part.program.frame;
    const int64_t blockElements = int64_t{schedule.threads()} * schedule.vectorsPerThread * part.along.lanes.width;
    const int64_t longestKept =
        context.target.cacheBytes / 8 / std::max<int64_t>(part.footprint.bytes / frame.columns, 1);
    for (const Value& value : part.program.values) {
        if (value.kind != Value::Kind::Load || 64 * tensorBytes(context, value.node) < context.target.cacheBytes)
            continue;
        const std::vector<int64_t> periods = periodsOf(context.algebra, frame, value.index);
        for (size_t i = 0; i + 1 < periods.size(); ++i) {
            const int64_t period = periods[i];
            const bool isWhole =
                period % blockElements == 0 && periods[i + 1] % period == 0 && frame.columns % periods[i + 1] == 0;
            if (isWhole && period > longestKept && periods[i + 1] / period > schedule.repeats &&
                stepOf(context.algebra, value.index, frame.column, period) == 0) {
                schedule.repeats = periods[i + 1] / period;
                schedule.repeatBlocks = period / blockElements;
            }
        }
    }
}

} // namespace

Part schedulePointwise(const Context& context, Program program, int threads, const ScheduleOptions& options) {
    Part part{.program = std::move(program), .scheduler = "pointwise"};
    part.footprint = footprintOf(context, part.program);
    const bool isLong = part.program.values.size() > largestUnrolled;
    if (const int64_t width = options.pick("vector_width", isLong ? 1 : 0); width > 0)
        part.along = vectorise(context, part.program, {static_cast<int>(width)});
    else
        part.along = chooseLanes(context, part.program, {mostLanes}, [&](Index offset, Dependence dependence) {
            return !(dependence & onColumn) ? 0 : staysInCache(context.algebra, part.program.frame, offset) ? 0.3 : 1;
        });

    const int width = part.along.lanes.width;
    // Loads that overlap, as a stencil's do, ask memory for their bytes only once.
    const auto distinctBytes = static_cast<int>(std::min<int64_t>(
        part.footprint.streamedBytes, part.footprint.bytes / part.program.frame.columns - part.footprint.storedBytes));
    int vectors = isLong ? 1 : std::clamp(bytesInFlightPerThread / std::max(width * distinctBytes, 2), 1, 8 / width);
    while (vectors > 1 && part.along.vectors < int64_t{vectors} * threads * context.target.multiprocessors)
        vectors /= 2;
    vectors = static_cast<int>(options.pick("vectors_per_thread", vectors));
    part.schedule = {.threadsPerRow = threads,
                     .vectorsPerThread = vectors,
                     .columnBlocks = ceilDiv(part.along.vectors, int64_t{threads} * vectors),
                     .reversed = options.pick("reversed", options.reversed) != 0,
                     .registers = static_cast<int>(options.pick("registers", options.spills > 0 ? 255 : 0))};
    part.why = fmt::format("Nothing is reduced, so its {} elements are one flat run, {} to a thread, with no loop.",
                           part.program.frame.columns, vectors * width);
    if (options.pick("repeats", 0) != 1)
        interleaveRepeats(context, part);
    if (part.schedule.repeats > 1)
        part.why += fmt::format(" The {} blocks that read the same piece of a broadcast tensor run side by side.",
                                part.schedule.repeats);
    if (part.schedule.reversed)
        part.why += " Blocks start from the end, which the segment before has just left in L2.";
    return part;
}

} // namespace fuselens
