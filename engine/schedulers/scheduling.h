// What a scheduler works with. A scheduler is a function that either declines a Program or fills in its schedule, and
// `scheduleKernel` tries them in the order of its list. A scheduler declares a knob simply by consulting it: the
// Report, `--set`, the window and `candidatesOf` all learn of it from there.
#pragma once

#include "engine/schedulers/schedule.h"

namespace fuselens {

constexpr int maxBlockThreads = 1024;
constexpr int maxRegistersPerThread = 255;
constexpr int noRegisterCap = 0;

/// The limits that change when a kernel has spilled and is scheduled again.
struct SpillLimits {
    int loadedBytesPerThread; ///< A thread loads this much before it waits. Less leaves the memory idle.
    int registerHalves;       ///< A row kernel's register budget is this many halves of its estimate.
    int registerCap;          ///< The budget of the kernels that make no estimate.
    int registerRowDivisor;   ///< The longest row that stays in registers shrinks by this factor.
    int sharedRowThreads;     ///< The largest row group for a row in shared memory.
    int innerOuterThreads;    ///< The largest row group that keeps column sums beside its row.
    int columnMajorLanes;     ///< The widest vector where neighbouring threads take neighbouring rows.
    int tileDivisor;          ///< A transpose's tile shrinks by this factor. Above 1, it no longer joins runs.
};

/// Indexed by the number of spills so far.
constexpr std::array<SpillLimits, 4> limitsAfterSpills = {{
    {64, 2, noRegisterCap, 1, 1024, 512, 8, 1},
    {32, 3, maxRegistersPerThread, 2, 512, 512, 4, 2},
    {16, 4, maxRegistersPerThread, 4, 256, 256, 2, 4},
    {16, 5, maxRegistersPerThread, 8, 256, 256, 1, 4},
}};

constexpr const SpillLimits& limitsAfter(int spills) {
    return limitsAfterSpills.at(std::min<size_t>(spills, limitsAfterSpills.size() - 1));
}

/// The knobs that several schedulers share. The others stand in their scheduler's file.
namespace knobs {
inline const Knob threads{"threads", warpThreads, maxBlockThreads, Knob::Values::WholeWarps};
inline const Knob vectorWidth{"vector_width", 1, maxLanes, Knob::Values::PowersOfTwo};
inline const Knob vectorsPerThread{"vectors_per_thread", 1, 64};
inline const Knob threadsPerRow{"threads_per_row", 1, maxBlockThreads, Knob::Values::PartOrWholeWarps};
inline const Knob rowsPerBlock{"rows_per_block", 1, maxBlockThreads};
inline const Knob columnBlocks{"column_blocks", 1, 65536};
inline const Knob registers{"registers", 24, maxRegistersPerThread};
/// 0 keeps a row in registers, 1 keeps it in shared memory, and more make a ring with that many slots.
inline const Knob sharedRows{"shared_rows", 0, 8};
/// See RowSchedule::gridStrideIterations.
inline const Knob turns{"turns", 1, 64};
/// See Staging.
inline const Knob staged{"staged", 0, 1};
/// With 0, a tensor-core kernel uses `mma.sync` even where the GPU has `wgmma`.
inline const Knob wgmma{"wgmma", 0, 1};
} // namespace knobs

/// One scheduler's attempt at one Program.
struct Scheduling {
    const Context& context;
    const ScheduleOptions& options;
    const SpillLimits& limits;
    /// It arrives with its Program and Footprint. A scheduler that declines must leave the Program as it was.
    ScheduledProgram& result;
    /// A small Program in a reduction's kernel takes no shared memory, which would cost the reduction resident blocks.
    bool mayUseSharedMemory = true;

    /// Declares the knob, and returns the value that the user has given it, if any.
    std::optional<int> overrideOf(const Knob& knob) const;
    /// Declares the knob, and returns the user's value or else the default. Unless it is 0, the Report shows it.
    int choose(const Knob& knob, int64_t byDefault) const;
};

// Each returns false if it declines the Program.
bool scheduleRowProducts(const Scheduling& scheduling);
bool scheduleRowScans(const Scheduling& scheduling);
bool scheduleOuterReduction(const Scheduling& scheduling);
bool scheduleInnerOuter(const Scheduling& scheduling);
bool scheduleOuterPersistent(const Scheduling& scheduling);
bool scheduleInnerPersistent(const Scheduling& scheduling);
bool scheduleStreamedRows(const Scheduling& scheduling);
bool scheduleTranspose(const Scheduling& scheduling);
bool schedulePointwise(const Scheduling& scheduling);

} // namespace fuselens
