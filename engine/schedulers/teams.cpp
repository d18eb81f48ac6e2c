#include "engine/schedulers/teams.h"

#include <algorithm>

namespace fuselens {
namespace {

/// What a thread loads before it waits. Less leaves the memory idle; more costs registers, and so resident blocks.
constexpr int bytesPerThread = 64;
/// Registers for indices, addresses and the arithmetic of one vector.
constexpr int workingRegisters = 40;
/// Elements in a cache line of the narrowest common type.
constexpr int coarsestShift = 64;

} // namespace

int Teams::loadedBytes() const {
    return schedule.vectorsPerThread * width() * std::max(footprint.streamedBytes, 1);
}

int Teams::vectorsFor(int bytes) const {
    return std::clamp((bytesPerThread >> std::min(options.spills, 2)) / (width() * std::max(bytes, 2)), 1, 16);
}

void Teams::fitTeam(int64_t count, int each, int mostThreads) {
    // A tiny row is one thread's, with no shuffles. Otherwise four threads side by side fill a sector or two at a time.
    const bool isTiny = frame.columns <= (width() <= 2 ? 16 : 8) && count <= 4 * int64_t{each};
    int64_t threads =
        isTiny ? 1 : std::min<int64_t>(std::max(ceilDiv(count, each), std::min<int64_t>(count, 4)), mostThreads);
    // One warp needs no barrier, which is worth one more vector for each thread.
    if (count <= int64_t{warpThreads} * (each + 1))
        threads = std::min<int64_t>(threads, warpThreads);
    // A team is a whole number of warps, or a fraction of one that shuffles can span.
    schedule.threadsPerRow = pick(
        "threads_per_row", threads <= warpThreads ? powerAbove(threads) : ceilDiv(threads, warpThreads) * warpThreads);
    if (schedule.cluster)
        schedule.threadsPerRow = std::max(schedule.threadsPerRow, warpThreads);
    schedule.vectorsPerThread = static_cast<int>(ceilDiv(count, schedule.threadsPerRow));
}

void Teams::fillBlock(int threads) {
    const int team = schedule.threadsPerRow;
    const int fewest = std::max(warpThreads / team, 1);
    const int64_t teams = std::min<int64_t>(threads / team, powerAbove(frame.rows));
    schedule.rowsPerBlock = pick("rows_per_block", std::max<int64_t>(teams / fewest, 1) * fewest);
    schedule.rowBlocks = ceilDiv(frame.rows, schedule.rowsPerBlock);
}

void Teams::alignRows() {
    Lanes lanes = part.along.lanes;
    if (!lanes.shifted())
        return;
    const int64_t covered =
        schedule.columnBlocks * schedule.steps * schedule.vectorsPerThread * schedule.threadsPerRow * width();
    while (lanes.shift < coarsestShift && frame.columns + 2 * lanes.shift - 1 <= covered &&
           2 * lanes.shift <= schedule.threadsPerRow * width())
        lanes.shift *= 2;
    lanes.shift = pick("shift", lanes.shift);
    if (lanes.shift != part.along.lanes.shift)
        part.along = vectorise(context, part.program, lanes);
}

void Teams::loopOverRows(int64_t rowBlocks) {
    rowBlocks = options.pick("row_blocks", std::clamp<int64_t>(rowBlocks, 1, schedule.rowBlocks));
    // With shifted lanes, every turn must give a thread the same columns.
    if (const Lanes& lanes = part.along.lanes; lanes.shifted())
        rowBlocks = std::max<int64_t>(rowBlocks / lanes.shift, 1) * lanes.shift;
    schedule.rowBlocks = rowBlocks;
    schedule.turns = ceilDiv(frame.rows, rowBlocks * schedule.rowsPerBlock);
}

void Teams::prefetchRows(int64_t rows, int blocks) {
    const int64_t room = (target.sharedPerBlock - (2 << 10)) / blocks - (1 << 10);
    const int64_t slots =
        std::min({rows + 1, room / (int64_t{schedule.threads()} * (loadedBytes() + footprint.rowValueBytes)),
                  schedule.turns + 1, int64_t{8}});
    schedule.sharedRows = schedule.turns > 1 ? pick("shared_rows", slots < 2 ? 0 : slots) : 0;
}

void Teams::budgetRegisters(int bytesPerElement) {
    const int data = schedule.vectorsPerThread * std::max(width() * bytesPerElement, 4) / 4;
    const int states = 2 * static_cast<int>(part.program.rowReductions.size());
    schedule.registers = pick("registers", (workingRegisters + data + states) * (2 + options.spills) / 2);
}

int Teams::residentBlocks() const {
    const int threads = schedule.threads();
    return std::clamp(std::min(target.threadsPerSm, target.registersPerSm / schedule.registers) / threads, 1,
                      target.blocksPerSm);
}

int64_t Teams::stateBytes() const {
    int64_t bytes = 0;
    for (const ValueId id : part.program.rowReductions)
        bytes += accumulatorBytes(context.graph[part.program[id].node]);
    return bytes;
}

int64_t Teams::exchangeBytes(int64_t blocks) const {
    return ceilDiv(schedule.threadsPerRow, warpThreads) * blocks * stateBytes();
}

int Teams::clusterFor(int64_t bytes, int64_t limit) const {
    return static_cast<int>(std::min<int64_t>(powerAbove(ceilDiv(bytes, limit)), target.largestCluster));
}

} // namespace fuselens
