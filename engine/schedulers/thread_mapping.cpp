#include "engine/schedulers/thread_mapping.h"

#include "engine/schedulers/rough_estimate.h"

#include <algorithm>
#include <numeric>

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

/// Where a warp takes 32 rows, vectors serve only the tensors that are contiguous along a row. They are never shifted,
/// since that would put neighbouring threads in different columns.
Vectorised columnMajorVectors(const Context& context, const Program& program, int maxWidth) {
    const auto isRowMajor = [&](Index offset) {
        return stepOf(context.algebra, offset, program.space.column) == 1 &&
               !staysInCache(context.algebra, program.space, offset);
    };
    bool gains = false;
    forEachAccess(program, [&](Index offset, NodeId) { gains |= isRowMajor(offset); });
    return chooseLanes(context, program, {gains ? maxWidth : 1},
                       [&](Index offset, Dependence) { return isRowMajor(offset) ? 1.0 : 0.0; });
}

/// Whether a Program with column sums does better with vectors of half the usual width.
bool wantsHalfVectors(const Scheduling& scheduling, bool isStaged) {
    constexpr int64_t tileColumns = warpThreads * maxLanes;
    constexpr int manySumBytes = 12;
    const Program& program = scheduling.result.program;
    const int64_t columns = program.space.columns;
    if (!program.rowReductions.empty()) {
        // A row such as 96 or 384 then fills a row group of up to one warp, with 3 vectors a thread and no idle lane.
        const int64_t rowThreads = columns / (3 * maxLanes / 2);
        return columns % (3 * maxLanes / 2) == 0 && rowThreads == nextPowerOfTwo(rowThreads) &&
               rowThreads <= warpThreads;
    }
    // Half the sums in a thread allow twice the warps, which hide the latency of uncoalesced loads.
    if (!isStaged && columnMajorAccesses(scheduling.context, program))
        return true;
    // A row of one to three tiles gains too, if its last tile would be half empty or its sums would limit the blocks.
    const bool hasHalfEmptyTile = columns % tileColumns == tileColumns / 2;
    const bool hasManySums = scheduling.result.footprint.accumulatorBytes >= manySumBytes;
    return !isStaged && columns >= tileColumns && columns < 3 * tileColumns && (hasHalfEmptyTile || hasManySums);
}

bool stagingPays(const Scheduling& scheduling, const Staging& staging) {
    constexpr int64_t minElementsPerSm = 1024; // With less work, the barriers cost more than the accesses.
    constexpr int64_t maxFlatColumns = 256;    // In a longer row, the masked ends are a small share of the work.
    constexpr int64_t minLongColumns = 512;    // Unstaged, 32 such rows would need a block that has its SM to itself.
    const Program& program = scheduling.result.program;
    const Footprint& footprint = scheduling.result.footprint;
    const int64_t columns = program.space.columns;
    if (program.space.rows * columns < minElementsPerSm * scheduling.context.target.multiprocessors)
        return false;
    if (staging.kind == Staging::Kind::Flat) {
        // A thread moves a row of up to three accesses well enough by itself. Masked ends cost more where weights
        // must be loaded for them too.
        const bool isTiny = columns / std::gcd(columns, 2) <= 3;
        return !isTiny && columns <= maxFlatColumns * (columnLoadBytes(program) > 0 ? 2 : 1);
    }
    // Unless the tile moves in the widest vectors, L1 serves the column-major loads of a narrow row group just as well.
    if (program.rowReductions.empty())
        return !staging.stores.empty() ||
               staging.vectors.lanes.width * staging.loadedBytes >= widestAccessBytes * std::ssize(staging.loads);
    const bool isMixed = staging.bytes < footprint.streamedBytes + footprint.storedBytes;
    return isMixed || !footprint.isColumnMajor || columns >= minLongColumns;
}

} // namespace

Staging chooseStaging(const Scheduling& scheduling) {
    Staging staging = findStaging(scheduling.context, scheduling.result.program);
    if (staging)
        chooseStagedVectors(scheduling.context, scheduling.result.program, maxLanes, staging);
    return staging && scheduling.overrideOf(knobs::staged).value_or(stagingPays(scheduling, staging)) ? staging
                                                                                                      : Staging{};
}

bool canHoldRow(const Scheduling& scheduling) {
    const Footprint& footprint = scheduling.result.footprint;
    const int64_t rowBytes = scheduling.result.program.space.columns * footprint.heldBytes;
    return footprint.isPersistent() && rowBytes <= rowCapacity(scheduling.context.target, footprint);
}

