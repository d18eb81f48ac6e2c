// Schedules the Programs that reduce along rows only, where neighbouring threads take neighbouring columns.
#include "engine/schedulers/thread_mapping.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace fuselens {
namespace {

/// A longer row, in bytes, goes to shared memory, where it leaves room for more blocks than it would in registers.
constexpr int64_t longestRegisterRow = 16 << 10;
/// Row groups of up to a warp share blocks of this size. Larger ones would wait at each other's barriers.
constexpr int smallGroupsBlockThreads = 128;
/// A streamed row is loaded at most this many vectors at a time, or twice as many where one thread takes it whole.
constexpr int maxStreamedVectors = 8;
/// A row that is streamed once, or held in registers, gets at most this many threads, so that two blocks fit on an SM.
constexpr int halfBlockThreads = maxBlockThreads / 2;
/// A short row in shared memory gets a thread for every so many vectors. More threads would spend longer on exchanges.
constexpr int shortRowVectorsPerThread = 8;
/// The bytes of a Half or a BFloat16.
constexpr int narrowBytes = 2;

std::string threadsText(int threads) {
    return threads == 1 ? "one thread" : fmt::format("{} threads", threads);
}

void fillWithSmallGroups(ThreadMapping& mapping) {
    constexpr int transposedRows = 32; // The runs of a transposed tile then fill two sectors or more.
    const RowSchedule& schedule = mapping.schedule;
    const int stagedRows = schedule.staging.kind == Staging::Kind::Flat ? maxLanes : transposedRows;
    if (schedule.staging)
        mapping.fillBlock(std::clamp(stagedRows * schedule.threadsPerRow, smallGroupsBlockThreads, halfBlockThreads));
    else
        mapping.fillBlock(schedule.threadsPerRow <= warpThreads ? smallGroupsBlockThreads : 1);
}

/// A thread that moves few bytes of a row takes several rows, and asks for them all at once.
void batchShortRows(ThreadMapping& mapping) {
    constexpr int minMovedBytes = 24;
    constexpr int minBlocksPerSm = 16; // With fewer, batching would leave SMs idle.
    constexpr int blocksSharingRing = 4;
    const RowSchedule& schedule = mapping.schedule;
    const int loaded = mapping.loadedBytes();
    // A thread with a whole row to itself has its stores in flight as well.
    const int stored = schedule.threadsPerRow == 1 ? mapping.space.columns * mapping.footprint.storedBytes : 0;
    const bool isShort = !schedule.staging && loaded + stored < minMovedBytes && schedule.threadsPerRow < warpThreads;
    int64_t wanted = isShort ? std::min<int64_t>(knobs::sharedRows.max, 2 * minMovedBytes / loaded) : 1;
    // In a flat run, weights are loaded an element at a time, so it pays to keep them for several rows.
    if (schedule.staging.kind == Staging::Kind::Flat && columnLoadBytes(mapping.result.program) > 0)
        wanted = 4;
    const bool hasEnoughRows = schedule.rowBlocks >= minBlocksPerSm * wanted * mapping.target.multiprocessors;
    if (const int rows = mapping.choose(knobs::turns, hasEnoughRows ? wanted : 1); rows > 1) {
        mapping.loopOverRows(ceilDiv(schedule.rowBlocks, rows));
        mapping.prefetchRows(rows - 1, blocksSharingRing);
    }
}

/// The number of blocks that share each streamed row. Few rows are split until the blocks fill the GPU twice over, so
/// that no SM ends long after the others.
int64_t blocksPerStreamedRow(const ThreadMapping& mapping, int64_t steps) {
    // Merging the blocks' results takes about two steps, so a block gets fewer than this only if SMs would be idle.
    constexpr int minStepsPerBlock = 4;
    const Target& target = mapping.target;
    if (mapping.schedule.rowsPerBlock > 1 || mapping.schedule.threadsPerRow < warpThreads)
        return 1;
    if (mapping.footprint.isPersistent()) {
        const int64_t bySharedMemory = std::clamp<int64_t>(target.sharedPerBlock / mapping.exchangeBytes(1), 1, steps);
        return std::min<int64_t>(target.largestCluster, std::bit_floor<uint64_t>(bySharedMemory));
    }
    if (steps < minStepsPerBlock)
        return 1;
    const int64_t rows = mapping.space.rows;
    const int64_t maxBlocks = std::clamp(target.multiprocessors / rows, ceilDiv(steps, minStepsPerBlock), steps);
    return std::clamp<int64_t>(int64_t{2} * mapping.residentBlocks() * target.multiprocessors / rows, 1, maxBlocks);
}

/// The most threads for a row that is streamed once, `each` vectors at a time. A block waits for memory in each step,
/// so with many long rows, an SM does better with four small blocks than with two large ones.
int streamedRowThreads(const ThreadMapping& mapping, int each) {
    constexpr int manyRowsPerSm = 8;
    constexpr int fewSteps = 2;
    const bool hasManyRows = mapping.space.rows >= int64_t{manyRowsPerSm} * mapping.target.multiprocessors;
    const bool isLong = mapping.vectors() > int64_t{fewSteps} * halfBlockThreads * each;
    return hasManyRows && isLong ? halfBlockThreads / 2 : halfBlockThreads;
}

/// A step has `each` of a thread's vectors, or one more if that leaves less of the last step empty.
int fullestStep(const ThreadMapping& mapping, int each) {
    const int count = mapping.schedule.vectorsPerThread;
    const bool isFree = !mapping.scheduling.overrideOf(knobs::vectorsPerThread);
    return isFree && roundUp(count, each + 1) < roundUp(count, each) ? each + 1 : each;
}

/// The size of the cluster that holds a row. Two blocks should fit on an SM, so that one loads while the other reduces.
int blocksPerHeldRow(const ThreadMapping& mapping, int64_t rowBytes, int64_t registerRowBytes) {
    constexpr int64_t maxReserveBytes = 8 << 10;
    constexpr int reserveFraction = 8;
    const Target& target = mapping.target;
    const int64_t reserve = std::min(maxReserveBytes, target.sharedPerSm / reserveFraction);
    int blocks = mapping.clusterFor(rowBytes, target.sharedPerSm / 2 - reserve);
    while (blocks < target.largestCluster && mapping.space.rows * blocks < target.multiprocessors &&
           rowBytes / blocks > registerRowBytes)
        blocks *= 2;
    // A little more than one wave of blocks would leave most SMs idle during the second, so the blocks are halved.
    const int64_t wave = target.multiprocessors * (target.sharedPerSm / (rowBytes / blocks + reserve / 2));
    if (blocks > 1 && blocks < target.largestCluster && mapping.space.rows * blocks > wave &&
        mapping.space.rows * blocks < 2 * wave)
        blocks *= 2;
    return blocks;
}

/// Whether the row waits in the tile of a flat run, and has no weights that would take registers.
bool isLightFlatRow(const ThreadMapping& mapping) {
    return mapping.schedule.staging.kind == Staging::Kind::Flat && columnLoadBytes(mapping.result.program) == 0;
}

/// The most vectors that a thread should take of a row in registers.
int heldRowVectors(const ThreadMapping& mapping, int elementBytes) {
    // Two threads for a 16-bit row of 37 or 49 were measured to be 8% faster than four, which shuffle twice as often.
    constexpr int maxHalfRow = 26;
    const int usual = mapping.vectorsFor(elementBytes);
    const auto half = static_cast<int>(std::min<int64_t>(ceilDiv(mapping.vectors(), 2), maxHalfRow + 1));
    const bool takesHalf = isLightFlatRow(mapping) && mapping.footprint.streamedBytes <= narrowBytes &&
                           elementBytes <= 2 * narrowBytes && half <= maxHalfRow;
    return takesHalf ? std::max(usual, half) : usual;
}

/// A block with a tile loads, reduces and stores in turn, so only other blocks on its SM keep the memory busy. A light
/// flat row can do with the registers that fill the SM. For a transposed tile of up to 512 threads, a second block is
/// worth up to a third fewer registers.
int heldRowRegisters(const ThreadMapping& mapping, int loadedBytes) {
    constexpr int maxLightElements = 8;
    if (isLightFlatRow(mapping) && mapping.elementsPerThread() <= maxLightElements)
        return mapping.budgetAfterSpills(mapping.target.registersPerSm / mapping.target.threadsPerSm);
    const int wanted = mapping.registersFor(loadedBytes + mapping.footprint.heldBytes / 2);
    const int forTwoBlocks = mapping.budgetAfterSpills(mapping.target.registersPerSm / (2 * halfBlockThreads));
    const bool isTiled = mapping.schedule.staging.kind == Staging::Kind::Transposed;
    return isTiled && 2 * wanted <= 3 * forTwoBlocks ? std::min(wanted, forTwoBlocks) : wanted;
}

/// Whether it is a layer norm of many 16-bit rows that one warp can take from shared memory. Its arithmetic needs so
/// many registers that an SM then holds up to twice the rows, at the price of storing and loading each once more.
bool isShortNarrowNorm(const ThreadMapping& mapping) {
    constexpr int minVectorsPerThread = 3;
    // With so many waves of blocks it was measured to gain up to 6%, and with a single wave to lose as much.
    constexpr double minWaves = 1.5;
    const Program& program = mapping.result.program;
    const auto isVariance = [&](ValueId id) {
        return mapping.scheduling.context.graph[program[id].node].is(Reduction::SquaredDeviations);
    };
    const bool isPlain = mapping.footprint.heldBytes == narrowBytes && mapping.footprint.streamedBytes == narrowBytes &&
                         mapping.footprint.held == mapping.footprint.streamed && mapping.width() == maxLanes &&
                         !mapping.schedule.staging && !mapping.isShifted() && !mapping.space.sizes.columns.isOpen();
    return isPlain && std::ranges::any_of(program.rowReductions, isVariance) && columnLoadBytes(program) > 0 &&
           mapping.vectors() >= int64_t{minVectorsPerThread} * warpThreads &&
           mapping.vectors() <= int64_t{shortRowVectorsPerThread} * warpThreads &&
           static_cast<double>(mapping.space.rows) >=
               minWaves * mapping.target.blocksPerSm * mapping.target.multiprocessors;
}

void holdInSharedMemory(ThreadMapping& mapping, int64_t vectors, int64_t bytes) {
    constexpr int64_t blockOverheadBytes = 2 << 10;
    constexpr int threadsPerSm = 768; // These keep the memory busy, and leave each thread enough registers.
    constexpr int usualMinThreads = 128;
    constexpr int manyVectorsPerThread = 15; // With so many, twice the threads were measured to be 5% faster.
    constexpr int registers = 64;
    const int64_t blocksPerSm =
        ceilDiv(mapping.space.rows * mapping.schedule.columnBlocks, mapping.target.multiprocessors);
    const int64_t resident =
        std::clamp<int64_t>(mapping.target.sharedPerSm / (bytes + blockOverheadBytes), 1, blocksPerSm);
    const int64_t minThreads =
        std::min<int64_t>(usualMinThreads, roundUp(ceilDiv(vectors, shortRowVectorsPerThread), warpThreads));
    int64_t threads = std::max<int64_t>(nextPowerOfTwo(threadsPerSm / resident), minThreads);
    if (!mapping.schedule.cluster && threads < halfBlockThreads && vectors >= threads * manyVectorsPerThread)
        threads *= 2;
    // Slots that no vector fills would take shared memory, and could cost the SM a block.
    const int64_t each = ceilDiv(vectors, std::min<int64_t>(threads, mapping.limits.sharedRowThreads));
    mapping.fitRowGroup(vectors, 1, static_cast<int>(roundUp(ceilDiv(vectors, each), warpThreads)));
    mapping.schedule.storage = RowSchedule::Storage::SharedMemory;
    mapping.schedule.registers = mapping.choose(knobs::registers, mapping.budgetAfterSpills(registers));
}

} // namespace

