#include "engine/schedulers/thread_mapping.h"

#include <algorithm>

namespace fuselens {
namespace {

/// A thread needs about this many registers for indices, addresses and the arithmetic of one vector.
constexpr int workingRegisters = 40;
/// More vectors in a thread lengthen its unrolled code, and put no more loads in flight.
constexpr int maxVectorsPerThread = 16;
/// A row of up to this many elements goes to a single thread, or twice as many where its vectors are narrow.
constexpr int tinyRowColumns = 8;
/// The column sums of one vector may take this many bytes of a thread's registers.
constexpr int maxVectorSumBytes = 192;
/// Shifted lanes need separate column sums for each phase, which is too much traffic for fewer rows than this.
constexpr int64_t minRowsToShiftColumnSums = 256;
/// In an odd row that is shorter than this, the ends of the weights are much of the work.
constexpr int64_t shortOddRowColumns = 2048;
/// When the vector width is chosen, a load of per-column weights from L1 counts for this share of one from memory.
constexpr double columnLoadWeight = 0.15;
/// A ring leaves this much of the SM's shared memory free, and this much more for each block.
constexpr int64_t smReserveBytes = 2 << 10;
constexpr int64_t blockReserveBytes = 1 << 10;

/// See Lanes::shift. Its largest value is one cache line of 16-bit elements.
const Knob shiftKnob{"shift", 0, 64, Knob::Values::PowersOfTwo};
const Knob rowBlocksKnob{"row_blocks", 1, 65536};

/// Where a warp takes 32 rows, vectors serve only the tensors that are contiguous along a row. They are never shifted,
/// since that would put neighbouring threads in different columns.
Vectorised columnMajorVectors(const Context& context, const Program& program, int maxWidth) {
    const auto isRowMajor = [&](Index offset) {
        return stepOf(context.algebra, offset, program.frame.column) == 1 &&
               !staysInCache(context.algebra, program.frame, offset);
    };
    bool gains = false;
    forEachAccess(program, [&](Index offset, NodeId) { gains |= isRowMajor(offset); });
    return chooseLanes(context, program, {gains ? maxWidth : 1},
                       [&](Index offset, Dependence) { return isRowMajor(offset) ? 1.0 : 0.0; });
}

} // namespace

ThreadMapping::ThreadMapping(const Scheduling& scheduling, bool holdsRow)
    : scheduling(scheduling), target(scheduling.context.target), limits(scheduling.limits), result(scheduling.result),
      frame(result.program.frame), footprint(result.footprint), schedule(result.schedule.emplace<RowSchedule>()) {
    if (!holdsRow && footprint.isPersistent())
        result.footprint = footprintOf(scheduling.context, result.program, false);
    result.along = chooseVectors();
}

Vectorised ThreadMapping::chooseVectors() const {
    const Context& context = scheduling.context;
    const Program& program = result.program;
    const std::optional<int> forcedWidth = scheduling.overrideOf(knobs::vectorWidth);
    const bool isRagged = frame.rows > 1 && frame.columns % maxLanes != 0;
    const bool mayShift = isRagged && !footprint.isColumnMajor && scheduling.overrideOf(shiftKnob) != 0;
    if (const int width = forcedWidth.value_or(0); width > 0)
        return vectorise(context, program, {width, false, mayShift && frame.columns % width != 0 ? width : 0});
    if (footprint.isColumnMajor)
        return columnMajorVectors(context, program, limits.columnMajorLanes);

    const bool sumsColumns = !program.columnReductions.empty();
    const auto isWeight = [](const Value& value) {
        return value.kind == Value::Kind::Load && value.dependence == onColumn;
    };
    const bool hasOddWeights = frame.rows > 1 && frame.columns % 2 != 0 && frame.columns < shortOddRowColumns &&
                               std::ranges::any_of(program.values, isWeight);
    const int widest =
        std::min(hasOddWeights ? maxLanes / 2 : maxLanes, maxVectorSumBytes / std::max(footprint.accumulatorBytes, 1));
    const bool shifts = mayShift && (!sumsColumns || frame.rows >= minRowsToShiftColumnSums);
    return chooseLanes(context, program, {widest, false, shifts ? maxLanes : 0}, [&](Index, Dependence dependence) {
        if (!(dependence & onColumn))
            return 0.0;
        if ((dependence & onRow) || frame.rows == 1)
            return 1.0;
        return sumsColumns ? 0.0 : columnLoadWeight; // The loop of a column sum loads its weights only once.
    });
}

int ThreadMapping::vectorsFor(int elementBytes) const {
    return std::clamp(limits.loadedBytesPerThread / (width() * std::max(elementBytes, 2)), 1, maxVectorsPerThread);
}

void ThreadMapping::fitTeam(int64_t count, int each, int maxThreads) {
    constexpr int minTeam = 4; // Four threads side by side fill a sector or two at a time.
    const bool isTiny = frame.columns <= (width() <= 2 ? 2 : 1) * tinyRowColumns && count <= int64_t{minTeam} * each;
    const int64_t wanted = std::max(ceilDiv(count, each), std::min<int64_t>(count, minTeam));
    int64_t threads = isTiny ? 1 : std::min<int64_t>(wanted, maxThreads);
    // A single warp needs no barrier, which is worth one more vector for each thread.
    if (count <= int64_t{warpThreads} * (each + 1))
        threads = std::min<int64_t>(threads, warpThreads);
    // A team is a whole number of warps, or a fraction of one that shuffles can span.
    threads = threads <= warpThreads ? nextPowerOfTwo(threads) : roundUp(threads, warpThreads);
    schedule.threadsPerRow = std::max(choose(knobs::threadsPerRow, threads), schedule.cluster ? warpThreads : 1);
    schedule.vectorsPerThread = static_cast<int>(ceilDiv(count, schedule.threadsPerRow));
}

void ThreadMapping::fillBlock(int threads) {
    const int teamsPerWarp = std::max(warpThreads / schedule.threadsPerRow, 1);
    const int64_t teams = std::min<int64_t>(threads / schedule.threadsPerRow, nextPowerOfTwo(frame.rows));
    schedule.rowsPerBlock =
        choose(knobs::rowsPerBlock, std::max<int64_t>(roundDown(teams, teamsPerWarp), teamsPerWarp));
    schedule.rowBlocks = ceilDiv(frame.rows, schedule.rowsPerBlock);
}

void ThreadMapping::alignRows() {
    Lanes lanes = result.along.lanes;
    if (!lanes.shifted())
        return;
    const int teamColumns = schedule.threadsPerRow * width();
    const int64_t covered = schedule.columnBlocks * schedule.steps * schedule.vectorsPerThread * teamColumns;
    const int64_t coarsest = std::min<int64_t>(scheduling.overrideOf(shiftKnob).value_or(shiftKnob.max), teamColumns);
    while (2 * lanes.shift <= coarsest && frame.columns + 2 * lanes.shift - 1 <= covered)
        lanes.shift *= 2;
    if (lanes.shift != result.along.lanes.shift)
        result.along = vectorise(scheduling.context, result.program, lanes);
}

void ThreadMapping::loopOverRows(int64_t rowBlocks) {
    rowBlocks = scheduling.overrideOf(rowBlocksKnob).value_or(std::clamp<int64_t>(rowBlocks, 1, schedule.rowBlocks));
    // With shifted lanes, every iteration must give a thread the same columns.
    if (const int shift = result.along.lanes.shift; shift > 0)
        rowBlocks = std::max<int64_t>(roundDown(rowBlocks, shift), shift);
    schedule.rowBlocks = rowBlocks;
    schedule.gridStrideIterations = ceilDiv(frame.rows, rowBlocks * schedule.rowsPerBlock);
}

void ThreadMapping::prefetchRows(int64_t rows, int blocks) {
    if (!schedule.loopsOverRows())
        return;
    const int64_t room = (target.sharedPerBlock - smReserveBytes) / blocks - blockReserveBytes;
    const int64_t slotBytes = int64_t{schedule.threads()} * (loadedBytes() + footprint.rowValueBytes);
    const int64_t slots =
        std::min({rows + 1, room / slotBytes, schedule.gridStrideIterations + 1, knobs::sharedRows.max});
    const int chosen = choose(knobs::sharedRows, slots);
    schedule.ringSlots = chosen < 2 ? 0 : chosen;
}

int ThreadMapping::registersFor(int elementBytes) const {
    constexpr int registerBytes = 4;
    const int data = schedule.vectorsPerThread * std::max(width() * elementBytes, registerBytes) / registerBytes;
    const int states = 2 * static_cast<int>(result.program.rowReductions.size());
    return budgetAfterSpills(workingRegisters + data + states);
}

int ThreadMapping::residentBlocks() const {
    const int threads = std::min(target.threadsPerSm, target.registersPerSm / schedule.registers);
    return std::clamp(threads / schedule.threads(), 1, target.blocksPerSm);
}

int64_t ThreadMapping::stateBytes() const {
    int64_t bytes = 0;
    for (const ValueId id : result.program.rowReductions)
        bytes += accumulatorBytes(scheduling.context.graph[result.program[id].node]);
    return bytes;
}

int64_t ThreadMapping::exchangeBytes(int64_t blocks) const {
    return ceilDiv(schedule.threadsPerRow, warpThreads) * blocks * stateBytes();
}

int ThreadMapping::clusterFor(int64_t bytes, int64_t limit) const {
    return static_cast<int>(std::min<int64_t>(nextPowerOfTwo(ceilDiv(bytes, limit)), target.largestCluster));
}

void ThreadMapping::explain(std::string scheduler, std::string why) const {
    if (isShifted())
        why += " Rows do not start on a vector boundary, so each is read in aligned vectors with its ends masked.";
    result.scheduler = std::move(scheduler);
    result.why = std::move(why);
}

} // namespace fuselens