ThreadMapping::ThreadMapping(const Scheduling& scheduling, bool holdsRow)
    : scheduling(scheduling), target(scheduling.context.target), limits(scheduling.limits), result(scheduling.result),
      space(result.program.space), footprint(result.footprint), schedule(result.schedule.emplace<RowSchedule>()) {
    if (!holdsRow && footprint.isPersistent())
        result.footprint = footprintOf(scheduling.context, result.program, false);
    schedule.staging = chooseStaging(scheduling);
    result.along = chooseVectors();
}

Vectorised ThreadMapping::chooseVectors() const {
    const Context& context = scheduling.context;
    const Program& program = result.program;
    const Staging& staging = schedule.staging;
    if (staging.kind == Staging::Kind::Flat)
        return vectorise(context, program, {1});
    const std::optional<int> forcedWidth = scheduling.overrideOf(knobs::vectorWidth);
    const bool isRagged = space.rows > 1 && space.columns % maxLanes != 0;
    const bool mayShift = isRagged && !footprint.isColumnMajor && !staging && scheduling.overrideOf(shiftKnob) != 0;
    if (const int width = forcedWidth.value_or(0); width > 0)
        return vectorise(context, program, {width, false, mayShift && space.columns % width != 0 ? width : 0});
    if (footprint.isColumnMajor && !staging)
        return columnMajorVectors(context, program, limits.columnMajorLanes);

    const bool sumsColumns = !program.columnReductions.empty();
    const bool hasOddWeights =
        space.rows > 1 && space.columns % 2 != 0 && space.columns < shortOddRowColumns && columnLoadBytes(program) > 0;
    int byShape = staging ? static_cast<int>(std::gcd(space.columns, maxLanes)) : maxLanes;
    if (hasOddWeights || (sumsColumns && wantsHalfVectors(scheduling, static_cast<bool>(staging))))
        byShape = std::min(byShape, maxLanes / 2);
    const int widest = std::min(byShape, maxVectorSumBytes / std::max(footprint.accumulatorBytes, 1));
    const bool shifts = mayShift && (!sumsColumns || space.rows >= minRowsToShiftColumnSums);
    return chooseLanes(
        context, program, {widest, false, shifts ? maxLanes : 0}, [&](Index offset, Dependence dependence) {
            if (!(dependence & onColumn) || (staging && runsAlongRows(context.algebra, space, offset)))
                return 0.0;
            if ((dependence & onRow) || space.rows == 1)
                return 1.0;
            return sumsColumns ? 0.0 : columnLoadWeight; // The loop of a column sum loads its weights only once.
        });
}

int ThreadMapping::vectorsFor(int elementBytes) const {
    return std::clamp(limits.loadedBytesPerThread / (width() * std::max(elementBytes, 2)), 1, maxVectorsPerThread);
}

void ThreadMapping::fitRowGroup(int64_t count, int each, int maxThreads) {
    // Four threads side by side fill a sector or two at a time, which does not matter to those that read a tile.
    constexpr int sectorThreads = 4;
    const int minRowThreads = schedule.staging.kind == Staging::Kind::Flat ? 1 : sectorThreads;
    const bool isTiny =
        space.columns <= (width() <= 2 ? 2 : 1) * tinyRowColumns && count <= int64_t{sectorThreads} * each;
    const int64_t wanted = std::max(ceilDiv(count, each), std::min<int64_t>(count, minRowThreads));
    int64_t threads = isTiny ? 1 : std::min<int64_t>(wanted, maxThreads);
    // A single warp needs no barrier, which is worth one more vector for each thread, or three in all.
    // A staged row stays within a warp too, so that the block has many rows.
    if (count <= int64_t{warpThreads} * std::max(each + 1, 3) || schedule.staging)
        threads = std::min<int64_t>(threads, warpThreads);
    // A row group is a whole number of warps, or a fraction of one that shuffles can span.
    threads = threads <= warpThreads ? nextPowerOfTwo(threads) : roundUp(threads, warpThreads);
    // Half the row group may leave fewer lanes idle. For example, 12 vectors fill 4 × 3 slots, but only 12 of 8 × 2.
    if (threads > minRowThreads && threads <= warpThreads && ceilDiv(count, threads / 2) == 3 && each >= 2)
        threads /= 2;
    schedule.threadsPerRow = std::max(choose(knobs::threadsPerRow, threads), schedule.cluster ? warpThreads : 1);
    schedule.vectorsPerThread = static_cast<int>(ceilDiv(count, schedule.threadsPerRow));
}

