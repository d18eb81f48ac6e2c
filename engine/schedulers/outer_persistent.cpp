// Schedules the reductions whose neighbouring rows are neighbours in memory, as those over a middle axis are.
// Neighbouring threads take neighbouring rows, and a row's columns are shared out over warps and a cluster's blocks.
#include "engine/schedulers/thread_mapping.h"
#include "engine/schedulers/warp_traffic.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace fuselens {
namespace {

/// A row that is not held is loaded this many vectors at a time.
constexpr int maxVectorsPerStep = 8;
/// The states that warps exchange may take this share of the shared memory. The rows themselves may need half.
constexpr double stateShareOfShared = 0.375;
/// Short rows are gathered into blocks of about this size.
constexpr int shortRowsBlockThreads = 128;
/// A softmax's maximum and sum have running states of this size together. Those of a variance are larger.
constexpr int smallStateBytes = 12;
/// Whole vectors of rows that fill the registers of this many threads go to the shared memory of half as many, which
/// merge fewer states.
constexpr int minThreadsToHalve = 8;

const Knob threadsPerRowKnob{"threads_per_row", 1, maxBlockThreads};
const Knob rowGroupsKnob{"rows_per_block", 1, maxBlockThreads, Knob::Values::PartOrWholeWarps};
const Knob clusterBlocksKnob{"column_blocks", 1, 8, Knob::Values::PowersOfTwo};
const Knob sharedRowsKnob{"shared_rows", 0, 1};

/// Vectors whose lanes are neighbouring rows, if the tensors allow any.
std::optional<Vectorised> vectorsOfRows(const Scheduling& scheduling) {
    const Context& context = scheduling.context;
    const Program& program = scheduling.result.program;
    if (!scheduling.result.footprint.isWhollyColumnMajor)
        return std::nullopt;
    const std::optional<int> forced = scheduling.overrideOf(knobs::vectorWidth);
    const auto widest = static_cast<int>(
        std::gcd<int64_t>(knownFactor(program.space.sizes.rows), forced.value_or(scheduling.limits.columnMajorLanes)));
    const auto weight = [&](Index offset, Dependence dependence) {
        return dependence == (onRow | onColumn) && runsAlongRows(context.algebra, program.space, offset) ? 1.0 : 0.0;
    };
    Vectorised vectors =
        forced ? vectorise(context, program, {widest, true}) : chooseLanes(context, program, {widest, true}, weight);
    const bool loadsVectors = std::ranges::all_of(scheduling.result.footprint.streamed, [&](ValueId id) {
        return vectors.loads[id].form == Access::Form::Vector && vectors.loads[id].width > 1;
    });
    return vectors.lanes.width > 1 && loadsVectors ? std::optional(std::move(vectors)) : std::nullopt;
}

/// The shared memory that a block should give to its rows, so that three blocks fit on an SM. Two then move data while
/// the third reduces.
int64_t usualTileBytes(const Target& target) {
    constexpr double share = 0.29;
    return static_cast<int64_t>(static_cast<double>(target.sharedPerSm) * share);
}

/// The bytes that a row group holds between passes.
int64_t rowGroupBytes(const ThreadMapping& mapping) {
    return mapping.vectors() * mapping.width() * mapping.footprint.heldBytes;
}

/// The bytes of the narrowest vector of rows that is loaded.
int vectorBytesOf(const ThreadMapping& mapping) {
    int elementBytes = widestAccessBytes;
    for (const ValueId id : mapping.footprint.streamed)
        elementBytes = std::min(elementBytes, bytesOf(mapping.result.program[id].type));
    return std::min(mapping.width() * std::max(elementBytes, 2), widestAccessBytes);
}

/// The fewest row groups that cover a cache line of each column, or half of one where the rows would not fit otherwise.
int fewestRowGroups(const ThreadMapping& mapping) {
    if (!mapping.result.along.lanes.alongRows)
        return warpThreads;
    const int vectorBytes = vectorBytesOf(mapping);
    const int groups = lineBytes / vectorBytes;
    // Large states take long to merge, and those of many rows would cost the SM a block. But narrow vectors come from
    // unaligned runs, and half a line of those wastes too much of its sectors.
    const bool avoidsCluster = mapping.stateBytes() > smallStateBytes && vectorBytes == widestAccessBytes;
    const int blocks = avoidsCluster ? 1 : mapping.target.largestCluster;
    const bool fits = groups * rowGroupBytes(mapping) <= usualTileBytes(mapping.target) * blocks;
    return fits ? groups : groups / 2;
}

/// Chooses the cluster that holds the rows of so many row groups.
void shareOverCluster(ThreadMapping& mapping, int groups) {
    const Target& target = mapping.target;
    const int64_t bytes = groups * rowGroupBytes(mapping);
    const int64_t clusters = ceilDiv(mapping.space.rows, groups * mapping.result.along.lanes.rows());
    int blocks = mapping.clusterFor(bytes, usualTileBytes(target));
    while (blocks < target.largestCluster && clusters * blocks < target.multiprocessors &&
           bytes / blocks > usualTileBytes(target) / 4)
        blocks *= 2;
    mapping.schedule.columnBlocks = mapping.choose(clusterBlocksKnob, blocks);
    mapping.schedule.cluster = mapping.schedule.columnBlocks > 1;
}

/// The shared memory of the rows that a block holds there, and of the states that its warps exchange.
int64_t sharedBytesOf(const ThreadMapping& mapping) {
    const RowSchedule& schedule = mapping.schedule;
    const int64_t layers = schedule.threads() / std::max(schedule.rowsPerBlock, warpThreads);
    const int64_t slots = (layers + (schedule.cluster ? schedule.columnBlocks : 0)) * schedule.rowsPerBlock *
                          mapping.result.along.lanes.rows();
    const int64_t elements = schedule.holdsRowInShared() ? schedule.threads() * mapping.elementsPerThread() : 0;
    return elements * mapping.footprint.heldBytes + slots * mapping.stateBytes();
}

/// The register budget for rows that are held. Left to itself, the CUDA compiler loads the weights of all a thread's
/// columns at once, and few blocks fit on an SM. A lower budget fits more blocks, and a higher one spills less.
int heldColumnRegisters(const ThreadMapping& mapping) {
    constexpr int forThreeBlocks = 80;
    // Even where there is an SM for each block, some SMs must take two, since clusters do not divide them evenly.
    constexpr int forTwoBlocks = 128;
    const bool hasSmForEachBlock =
        mapping.schedule.cluster && mapping.schedule.blocks() <= mapping.target.multiprocessors;
    return std::max(mapping.budgetAfterSpills(forThreeBlocks), hasSmForEachBlock ? forTwoBlocks : 0);
}

/// Returns false if the rows were to be held, and do not fit after all.
bool mapThreads(const Scheduling& scheduling, const std::optional<Vectorised>& vectors, bool holds) {
    constexpr int tileThreads = 256;
    ThreadMapping mapping(scheduling, holds);
    RowSchedule& schedule = mapping.schedule;
    const Footprint& footprint = mapping.footprint;
    schedule.rowsAcrossLanes = true;
    schedule.staging = {};
    if (vectors)
        mapping.result.along = *vectors;
    const int laneRows = mapping.result.along.lanes.rows();
    int groups = scheduling.overrideOf(rowGroupsKnob).value_or(fewestRowGroups(mapping));
    if (holds)
        shareOverCluster(mapping, groups);

    const int each = holds ? 2 * mapping.vectorsFor(footprint.heldBytes)
                           : std::min(mapping.vectorsFor(footprint.streamedBytes), maxVectorsPerStep);
    const auto stateRoom =
        static_cast<int64_t>(static_cast<double>(mapping.target.sharedPerBlock) * stateShareOfShared);
    const int64_t maxThreads =
        std::clamp<int64_t>(roundDown(stateRoom / (laneRows * mapping.stateBytes()), warpThreads), warpThreads,
                            vectors ? tileThreads : maxBlockThreads);
    const int64_t blockVectors = ceilDiv(mapping.vectors(), schedule.columnBlocks);
    const bool halves = holds && vectors && vectorBytesOf(mapping) == widestAccessBytes &&
                        blockVectors >= int64_t{minThreadsToHalve} * each;
    const int64_t rowThreads =
        mapping.choose(threadsPerRowKnob,
                       std::clamp<int64_t>(maxThreads / groups, 1, ceilDiv(blockVectors, halves ? 2 * each : each)));
    while (2 * groups * rowThreads <= std::min<int64_t>(shortRowsBlockThreads, maxThreads) && !schedule.cluster &&
           blockVectors <= rowThreads * each && groups * laneRows < mapping.space.rows)
        groups *= 2;
    schedule.rowsPerBlock = mapping.choose(rowGroupsKnob, groups);
    schedule.rowBlocks = ceilDiv(mapping.space.rows, schedule.rowsPerBlock * laneRows);
    schedule.threadsPerRow = static_cast<int>(roundUp(rowThreads, ceilDiv(warpThreads, schedule.rowsPerBlock)));

    const int64_t count = ceilDiv(blockVectors, schedule.threadsPerRow);
    schedule.vectorsPerThread = static_cast<int>(holds ? count : std::min<int64_t>(count, each));
    schedule.steps = ceilDiv(count, schedule.vectorsPerThread);
    if (holds && mapping.choose(sharedRowsKnob, count > each) == 1)
        schedule.storage = RowSchedule::Storage::SharedMemory;
    schedule.registers =
        mapping.choose(knobs::registers, holds ? heldColumnRegisters(mapping) : mapping.limits.registerCap);

    std::string why = fmt::format("{} of its tensors are column-major across its rows of {}. Neighbouring {} take "
                                  "neighbouring rows, so those accesses stay coalesced",
                                  footprint.isWhollyColumnMajor ? "All" : "Some", mapping.space.columns,
                                  vectors ? "lanes and threads" : "threads");
    why += schedule.cluster ? fmt::format(", and each row stays in a cluster of {} blocks.", schedule.columnBlocks)
           : holds          ? ", and each row stays on chip."
           : footprint.isPersistent() ? ", and each row is read once for each stage."
                                      : ".";
    mapping.explain("outer persistent", why);
    return !holds || sharedBytesOf(mapping) <= mapping.target.sharedPerBlock;
}

} // namespace

/// For example, a softmax over the middle axis of [32, 1024, 1024] in bfloat16 has 32,768 rows of 1,024. A vector is
/// one column of 8 rows, so 8 threads side by side cover a cache line. Those 64 rows take 128 KB, and a cluster of 2
/// blocks holds them in shared memory. Each thread has 16 columns, and a running state for each of its 8 rows.
///
/// Where some tensors are row-major, or rows come in runs of odd length, each thread of a warp takes one row instead.
bool scheduleOuterPersistent(const Scheduling& scheduling) {
    Footprint& footprint = scheduling.result.footprint;
    if (!footprint.isColumnMajor)
        return false;
    const std::optional<Vectorised> vectors = vectorsOfRows(scheduling);
    // With its column-major accesses staged, the Program is as good as row-major for the schedulers that follow.
    if ((!vectors || scheduling.overrideOf(knobs::staged) == 1) && chooseStaging(scheduling)) {
        footprint.isColumnMajor = footprint.isWhollyColumnMajor = false;
        return false;
    }
    return (canHoldRow(scheduling) && mapThreads(scheduling, vectors, true)) || mapThreads(scheduling, vectors, false);
}

} // namespace fuselens