/// The row passes through registers in steps, once for each pass.
///
/// For example, 4 rows of 1,048,576 floats have 262,144 vectors each. A block of 512 threads takes 4 vectors a thread
/// in each step, so a row needs 128 steps. To fill the GPU, 32 blocks share each row, with 4 steps each.
bool scheduleStreamedRows(const Scheduling& scheduling) {
    if (!scheduling.result.program.reduces())
        return false;
    ThreadMapping mapping(scheduling, false);
    RowSchedule& schedule = mapping.schedule;
    const int elementBytes = mapping.footprint.streamedBytes;
    const bool rereads = mapping.footprint.isPersistent();
    const int each = mapping.choose(knobs::vectorsPerThread, std::min(mapping.vectorsFor(elementBytes),
                                                                      (schedule.staging ? 2 : 1) * maxStreamedVectors));
    mapping.fitRowGroup(mapping.vectors(), each, rereads ? maxBlockThreads : streamedRowThreads(mapping, each));
    // A staged row is in its tile as a whole, and so takes a single step.
    const bool isAlone = schedule.threadsPerRow == 1;
    if (!schedule.staging && schedule.vectorsPerThread > (isAlone ? 2 * maxStreamedVectors : each + 1))
        schedule.vectorsPerThread = isAlone ? 2 * maxStreamedVectors : fullestStep(mapping, each);
    schedule.registers = mapping.choose(knobs::registers, mapping.registersFor(elementBytes));
    fillWithSmallGroups(mapping);

    const int64_t steps = ceilDiv(mapping.vectors(), int64_t{schedule.threadsPerRow} * schedule.vectorsPerThread);
    const int64_t blocks = mapping.choose(knobs::columnBlocks, blocksPerStreamedRow(mapping, steps));
    schedule.steps = ceilDiv(steps, blocks);
    schedule.columnBlocks = rereads ? blocks : ceilDiv(steps, schedule.steps);
    schedule.cluster = rereads && blocks > 1;
    mapping.fitTiles();
    mapping.alignRows();
    if (steps == 1)
        batchShortRows(mapping);

    const int64_t columns = mapping.space.columns;
    if (rereads) {
        mapping.explain("inner persistent", fmt::format("Elements need their row's results, but a row of {} does not "
                                                        "fit on chip, so it is read once for each stage.",
                                                        columns));
        return true;
    }
    std::string why = fmt::format("No element needs its row's result, so each row of {} streams through {}.", columns,
                                  threadsText(schedule.threadsPerRow));
    if (schedule.columnBlocks > 1)
        why += fmt::format(" Rows are too few to fill the GPU, so each is split over {} blocks, and the last to "
                           "finish adds up their results in a fixed order.",
                           schedule.columnBlocks);
    mapping.explain(mapping.space.rows == 1 ? "full reduction" : "inner reduction", why);
    return true;
}

