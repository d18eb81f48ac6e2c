#include "engine/schedulers/pointwise.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// A full SM then has 32 KB of loads in flight, which covers the memory's latency. More only costs registers.
constexpr int bytesInFlight = 16;
/// Beyond this many values, a second copy of the element code slows the compiler more than it helps the kernel.
constexpr size_t largestUnrolled = 512;

} // namespace

Part schedulePointwise(const Context& context, Program program, int threads, const ScheduleOptions& options) {
    Part part{.program = std::move(program), .scheduler = "pointwise"};
    part.footprint = footprintOf(context, part.program);
    const bool isLong = part.program.values.size() > largestUnrolled;
    if (const int64_t width = options.pick("vector_width", isLong ? 1 : 0); width > 0)
        part.along = vectorise(context, part.program, {static_cast<int>(width)});
    else
        part.along = chooseLanes(context, part.program, {mostLanes},
                                 [](Index, Dependence dependence) { return dependence & onColumn ? 1.0 : 0.0; });

    const int width = part.along.lanes.width;
    int vectors =
        isLong ? 1 : std::clamp(bytesInFlight / std::max(width * part.footprint.streamedBytes, 2), 1, 8 / width);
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
    if (part.schedule.reversed)
        part.why += " Blocks start from the end, which the segment before has just left in L2.";
    return part;
}

} // namespace fuselens
