// Schedules a Program with no reduction as one flat run of vectors. It has no loop, unless a short one lets each
// thread keep its broadcast operands in registers.
#include "engine/schedulers/reframe.h"
#include "engine/schedulers/scheduling.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace fuselens {
namespace {

/// Blocks of 128 to 512 threads were measured to be equally fast. Small ones are faster where threads loop, or
/// pad a tensor an element at a time.
constexpr int pointwiseThreads = 256;
constexpr int smallBlockThreads = 128;
/// A thread that would load and store no more than this takes a second vector, which loads while the first is computed.
constexpr int fewMovedBytes = 32;
/// That gains nothing where an element takes no more instructions than this.
constexpr int fewOperations = 4;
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
    const IterationSpace& space = result.program.space;
    const int64_t blockElements = int64_t{schedule.threads()} * schedule.vectorsPerThread * result.along.lanes.width;
    const int64_t elementBytes = std::max<int64_t>(result.footprint.bytes / space.columns, 1);
    const int64_t longestCachedPeriod = context.target.cacheBytes / survivingCacheFraction / elementBytes;
    for (const Value& value : result.program.values) {
        if (value.kind != Value::Kind::Load ||
            negligibleCacheFraction * tensorBytes(context, value.node) < context.target.cacheBytes)
            continue;
        const std::vector<int64_t> periods = periodsOf(context.algebra, space, value.index);
        for (size_t i = 0; i + 1 < periods.size(); ++i) {
            const int64_t period = periods[i];
            const bool isWhole =
                period % blockElements == 0 && periods[i + 1] % period == 0 && space.columns % periods[i + 1] == 0;
            if (isWhole && period > longestCachedPeriod && periods[i + 1] / period > schedule.repeats &&
                stepOf(context.algebra, value.index, space.column, period) == 0) {
                schedule.repeats = periods[i + 1] / period;
                schedule.repeatBlocks = period / blockElements;
            }
        }
    }
    if (schedule.repeats > 1 && scheduling.choose(repeatsKnob, schedule.repeats) == 1)
        schedule.repeats = 1;
}

/// An axis of the flat run, with `extent` steps of `period` elements, along which some operands are broadcast.
struct BroadcastAxis {
    int64_t period = 1;
    int64_t extent = 1;
    int bytes = 0; ///< Each element loads this much of those operands, from L1.
};

BroadcastAxis widestBroadcast(const Context& context, const Program& program) {
    const IterationSpace& space = program.space;
    std::vector<const Value*> operands;
    std::set periods{space.columns};
    for (const Value& value : program.values) {
        if (value.kind == Value::Kind::Load && staysInCache(context.algebra, space, value.index) &&
            variesWithinVector(context.algebra, space, value.index)) {
            operands.push_back(&value);
            std::ranges::copy(periodsOf(context.algebra, space, value.index), std::inserter(periods, periods.end()));
        }
    }
    BroadcastAxis widest;
    for (auto period = periods.begin(), next = std::next(period); next != periods.end(); period = next++) {
        BroadcastAxis axis{*period, *next / *period};
        for (const Value* operand : operands)
            if (stepOf(context.algebra, operand->index, space.column, *period) == 0)
                axis.bytes += bytesOf(operand->type);
        if (*next % *period == 0 && space.columns % *next == 0 && axis.bytes > widest.bytes)
            widest = axis;
    }
    return widest;
}

