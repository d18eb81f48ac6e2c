#include "engine/schedulers/inner.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace fuselens {
namespace {

/// A longer row goes to shared memory, where it leaves room for more blocks than it would in registers.
constexpr int64_t longestRegisterRow = 16 << 10;
/// Teams smaller than a warp are gathered into blocks of this size. Larger ones would wait at each other's barriers.
constexpr int smallTeamsBlock = 128;
/// A thread of a small team that loads less than this of a row takes several rows, and asks for them all at once.
constexpr int fewestLoadedBytes = 24;

std::string threadsText(int threads) {
    return threads == 1 ? "one thread" : fmt::format("{} threads", threads);
}

void fillWithSmallTeams(Teams& teams) {
    teams.fillBlock(teams.schedule.threadsPerRow <= warpThreads ? smallTeamsBlock : 1);
}

void batchShortRows(Teams& teams) {
    Schedule& schedule = teams.schedule;
    const int bytes = teams.loadedBytes();
    // A thread with a whole row to itself has its stores in flight as well.
    const int moved = bytes + (schedule.threadsPerRow == 1 ? teams.frame.columns * teams.footprint.storedBytes : 0);
    const int wanted = moved < fewestLoadedBytes && schedule.threadsPerRow < warpThreads
                           ? std::min(8, 2 * fewestLoadedBytes / bytes)
                           : 1;
    const bool hasEnoughRows = schedule.rowBlocks >= int64_t{16} * wanted * teams.target.multiprocessors;
    const int rows = teams.pick("turns", hasEnoughRows ? wanted : 1);
    if (rows < 2)
        return;
    teams.loopOverRows(ceilDiv(schedule.rowBlocks, rows));
    teams.prefetchRows(rows - 1, 4);
}

/// Few rows are split until the blocks fill the GPU twice over, so that no SM ends long after the others.
int64_t splitRow(const Teams& teams, int64_t steps) {
    const Target& target = teams.target;
    if (teams.schedule.rowsPerBlock > 1 || teams.schedule.threadsPerRow < warpThreads)
        return 1;
    if (teams.footprint.isPersistent())
        return std::min<int64_t>(target.largestCluster, std::bit_floor<uint64_t>(std::clamp<int64_t>(
                                                            target.sharedPerBlock / teams.exchangeBytes(1), 1, steps)));
    // Merging costs about two steps' time, which only idle SMs can repay to blocks of fewer than four.
    const int64_t most =
        steps < 4 ? 1 : std::clamp<int64_t>(target.multiprocessors / teams.frame.rows, ceilDiv(steps, 4), steps);
    return std::clamp<int64_t>(int64_t{2} * teams.residentBlocks() * target.multiprocessors / teams.frame.rows, 1,
                               most);
}

} // namespace

void scheduleStreamed(Teams& teams) {
    Schedule& schedule = teams.schedule;
    Part& part = teams.part;
    const bool rereads = teams.footprint.isPersistent();
    const int each = teams.pick("vectors_per_thread", std::min(teams.vectorsFor(teams.footprint.streamedBytes), 8));
    teams.fitTeam(teams.vectors(), each, rereads ? 1024 : 512);
    if (schedule.vectorsPerThread > (schedule.threadsPerRow == 1 ? 16 : each + 1))
        schedule.vectorsPerThread = schedule.threadsPerRow == 1 ? 16 : each;
    teams.budgetRegisters(teams.footprint.streamedBytes);
    fillWithSmallTeams(teams);
    const int64_t steps = ceilDiv(teams.vectors(), int64_t{schedule.threadsPerRow} * schedule.vectorsPerThread);
    const int64_t blocks = teams.options.pick("column_blocks", splitRow(teams, steps));
    schedule.steps = ceilDiv(steps, blocks);
    schedule.columnBlocks = rereads ? blocks : ceilDiv(steps, schedule.steps);
    schedule.cluster = rereads && blocks > 1;
    teams.alignRows();
    if (steps == 1)
        batchShortRows(teams);

    const int64_t columns = teams.frame.columns;
    if (rereads) {
        part.scheduler = "inner persistent";
        part.why = fmt::format("Elements need their row's results, but a row of {} does not fit on chip, so it is read "
                               "once for each stage.",
                               columns);
        return;
    }
    part.scheduler = teams.frame.rows == 1 ? "full reduction" : "inner reduction";
    part.why = fmt::format("No element needs its row's result, so each row of {} streams through {}.", columns,
                           threadsText(schedule.threadsPerRow));
    if (schedule.columnBlocks > 1)
        part.why += fmt::format(" Rows are too few to fill the GPU, so each is split over {} blocks, and the last to "
                                "finish adds up their results in a fixed order.",
                                schedule.columnBlocks);
}