void ThreadMapping::fillBlock(int threads) {
    const int64_t rowGroups = std::min<int64_t>(threads / schedule.threadsPerRow, nextPowerOfTwo(space.rows));
    const int stagedRows = rowGroups >= schedule.staging.vectors.lanes.width ? schedule.staging.vectors.lanes.width : 1;
    const int step = std::max(warpThreads / schedule.threadsPerRow, stagedRows);
    schedule.rowsPerBlock = choose(knobs::rowsPerBlock, std::max<int64_t>(roundDown(rowGroups, step), step));
    schedule.rowBlocks = ceilDiv(space.rows, schedule.rowsPerBlock);
}

void ThreadMapping::fitTiles() {
    Staging& staging = schedule.staging;
    if (!staging)
        return;
    staging.tileRows = schedule.rowsPerBlock;
    staging.tileColumns = std::min<int64_t>(schedule.threadsPerRow * elementsPerThread(), space.columns);
    if (staging.tileRows % staging.vectors.lanes.width != 0)
        chooseStagedVectors(scheduling.context, result.program, staging.tileRows, staging);
    const bool splitsRows = schedule.steps > 1 || (schedule.columnBlocks > 1 && !result.program.rowReductions.empty());
    const int64_t exchanges = 2 * schedule.rowsPerBlock * exchangeBytes(1);
    if (splitsRows || schedule.holdsRowInShared() || result.along.ragged ||
        stagedSharedBytes(result.program, staging) + exchanges > target.sharedPerBlock)
        staging = {};
}

void ThreadMapping::alignRows() {
    Lanes lanes = result.along.lanes;
    if (!lanes.shifted())
        return;
    const int groupColumns = schedule.threadsPerRow * width();
    const int64_t covered = schedule.columnBlocks * schedule.steps * schedule.vectorsPerThread * groupColumns;
    const int64_t coarsest = std::min<int64_t>(scheduling.overrideOf(shiftKnob).value_or(shiftKnob.max), groupColumns);
    while (2 * lanes.shift <= coarsest && space.columns + 2 * lanes.shift - 1 <= covered)
        lanes.shift *= 2;
    if (lanes.shift != result.along.lanes.shift)
        result.along = vectorise(scheduling.context, result.program, lanes);
}

void ThreadMapping::loopOverRows(int64_t rowBlocks) {
    rowBlocks = std::clamp<int64_t>(rowBlocks, 1, schedule.rowBlocks);
    // With shifted lanes, every iteration must give a thread the same columns.
    if (const int shift = result.along.lanes.shift; shift > 0)
        rowBlocks = std::max<int64_t>(roundDown(rowBlocks, shift), shift);
    schedule.rowBlocks = rowBlocks;
    schedule.gridStrideIterations = ceilDiv(space.rows, rowBlocks * schedule.rowsPerBlock);
}

void ThreadMapping::prefetchRows(int64_t rows, int blocks) {
    if (!schedule.loopsOverRows())
        return;
    const int64_t room = (target.sharedPerBlock - smReserveBytes) / blocks - blockReserveBytes -
                         stagedSharedBytes(result.program, schedule.staging);
    const int64_t slotBytes = int64_t{schedule.threads()} * (loadedBytes() + footprint.rowValueBytes);
    const int64_t slots =
        std::min({rows + 1, room / slotBytes, schedule.gridStrideIterations + 1, knobs::sharedRows.max});
    const int chosen = choose(knobs::sharedRows, slots);
    schedule.ringSlots = chosen < 2 ? 0 : chosen;
}

int ThreadMapping::registersFor(int elementBytes) const {
    constexpr int registerBytes = 4;
    const int data = schedule.vectorsPerThread * std::max(width() * elementBytes, registerBytes) / registerBytes;
    // A staged vector takes a whole register while it is in flight, however narrow it is.
    const Staging& staging = schedule.staging;
    const int staged =
        elementsPerThread() * static_cast<int>(staging.loads.size()) / std::max(staging.vectors.lanes.width, 1);
    const int states = std::max<int>(2 * std::ssize(result.program.rowReductions), stateBytes() / registerBytes);
    return budgetAfterSpills(workingRegisters + data + staged + states);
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
    if (schedule.staging.kind == Staging::Kind::Transposed)
        why += " Its column-major tensors pass through tiles in shared memory, so every access is coalesced.";
    if (schedule.staging.kind == Staging::Kind::Flat)
        why += " A block's rows pass through shared memory as one flat run, so that they move in aligned vectors.";
    result.scheduler = std::move(scheduler);
    result.why = std::move(why);
}

} // namespace fuselens