/// Gives the Program a few rows along an axis on which wide operands are broadcast. A thread then loads those operands
/// once, and loops over the rows.
///
/// For example, a mask of [16, 1024, 1024] Booleans compares two int64 tensors that vary along the last axis, so each
/// byte that is stored would load 16. With 16 rows, a thread takes the same 8 columns of each, and loads 1 per byte.
void loopOverBroadcast(const Scheduling& scheduling) {
    constexpr int streamingRows = 4;      // With more, a ring could not have all of a thread's loads in flight.
    constexpr int storingRows = 16;       // This is for a kernel that loads nothing else.
    constexpr double minBytesRatio = 1.5; // The loop pays once the operands are this much wider than the other tensors.
    constexpr int64_t minRunElements = 2048;       // A block should take one contiguous run of each row.
    constexpr int64_t minElementsPerSm = 16 << 10; // With less work, the longer threads would leave SMs idle.
    const Context& context = scheduling.context;
    ScheduledProgram& result = scheduling.result;
    const int64_t elements = result.program.space.columns;
    if (gathers(result.program) || result.program.space.sizes.columns.isOpen())
        return;
    const BroadcastAxis axis = widestBroadcast(context, result.program);
    if (axis.bytes == 0)
        return;
    const bool gains = axis.bytes >= minBytesRatio * (result.footprint.streamedBytes + result.footprint.storedBytes) &&
                       elements >= minElementsPerSm * context.target.multiprocessors;
    const int defaultRows = result.footprint.streamedBytes > 0 ? streamingRows : storingRows;
    const int64_t rows =
        std::gcd<int64_t>(scheduling.overrideOf(knobs::turns).value_or(gains ? defaultRows : 1), axis.extent);
    result.knobValues[knobs::turns.name] = rows;
    if (rows == 1)
        return;
    // The rows lie `run` apart. That is as close as it can be, so that the order of the blocks still follows memory.
    int64_t periods = 1;
    const auto isGoodRun = [&](int64_t run) { return run >= minRunElements && run % (2 * warpThreads) == 0; };
    while (periods < minRunElements && (axis.extent / rows % periods != 0 || !isGoodRun(periods * axis.period)))
        ++periods;
    const int64_t run = axis.period * (axis.extent / rows % periods == 0 ? periods : axis.extent / rows);
    IndexAlgebra& algebra = context.algebra;
    const IterationSpace space = makeIterationSpace(algebra, rows, elements / rows);
    const Index start = algebra.add(space.column, algebra.floorDiv(space.column, run), run * (rows - 1));
    result.program = reframed(algebra, std::move(result.program), space, algebra.add(start, space.row, run));
    result.footprint = footprintOf(context, result.program);
}

/// The loop's streamed loads go through a ring, as far as several resident blocks have room for one.
int pointwiseRingSlots(const Scheduling& scheduling, const RowSchedule& schedule) {
    constexpr int64_t maxSlots = 5;
    constexpr int residentBlocks = 4;
    const ScheduledProgram& result = scheduling.result;
    const int64_t slotBytes = int64_t{schedule.threads()} * schedule.vectorsPerThread * result.along.lanes.width *
                              result.footprint.streamedBytes;
    if (!schedule.loopsOverRows() || slotBytes == 0)
        return 0;
    const int64_t room = scheduling.context.target.sharedPerBlock / residentBlocks;
    const int slots = scheduling.choose(knobs::sharedRows, std::min(maxSlots, room / slotBytes));
    return slots < 2 ? 0 : slots;
}

Vectorised pointwiseLanes(const Scheduling& scheduling, bool isLong) {
    const Context& context = scheduling.context;
    const Program& program = scheduling.result.program;
    if (const std::optional<int> width = scheduling.overrideOf(knobs::vectorWidth); width || isLong)
        return vectorise(context, program, {width.value_or(1)});
    return chooseLanes(context, program, {maxLanes}, [&](Index offset, Dependence dependence) {
        if (!(dependence & onColumn) || (program.space.rows > 1 && !(dependence & onRow)))
            return 0.0;
        return staysInCache(context.algebra, program.space, offset) ? cachedAccessWeight : 1.0;
    });
}

bool streamsScalars(const ScheduledProgram& part) {
    return std::ranges::any_of(part.footprint.streamed,
                               [&](ValueId id) { return part.along.loads[id].form == Access::Form::Scattered; });
}

