// What a scheduled kernel asks of each part of the GPU. These are counts, taken from the Program and its schedule as
// the code generator would write them. cost_model.h turns them into time.
#pragma once

#include "engine/schedulers/schedule.h"

namespace fuselens {

/// The work of the caches for some accesses, over the whole grid.
struct CacheWork {
    double lines = 0;         ///< L1 looks these up, one for each line that an instruction touches.
    double storedLines = 0;   ///< Each is also a request to L2.
    double loadedSectors = 0; ///< These come from L2.
    double storedSectors = 0;
    double gapBytes = 0; ///< These come from memory only because they share sectors with bytes that are needed.

    CacheWork& operator+=(const CacheWork& more);
};

/// One load or store of a Program.
struct AccessDemand {
    NodeId node = noNode;
    bool isStore = false;
    double sectorUse = 1; ///< See AccessReport.
    int64_t threadStrideBytes = 0;
    int64_t vectorStride = 0; ///< This is its stride from one column of the Program to the next, in elements.
    bool isGathered = false;
    CacheWork waste; ///< It takes this much more than a coalesced access would.
};

/// What one block does in sequence, each step waiting for the one before.
struct BlockChain {
    double blocks = 0;
    double memoryWaits = 0;
    double cacheWaits = 0;
    double barriers = 0;
    double instructions = 0; ///< These are one thread's.
    double serialMerges = 0; ///< At its end it merges so many words in turn, with no loads left in flight.
    double rounds = 1;       ///< It loads, computes and stores this often.
    bool hasPhases = false;  ///< It stores nothing until it has loaded its whole row or tile.
    bool prefetches = false; ///< It loads later rows while it computes.
    bool sharesRow = false;  ///< Its result meets those of its row's other blocks in global memory.
};

struct KernelDemand {
    LaunchShape launch;
    int64_t sharedBytes = 0; ///< This is an estimate, for as long as the kernel has not been written.
    double loadedBytes = 0;  ///< Each counts once.
    double storedBytes = 0;
    double rereadBytes = 0;         ///< These are loaded again, from rows that do not fit on chip.
    double partialBytes = 0;        ///< Blocks store these as partial results, and load them again.
    double narrowFillBytes = 0;     ///< These fill rows in shared memory by loads of less than the widest size.
    double instructions = 0;        ///< An instruction of a warp counts once, however many of its lanes are idle.
    double integerInstructions = 0; ///< These are among the instructions.
    double sharedAccesses = 0;      ///< Each moves up to a line for one warp, to or from shared memory or by a shuffle.
    double bodyRuns = 0;            ///< Warps run the unrolled code, and so any spills in it, this often.
    double productUs = 0;           ///< A matrix product keeps the tensor cores, or the FMA units, busy for this long.
    double flops = 0;
    int laterKernels = 0;
    CacheWork coalesced; ///< This leaves out the accesses' waste.
    std::vector<AccessDemand> accesses;
    std::vector<BlockChain> chains; ///< Each Program has one.
};

KernelDemand demandOf(const Context& context, std::span<const ScheduledProgram> parts);

} // namespace fuselens
