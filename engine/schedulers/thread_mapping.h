// The steps that the reduction schedulers share, to fit a row to a row group and the row groups to blocks. Each step
// fills in some fields of a RowSchedule.
#pragma once

#include "engine/schedulers/scheduling.h"

namespace fuselens {

/// The accesses that a reduction stages, by default or by the user's choice.
Staging chooseStaging(const Scheduling& scheduling);

/// Whether the Program has several passes, and what they share of a row fits on chip.
bool canHoldRow(const Scheduling& scheduling);

class ThreadMapping {
public:
    /// Chooses the vectors, and starts an empty RowSchedule. Unless `holdsRow`, each pass loads the row again.
    ThreadMapping(const Scheduling& scheduling, bool holdsRow);

    const Scheduling& scheduling;
    const Target& target;
    const SpillLimits& limits;
    ScheduledProgram& result;
    const IterationSpace& space;
    const Footprint& footprint;
    RowSchedule& schedule;

    int choose(const Knob& knob, int64_t byDefault) const { return scheduling.choose(knob, byDefault); }
    int width() const { return result.along.lanes.width; }
    /// The number of vectors along a row.
    int64_t vectors() const { return result.along.lanes.alongRows ? space.columns : result.along.vectors; }
    bool isShifted() const { return result.along.lanes.shifted(); }
    int elementsPerThread() const { return schedule.vectorsPerThread * width(); }
    /// The bytes that a thread loads of its own row in one step, which leaves out the staged ones.
    int loadedBytes() const {
        return elementsPerThread() * std::max(footprint.streamedBytes - schedule.staging.loadedBytes, 1);
    }

    /// The number of vectors that a thread should load before it waits, given the bytes of an element.
    int vectorsFor(int elementBytes) const;
    /// Gives a row group the fewest threads that cover `count` vectors with about `each` apiece.
    void fitRowGroup(int64_t count, int each, int maxThreads);
    /// Adds row groups until the block has about `threads`, in whole warps.
    void fillBlock(int threads);
    /// Fits the staged accesses to the block. It gives up on them if the schedule has no place for tiles.
    void fitTiles();
    /// Starts shifted rows on a coarser boundary, so that warps touch whole sectors, as far as idle threads allow.
    void alignRows();
    /// Makes about `rowBlocks` blocks loop over the rows.
    void loopOverRows(int64_t rowBlocks);
    /// Prefetches about `rows` rows ahead, if they fit in the shared memory of an SM that holds `blocks` blocks.
    void prefetchRows(int64_t rows, int blocks);
    /// Estimates the registers of a thread that keeps this many bytes of each of its elements.
    int registersFor(int elementBytes) const;
    /// Raises a register budget for each spill so far.
    int budgetAfterSpills(int registers) const { return registers * limits.registerHalves / 2; }
    /// This many blocks fit on one SM, given their threads and registers.
    int residentBlocks() const;
    /// The bytes of the running states of a thread's row reductions.
    int64_t stateBytes() const;
    /// The shared memory through which a row group's warps, in this many blocks, combine their states.
    int64_t exchangeBytes(int64_t blocks) const;
    /// The size of the cluster over which `bytes` must be spread for each block to hold at most `limit`.
    int clusterFor(int64_t bytes, int64_t limit) const;
    /// Names the scheduler and gives its reason, to which it adds what all row schedules may need to explain.
    void explain(std::string scheduler, std::string why) const;

private:
    Vectorised chooseVectors() const;
};

} // namespace fuselens
