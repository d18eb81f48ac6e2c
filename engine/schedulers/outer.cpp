#include "engine/schedulers/outer.h"

#include "engine/schedulers/cost_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace fuselens {
namespace {

/// The last block of a tile adds up this many partial sums sooner than a second kernel could start.
constexpr int64_t mostPartialsForLastBlock = 48;
/// Loads in flight on an SM. Less leaves the memory idle, and more was measured to be slower.
constexpr int64_t bytesInFlightPerSm = 32 << 10;
/// Column sums in one thread. More of them spread each row's shuffles over more elements, but leave fewer threads.
constexpr int sumBytesPerThread = 192;

void prefetch(Teams& teams, int blocks) {
    teams.prefetchRows(ceilDiv(bytesInFlightPerSm, int64_t{blocks} * teams.schedule.threads() * teams.loadedBytes()),
                       blocks);
}

std::string finishText(const Schedule& schedule) {
    if (schedule.finishKernel)
        return " A second kernel adds up the blocks' sums in a fixed order.";
    return schedule.rowBlocks > 1 ? " The last block of each tile of columns adds up the others' sums in a fixed order."
                                  : "";
}

} // namespace

void scheduleOuter(Teams& teams) {
    Schedule& schedule = teams.schedule;
    const Footprint& footprint = teams.footprint;
    const int64_t rows = teams.frame.rows;
    const int64_t vectors = teams.vectors();
    const bool isTiny = vectors <= 4 && teams.frame.columns <= 8;
    const int each = teams.pick(
        "vectors_per_thread",
        isTiny ? vectors : std::clamp<int64_t>(std::min<int64_t>(4 / teams.width(), vectors / warpThreads), 1, 4));
    schedule.vectorsPerThread = each;
    teams.budgetRegisters(footprint.accumulatorBytes);
    const int64_t room = teams.target.sharedPerBlock / 2 / (int64_t{each} * teams.width() * footprint.accumulatorBytes);
    const int threads = teams.pick("threads", std::clamp<int64_t>(std::bit_floor<uint64_t>(room), warpThreads,
                                                                  rows < 64 || schedule.registers > 128 ? 256 : 512));

    // A tile is one warp wide, unless the rows are too few to give the other warps any. Shifted rows are best read
    // whole, since a block's rows are not neighbours.
    const int64_t needed = ceilDiv(vectors, each);
    int64_t team = std::min(std::max<int64_t>(warpThreads, threads / powerAbove(rows / 8)), powerAbove(needed));
    if (teams.part.along.lanes.shifted() && needed > team && needed <= threads / 2)
        team = ceilDiv(needed, warpThreads) * warpThreads;
    schedule.threadsPerRow = teams.pick("threads_per_row", team);
    schedule.columnBlocks = ceilDiv(needed, schedule.threadsPerRow);
    teams.fillBlock(threads);
    const int resident = teams.residentBlocks();
    teams.loopOverRows(
        std::min(int64_t{resident} * teams.target.multiprocessors / schedule.columnBlocks, schedule.rowBlocks / 4));
    prefetch(teams,
             static_cast<int>(std::clamp<int64_t>(schedule.blocks() / teams.target.multiprocessors, 1, resident)));
    schedule.finishKernel =
        teams.part.along.lanes.shifted() || teams.pick("finish_kernel", schedule.rowBlocks > mostPartialsForLastBlock);

    teams.part.scheduler = "outer reduction";
    teams.part.why =
        fmt::format("It reduces down {} rows. Each thread keeps the sums of its own columns while {} the rows.{}", rows,
                    schedule.rowBlocks == 1 ? "one block walks" : fmt::format("{} blocks share", schedule.rowBlocks),
                    finishText(schedule));
}

void scheduleInnerOuter(Teams& teams) {
    Schedule& schedule = teams.schedule;
    const Target& target = teams.target;
    const Footprint& footprint = teams.footprint;
    const int spills = teams.options.spills;
    const int64_t columns = teams.vectors() * teams.width();
    const int blocks =
        teams.pick("column_blocks",
                   std::max(teams.clusterFor(columns * footprint.accumulatorBytes, accumulatorCapacity(target)),
                            teams.clusterFor(2 * columns * footprint.streamedBytes, target.sharedPerBlock * 7 / 8)));
    schedule.columnBlocks = blocks;
    schedule.cluster = blocks > 1;

    const int64_t share = ceilDiv(teams.vectors(), blocks);
    const int vectorSumBytes = teams.width() * std::max(footprint.accumulatorBytes, 8);
    const auto most = static_cast<int>(std::bit_floor<unsigned>(std::max(sumBytesPerThread / vectorSumBytes, 1)));
    const auto each = static_cast<int>(std::clamp<int64_t>(share / 8, std::min(most, 8 / teams.width()), most));
    teams.fitTeam(share, teams.pick("vectors_per_thread", each), spills > 1 ? 256 : 512);
    // The row itself waits in the ring, and about two floats of each element are in work at a time.
    teams.budgetRegisters(footprint.accumulatorBytes + 8);

    const int64_t sumBytes = int64_t{schedule.vectorsPerThread} * teams.width() * footprint.accumulatorBytes;
    // Registers are handed out to four warps at a time.
    const int64_t threads =
        std::min<int64_t>({768, std::max(target.registersPerSm / schedule.registers / 128, 1) * 128,
                           target.sharedPerBlock * 7 / 8 /
                               std::max<int64_t>(sumBytes, 2 * (teams.loadedBytes() + footprint.rowValueBytes))});
    teams.fillBlock(schedule.cluster ? 1 : teams.pick("threads", threads));
    schedule.registers = std::min(255, target.registersPerSm / schedule.threads());
    // Clusters do not straddle the groups in which SMs come, so a few SMs go without.
    teams.loopOverRows((blocks > 2 ? target.multiprocessors * 10 / 11 : target.multiprocessors) / blocks);
    prefetch(teams, 1);
    schedule.finishKernel = schedule.rowBlocks > 1;

    teams.part.scheduler = "inner-outer persistent";
    teams.part.why = fmt::format(
        "It reduces along rows and down columns of the same data. Resident {} ({}) take the {} rows in "
        "turn, each row read once, while each thread keeps the sums of its own columns.{}",
        schedule.cluster ? "clusters" : "blocks", schedule.rowBlocks, teams.frame.rows, finishText(schedule));
}

} // namespace fuselens
