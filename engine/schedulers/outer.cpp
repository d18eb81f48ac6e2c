// Schedules the Programs that reduce down columns. Resident blocks loop over the rows, and each thread keeps the sums
// of its own columns in registers.
#include "engine/schedulers/open_sizes.h"
#include "engine/schedulers/reframe.h"
#include "engine/schedulers/rough_estimate.h"
#include "engine/schedulers/thread_mapping.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace fuselens {
namespace {

/// The last block of a tile adds up this many bytes of a column's partial sums sooner than a second kernel could start.
constexpr int64_t maxPartialBytesForLastBlock = 192;
/// An SM should have this many bytes of loads in flight. Fewer leave the memory idle, and more were measured to be
/// slower.
constexpr int64_t bytesInFlightPerSm = 32 << 10;
/// One row is in use while the next one loads.
constexpr int minRingSlots = 2;

const Knob rowBlocksKnob{"row_blocks", 1, 65536};
const Knob finishKernelKnob{"finish_kernel", 0, 1};

/// Whether some accesses are column-major, and rely on L1 to serve a block's other rows from the same sectors.
bool gathersSectors(const ThreadMapping& mapping) {
    return !mapping.schedule.staging && columnMajorAccesses(mapping.scheduling.context, mapping.result.program);
}

void prefetchForColumnSums(ThreadMapping& mapping, int blocksPerSm) {
    constexpr int readOnlySlots = 4; // Where no element is stored, this was measured to be as fast as any other depth.
    const int64_t bytesPerIteration = int64_t{blocksPerSm} * mapping.schedule.threads() * mapping.loadedBytes();
    int64_t rowsAhead = ceilDiv(bytesInFlightPerSm, bytesPerIteration);
    // A load into a register waits for the ring's earlier loads, so it goes best with a short ring or none.
    if (mapping.schedule.staging || gathersSectors(mapping))
        rowsAhead = mapping.schedule.staging ? 1 : 0;
    else if (mapping.footprint.storedBytes == 0 && mapping.result.program.rowReductions.empty())
        rowsAhead = rowsAhead <= readOnlySlots ? readOnlySlots - 1 : rowsAhead;
    mapping.prefetchRows(rowsAhead, blocksPerSm);
}

std::string finishText(const RowSchedule& schedule) {
    if (schedule.finishKernel)
        return " A second kernel adds up the blocks' sums in a fixed order.";
    return schedule.rowBlocks > 1 ? " The last block of each tile of columns adds up the others' sums in a fixed order."
                                  : "";
}

/// Whether a plain reduction along rows mixes layouts, in rows that are too long for a tile. Seen as a reduction down
/// columns, it can have tiles of any size.
bool hasLongMixedRows(const Scheduling& scheduling) {
    const Context& context = scheduling.context;
    const Program& program = scheduling.result.program;
    return program.stages == 1 && program.columnReductions.empty() && !scheduling.result.footprint.isPersistent() &&
           program.space.rows > 1 && !program.space.sizes.elements().isOpen() && !gathers(program) &&
           columnMajorAccesses(context, program) && !findStaging(context, program);
}

/// A thread takes at least four columns if there are enough for a warp, and takes a tiny row whole.
int64_t vectorsPerColumnThread(const ThreadMapping& mapping) {
    constexpr int minColumns = 4;
    if (mapping.vectors() <= minColumns && mapping.space.columns <= maxLanes)
        return mapping.vectors();
    return std::max<int64_t>(std::min<int64_t>(minColumns / mapping.width(), mapping.vectors() / warpThreads), 1);
}

/// The sums of a block's threads meet in shared memory, of which they may take half.
int64_t outerBlockThreads(const ThreadMapping& mapping) {
    constexpr int usualThreads = 512;
    constexpr int fewRows = 64;        // Fewer rows than this give a smaller block enough to do.
    constexpr int manyRegisters = 128; // With more registers than this, the usual block would not fit on an SM.
    const RowSchedule& schedule = mapping.schedule;
    const int64_t sumBytes = int64_t{schedule.vectorsPerThread} * mapping.width() * mapping.footprint.accumulatorBytes;
    const int64_t bySharedMemory = std::bit_floor<uint64_t>(mapping.target.sharedPerBlock / 2 / sumBytes);
    // Where the tiles alone fill the GPU, smaller blocks leave a shorter tail.
    const bool hasManyTiles = mapping.vectors() / warpThreads >= 2 * mapping.target.multiprocessors;
    const bool isSmaller = mapping.space.rows < fewRows || schedule.registers > manyRegisters || hasManyTiles;
    return std::clamp<int64_t>(bySharedMemory, warpThreads, isSmaller ? usualThreads / 2 : usualThreads);
}

/// Whether the sums are so small that only latency counts. One block then walks all the rows of a narrow tile, which is
/// quicker than merging the sums of several.
bool isLatencyBound(const ThreadMapping& mapping) {
    constexpr int64_t maxRows = 512;
    constexpr int64_t maxBytesPerSm = 32 << 10;
    return mapping.space.rows <= maxRows && !mapping.isShifted() &&
           mapping.footprint.bytes <= maxBytesPerSm * mapping.target.multiprocessors;
}

/// The threads across a tile, where `wholeRow` of them would cover all columns.
int64_t outerRowThreads(const ThreadMapping& mapping, int threads, int64_t wholeRow) {
    constexpr int minRowsPerGroup = 8;
    // With mixed layouts, a narrow tile gives a warp several rows, whose column-major elements share their sectors.
    constexpr int64_t mixedRowThreads = 8;
    if (mapping.schedule.staging || gathersSectors(mapping))
        return wholeRow % 2 == 0 ? std::gcd(wholeRow, mixedRowThreads)
                                 : std::min(nextPowerOfTwo(wholeRow), mixedRowThreads);
    if (isLatencyBound(mapping) && mapping.space.rows * mixedRowThreads >= threads)
        return std::min(nextPowerOfTwo(wholeRow), mixedRowThreads);
    // A tile is one warp wide, unless the rows are too few to give the other warps any.
    int64_t rowThreads = std::max<int64_t>(warpThreads, threads / nextPowerOfTwo(mapping.space.rows / minRowsPerGroup));
    rowThreads = std::min(rowThreads, nextPowerOfTwo(wholeRow));
    // Shifted rows are best read whole, since a block's rows are then not neighbours.
    if (mapping.isShifted() && wholeRow > rowThreads && wholeRow <= threads / 2)
        return roundUp(wholeRow, warpThreads);
    return rowThreads;
}

/// The threads of the one block that an SM holds, as far as its registers and shared memory go.
int64_t innerOuterBlockThreads(const ThreadMapping& mapping) {
    constexpr int64_t maxThreads = 768;
    constexpr int64_t allocationThreads = 4 * warpThreads; // Registers are allocated to four warps at a time.
    // The row waits in the ring, and about two floats of each element are live at a time.
    constexpr int workingBytes = 8;
    const Footprint& footprint = mapping.footprint;
    const int registers = mapping.registersFor(footprint.accumulatorBytes + workingBytes);
    const int64_t byRegisters =
        std::max(roundDown(mapping.target.registersPerSm / registers, allocationThreads), allocationThreads);
    const int sumBytes = mapping.schedule.vectorsPerThread * mapping.width() * footprint.accumulatorBytes;
    const int ringBytes = minRingSlots * (mapping.loadedBytes() + footprint.rowValueBytes) +
                          mapping.elementsPerThread() * mapping.schedule.staging.bytes;
    return std::min({maxThreads, byRegisters, ringCapacity(mapping.target) / std::max(sumBytes, ringBytes)});
}

/// Rows that are too few to fill every SM's block of `smThreads` are spread over the SMs in smaller blocks. They stay
/// together if one block takes them all, since it needs no second kernel.
int64_t threadsForFewRows(const ThreadMapping& mapping, int64_t smThreads) {
    const IterationSpace& space = mapping.space;
    const int rowThreads = mapping.schedule.threadsPerRow;
    // A tile needs many rows, and within a group a single block merges the sums of all the others.
    const bool needsFullBlocks = mapping.schedule.staging || space.groups > 1 || space.sizes.rows.isOpen();
    if (needsFullBlocks || space.rows * rowThreads <= smThreads)
        return smThreads;
    return std::min(smThreads, roundUp(ceilDiv(space.rows, mapping.target.multiprocessors) * rowThreads, warpThreads));
}

} // namespace