void schedulePersistent(Teams& teams) {
    Schedule& schedule = teams.schedule;
    const Target& target = teams.target;
    const Footprint& footprint = teams.footprint;
    const int64_t rowBytes = teams.vectors() * teams.width() * std::max(footprint.heldBytes, 1);
    const int64_t registerRow = std::min(longestRegisterRow, target.sharedPerSm / 4) >> teams.options.spills;
    // At least two blocks to an SM: while one reduces, another keeps the memory busy.
    int blocks =
        teams.clusterFor(rowBytes, target.sharedPerSm / 2 - std::min<int64_t>(8 << 10, target.sharedPerSm / 8));
    while (blocks < target.largestCluster && teams.frame.rows * blocks < target.multiprocessors &&
           rowBytes / blocks > registerRow)
        blocks *= 2;
    schedule.columnBlocks = blocks = teams.pick("column_blocks", blocks);
    schedule.cluster = blocks > 1;

    const int64_t share = ceilDiv(teams.vectors(), blocks);
    const int64_t shareBytes = rowBytes / blocks;
    const int loaded = std::max(footprint.heldBytes, footprint.streamedBytes);
    const int each = teams.pick("vectors_per_thread", teams.vectorsFor(std::max(loaded, footprint.storedBytes)));
    const bool inShared = teams.pick("shared_rows", shareBytes > registerRow || share > 512 * int64_t{each}) == 1;
    if (inShared) {
        const int64_t resident = std::max<int64_t>(target.sharedPerSm / (shareBytes + (2 << 10)), 1);
        teams.fitTeam(share, 1,
                      static_cast<int>(std::clamp<int64_t>(powerAbove(768 / resident), 128,
                                                           1024 >> std::min(teams.options.spills, 2))));
        schedule.sharedRows = 1;
        schedule.registers = teams.pick("registers", 64 * (2 + teams.options.spills) / 2);
    } else {
        teams.fitTeam(share, each, 1024);
        teams.budgetRegisters(loaded + footprint.heldBytes / 2);
    }
    if (schedule.cluster || inShared)
        teams.fillBlock(1);
    else
        fillWithSmallTeams(teams);
    teams.alignRows();
    if (!schedule.cluster && !inShared)
        batchShortRows(teams);

    const std::string owner = schedule.cluster ? fmt::format("a cluster of {} blocks", blocks)
                              : inShared       ? "one block"
                                               : threadsText(schedule.threadsPerRow);
    teams.part.scheduler = "inner persistent";
    teams.part.why =
        footprint.heldBytes == 0
            ? fmt::format("Elements need their row's results, so {} will reduce each row and then write it.", owner)
            : fmt::format(
                  "Elements need their row's results, so each row ({} bytes) is read once and stays in the {} of {}.",
                  teams.frame.columns * footprint.heldBytes, inShared ? "shared memory" : "registers", owner);
}

void scheduleAcrossLanes(Teams& teams, bool holds) {
    Schedule& schedule = teams.schedule;
    const int each = holds ? 2 * teams.vectorsFor(teams.footprint.heldBytes)
                           : std::min(teams.vectorsFor(teams.footprint.streamedBytes), 8);
    // Every thread passes its states through shared memory, half of which the rows may need.
    const auto mostWarps = static_cast<int>(
        std::clamp<int64_t>(teams.target.sharedPerBlock * 3 / 8 / (warpThreads * teams.stateBytes()), 1, warpThreads));
    schedule.rowsAcrossLanes = true;
    schedule.threadsPerRow =
        teams.pick("threads_per_row", std::min<int64_t>(ceilDiv(teams.vectors(), each), mostWarps));
    const int64_t count = ceilDiv(teams.vectors(), schedule.threadsPerRow);
    schedule.vectorsPerThread = static_cast<int>(holds ? count : std::min<int64_t>(count, each));
    schedule.steps = ceilDiv(count, schedule.vectorsPerThread);
    schedule.sharedRows = holds && count > each ? 1 : 0;
    schedule.rowsPerBlock = teams.pick(
        "rows_per_block",
        warpThreads * (schedule.sharedRows ? 1 : std::max(std::min(8, mostWarps) / schedule.threadsPerRow, 1)));
    schedule.rowBlocks = ceilDiv(teams.frame.rows, schedule.rowsPerBlock);
    schedule.registers = teams.pick("registers", teams.options.spills > 0 ? 255 : 0);
    teams.part.scheduler = "outer persistent";
    teams.part.why = fmt::format("Its rows of {} run across the grain of some or all of its tensors. Neighbouring "
                                 "threads take neighbouring rows, so those accesses stay coalesced{}.",
                                 teams.frame.columns,
                                 holds                            ? ", and each row stays on chip"
                                 : teams.footprint.isPersistent() ? ", and each row is read once for each stage"
                                                                  : "");
}

} // namespace fuselens