int pointwiseVectors(const Scheduling& scheduling, int threads) {
    const ScheduledProgram& result = scheduling.result;
    const Footprint& footprint = result.footprint;
    const int width = result.along.lanes.width;
    // Loads that overlap, as a stencil's do, ask memory for their bytes only once.
    const auto distinctBytes = static_cast<int>(std::min<int64_t>(
        footprint.streamedBytes, footprint.bytes / result.program.space.columns - footprint.storedBytes));
    int vectors = std::clamp(bytesInFlightPerThread / std::max(width * distinctBytes, 2), 1, maxLanes / width);
    const bool isLight = distinctBytes > 0 && width * (distinctBytes + footprint.storedBytes) <= fewMovedBytes;
    const bool computes = footprint.operations > fewOperations * static_cast<double>(result.program.space.columns);
    if (width == maxLanes && isLight && computes && footprint.streamed.size() == 1 && !streamsScalars(result))
        vectors = 2;
    while (vectors > 1 && result.along.vectors < int64_t{vectors} * threads * scheduling.context.target.multiprocessors)
        vectors /= 2;
    return vectors;
}

/// Philox is bound by the latency of its instructions, so a short kernel that draws gets the registers that fill an SM.
/// That was measured to gain up to 8% in 16-bit types, and to change nothing in float32. A longer kernel would spill
/// and be compiled twice, since only the next attempt has no such limit.
int pointwiseRegisters(const Scheduling& scheduling, int vectors) {
    constexpr size_t maxShortValues = 40;
    const ScheduledProgram& result = scheduling.result;
    const Target& target = scheduling.context.target;
    const bool draws = std::ranges::count(result.program.values, Value::Kind::Random, &Value::kind) == 1;
    const bool isShort = result.program.values.size() <= maxShortValues && result.footprint.streamed.size() == 1 &&
                         vectors * result.along.lanes.width <= maxLanes && result.program.space.rows == 1;
    return draws && isShort && scheduling.limits.registerCap == noRegisterCap
               ? target.registersPerSm / target.threadsPerSm
               : scheduling.limits.registerCap;
}

} // namespace

bool schedulePointwise(const Scheduling& scheduling) {
    ScheduledProgram& result = scheduling.result;
    const bool isLong = result.program.values.size() > maxUnrolledValues;
    if (!isLong && scheduling.mayUseSharedMemory)
        loopOverBroadcast(scheduling);
    const int64_t rows = result.program.space.rows;
    const std::optional<int> forcedThreads = scheduling.overrideOf(knobs::threads);
    result.along = pointwiseLanes(scheduling, isLong);
    const auto isGuarded = [&](ValueId id) { return !result.program[id].guard.empty(); };
    const bool padsScalars = streamsScalars(result) && std::ranges::any_of(result.footprint.streamed, isGuarded);
    const int threads = forcedThreads.value_or(rows > 1 || padsScalars ? smallBlockThreads : pointwiseThreads);
    const int vectors =
        scheduling.choose(knobs::vectorsPerThread, isLong || rows > 1 ? 1 : pointwiseVectors(scheduling, threads));
    RowSchedule schedule{.threadsPerRow = threads,
                         .vectorsPerThread = vectors,
                         .gridStrideIterations = rows,
                         .columnBlocks = ceilDiv(result.along.vectors, int64_t{threads} * vectors),
                         .reversed = scheduling.choose(reversedKnob, scheduling.options.reversed) != 0,
                         .registers = scheduling.choose(knobs::registers, pointwiseRegisters(scheduling, vectors))};
    schedule.ringSlots = pointwiseRingSlots(scheduling, schedule);
    if (rows == 1 && !result.program.space.sizes.columns.isOpen())
        interleaveRepeats(scheduling, schedule);

    result.schedule = schedule;
    result.scheduler = "pointwise";
    result.why = fmt::format("Nothing is reduced, so its {} elements are one flat run, {} to a thread, with no loop.",
                             result.program.space.columns, vectors * result.along.lanes.width);
    if (rows > 1)
        result.why = fmt::format("Nothing is reduced. Each thread loads its broadcast operands once, and keeps them in "
                                 "registers for {} rows of {} elements.",
                                 rows, vectors * result.along.lanes.width);
    if (schedule.repeats > 1)
        result.why += fmt::format(" The {} blocks that read the same piece of a broadcast tensor run side by side.",
                                  schedule.repeats);
    if (schedule.reversed)
        result.why += " Blocks start from the end, which the segment before has just left in L2.";
    return true;
}

} // namespace fuselens