/// With no row reduction, the columns are cut into tiles.
///
/// For example, 16,384 rows of 768 bfloat16 make 3 tiles of 256 columns, each one warp wide. A block of 16 warps takes
/// 16 rows at a time. An H100 holds 264 such blocks, so 88 share each tile, and each loops 12 times.
bool scheduleOuterReduction(const Scheduling& scheduling) {
    constexpr int fewRowsToSplit = 256;
    constexpr int minIterations = 4; // With fewer, the partial sums would be too large a share of the traffic.
    ScheduledProgram& result = scheduling.result;
    if (hasLongMixedRows(scheduling)) {
        result.program = withRowsAsColumns(scheduling.context.algebra, std::move(result.program));
        result.footprint = footprintOf(scheduling.context, result.program);
    }
    if (result.program.columnReductions.empty() || result.program.stages > 0)
        return false;
    ThreadMapping mapping(scheduling, false);
    RowSchedule& schedule = mapping.schedule;
    const int64_t rows = mapping.space.rows;
    const int multiprocessors = mapping.target.multiprocessors;
    schedule.vectorsPerThread = mapping.choose(knobs::vectorsPerThread, vectorsPerColumnThread(mapping));
    schedule.registers = mapping.choose(knobs::registers, mapping.registersFor(mapping.footprint.accumulatorBytes));
    const int threads = mapping.choose(knobs::threads, outerBlockThreads(mapping));

    const int64_t wholeRow = ceilDiv(mapping.vectors(), schedule.vectorsPerThread);
    schedule.threadsPerRow = mapping.choose(knobs::threadsPerRow, outerRowThreads(mapping, threads, wholeRow));
    schedule.columnBlocks = ceilDiv(wholeRow, schedule.threadsPerRow);
    mapping.fillBlock(threads);
    mapping.fitTiles();

    const int resident = mapping.residentBlocks();
    // Where the tiles alone keep half of the SMs busy, it does not pay to split few rows in two.
    int64_t oneWave = resident * multiprocessors / schedule.columnBlocks;
    if ((oneWave == 2 && 2 * schedule.columnBlocks >= multiprocessors && rows <= fewRowsToSplit) ||
        isLatencyBound(mapping) || (mapping.space.sizes.columns.isOpen() && rows <= fewSummedRows))
        oneWave = 1;
    mapping.loopOverRows(mapping.choose(rowBlocksKnob, std::min(oneWave, schedule.rowBlocks / minIterations)));
    prefetchForColumnSums(mapping,
                          static_cast<int>(std::clamp<int64_t>(schedule.blocks() / multiprocessors, 1, resident)));
    const int64_t partialBytes = schedule.rowBlocks > 1 ? schedule.rowBlocks * mapping.footprint.accumulatorBytes : 0;
    schedule.finishKernel =
        mapping.isShifted() || mapping.choose(finishKernelKnob, partialBytes > maxPartialBytesForLastBlock);

    const std::string blocks =
        schedule.rowBlocks == 1 ? "one block walks" : fmt::format("{} blocks share", schedule.rowBlocks);
    mapping.explain(
        "outer reduction",
        fmt::format("It reduces down {} rows. Each thread keeps the sums of its own columns while {} the rows.{}", rows,
                    blocks, finishText(schedule)));
    return true;
}