/// The row is read once, and stays in registers, in a block's shared memory, or in that of a cluster.
///
/// For example, a row of 4,096 bfloat16 is 8 KB, and stays in the registers of 128 threads, 4 vectors each. A row of
/// 131,072 is 256 KB, so a cluster of 4 blocks holds it in shared memory, 64 KB each.
bool scheduleInnerPersistent(const Scheduling& scheduling) {
    if (!canHoldRow(scheduling))
        return false;
    ThreadMapping mapping(scheduling, true);
    RowSchedule& schedule = mapping.schedule;
    const Footprint& footprint = mapping.footprint;
    const int64_t rowBytes = mapping.vectors() * mapping.width() * std::max(footprint.heldBytes, 1);
    const int64_t registerRowBytes =
        std::min(longestRegisterRow, mapping.target.sharedPerSm / 4) / mapping.limits.registerRowDivisor;
    const int blocks = mapping.choose(knobs::columnBlocks, blocksPerHeldRow(mapping, rowBytes, registerRowBytes));
    schedule.columnBlocks = blocks;
    schedule.cluster = blocks > 1;

    const int64_t blockVectors = ceilDiv(mapping.vectors(), blocks);
    const int loadedBytes = std::max(footprint.heldBytes, footprint.streamedBytes);
    const int each =
        mapping.choose(knobs::vectorsPerThread, heldRowVectors(mapping, std::max(loadedBytes, footprint.storedBytes)));
    const bool isLong = rowBytes / blocks > registerRowBytes || blockVectors > int64_t{halfBlockThreads} * each;
    if (mapping.choose(knobs::sharedRows, isLong || isShortNarrowNorm(mapping) ? 1 : 0) == 1) {
        holdInSharedMemory(mapping, blockVectors, rowBytes / blocks);
    } else {
        mapping.fitRowGroup(blockVectors, each, maxBlockThreads);
        schedule.registers = mapping.choose(knobs::registers, heldRowRegisters(mapping, loadedBytes));
    }
    const bool hasBlockToItself = schedule.cluster || schedule.holdsRowInShared();
    if (hasBlockToItself)
        mapping.fillBlock(1);
    else
        fillWithSmallGroups(mapping);
    mapping.fitTiles();
    mapping.alignRows();
    if (!hasBlockToItself)
        batchShortRows(mapping);

    // A row that only just fits may not, once each thread's share is rounded up and the warps have their slots.
    const int64_t sharedElements =
        schedule.holdsRowInShared() ? int64_t{schedule.threads()} * schedule.vectorsPerThread * mapping.width() : 0;
    if (sharedElements * footprint.heldBytes + mapping.exchangeBytes(blocks) > mapping.target.sharedPerBlock)
        return false;

    const std::string owner = schedule.cluster              ? fmt::format("a cluster of {} blocks", blocks)
                              : schedule.holdsRowInShared() ? "one block"
                                                            : threadsText(schedule.threadsPerRow);
    const std::string plan = footprint.heldBytes == 0
                                 ? fmt::format("{} will reduce each row and then write it", owner)
                                 : fmt::format("each row ({} bytes) is read once and stays in the {} of {}",
                                               mapping.space.columns * footprint.heldBytes,
                                               schedule.holdsRowInShared() ? "shared memory" : "registers", owner);
    mapping.explain("inner persistent", fmt::format("Elements need their row's results, so {}.", plan));
    return true;
}

} // namespace fuselens