/// With row reductions too, each block or cluster has whole rows, and each SM holds one block.
///
/// For example, a layer norm's gradient over 16,384 rows of 768 gives a warp to each row, with 3 vectors and 48 column
/// sums a thread. The registers allow 12 warps, so on an H100 132 blocks take 12 rows at a time, and loop 11 times.
bool scheduleInnerOuter(const Scheduling& scheduling) {
    // More column sums in a thread spread each row's shuffles over more elements, but leave room for fewer threads.
    constexpr int sumBytesPerThread = 192;
    constexpr int minSumBytesPerColumn = 8; // Even a single sum comes with an element that must be held.
    constexpr int minRowThreads = 8;
    // Clusters do not straddle the groups in which SMs come, so with larger ones about one SM in this many stays idle.
    constexpr int smsPerIdleSm = 11;
    if (scheduling.result.program.columnReductions.empty())
        return false;
    ThreadMapping mapping(scheduling, true);
    RowSchedule& schedule = mapping.schedule;
    const Target& target = mapping.target;
    const Footprint& footprint = mapping.footprint;
    const int64_t columns = mapping.vectors() * mapping.width();
    const int forSums = mapping.clusterFor(columns * footprint.accumulatorBytes, accumulatorCapacity(target));
    const int forRing = mapping.clusterFor(minRingSlots * columns * footprint.streamedBytes, ringCapacity(target));
    const int blocks = mapping.choose(knobs::columnBlocks, std::max(forSums, forRing));
    schedule.columnBlocks = blocks;
    schedule.cluster = blocks > 1;

    const int64_t blockVectors = ceilDiv(mapping.vectors(), blocks);
    const int vectorSumBytes = mapping.width() * std::max(footprint.accumulatorBytes, minSumBytesPerColumn);
    const int maxEach = static_cast<int>(std::bit_floor<unsigned>(std::max(sumBytesPerThread / vectorSumBytes, 1)));
    const int64_t byRowThreads = schedule.staging.kind == Staging::Kind::Flat ? maxEach : blockVectors / minRowThreads;
    const int64_t each = std::clamp<int64_t>(byRowThreads, std::min(maxEach, maxLanes / mapping.width()), maxEach);
    mapping.fitRowGroup(blockVectors, mapping.choose(knobs::vectorsPerThread, each), mapping.limits.innerOuterThreads);
    // Where groups outnumber the SMs, two half-sized blocks share an SM, so that one works while the other starts or
    // ends.
    const int64_t groups = mapping.space.groups;
    const int64_t smThreads = innerOuterBlockThreads(mapping);
    const bool halves = groups > target.multiprocessors && !schedule.cluster && 2 * schedule.threadsPerRow <= smThreads;
    const int64_t threads = halves ? smThreads / 2 : threadsForFewRows(mapping, smThreads);
    mapping.fillBlock(schedule.cluster ? 1 : mapping.choose(knobs::threads, threads));
    const int blocksPerSm = halves && 2 * schedule.threads() <= smThreads ? 2 : 1;
    mapping.fitTiles();
    schedule.registers = std::min(maxRegistersPerThread, target.registersPerSm / blocksPerSm / schedule.threads());

    const int idleSms = blocks > 2 ? static_cast<int>(ceilDiv(target.multiprocessors, smsPerIdleSm)) : 0;
    mapping.loopOverRows(mapping.choose(rowBlocksKnob, (target.multiprocessors - idleSms) / blocks / groups));
    prefetchForColumnSums(mapping, blocksPerSm);
    schedule.finishKernel = schedule.rowBlocks > 1 && groups == 1;

    mapping.explain(
        "inner-outer persistent",
        fmt::format("It reduces along rows and down columns of the same data. Resident {} ({}) take the {} rows in "
                    "turn, each row read once, while each thread keeps the sums of its own columns.{}",
                    schedule.cluster ? "clusters" : "blocks", schedule.rowBlocks, mapping.space.rows,
                    finishText(schedule)));
    if (groups > 1)
        scheduling.result.why += fmt::format(" Each of {} groups of such rows has blocks and sums of its own.", groups);
    return true;
}

} // namespace fuselens
