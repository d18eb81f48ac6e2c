// How a Program is spread over threads. A schedule is plain data, chosen from the sizes and the GPU's properties with
// no measurement. Each kernel skeleton in engine/codegen has a schedule type of its own.
#pragma once

#include "engine/schedulers/matrix_product.h"
#include "engine/schedulers/staging.h"

#include <algorithm>

namespace fuselens {

/// A schedule's fields, or values for its knobs, by the names that a Report gives them.
using ScheduleFields = std::map<std::string, int64_t>;

struct LaunchShape {
    int64_t blocks = 1;
    int threads = 1;
    int cluster = 1;
    int registers = 0;              ///< The budget of a thread. With 0, the CUDA compiler decides.
    std::optional<Size> openBlocks; ///< This is the true number of blocks, where it depends on open sizes.

    Size grid() const { return openBlocks.value_or(blocks); }
};

/// A row group is the `threadsPerRow` threads that work on one row, or on their block's share of it. In each of `steps`
/// steps, each of them takes `vectorsPerThread` vectors. A pointwise kernel is a single row that all blocks share.
///
/// For example, 8,192 rows of 768 bfloat16 have 96 vectors of 8 each. A row group of 32 threads takes a row in one step
/// of 3 vectors a thread. With 4 rows to a block, 2,048 blocks cover the rows at once, or 128 do so in 16 iterations.
///
/// With `rowsAcrossLanes`, the lanes of a vector may be neighbouring rows too. A row group then takes that many rows at
/// once, and each of its vectors is one column of them.
struct RowSchedule {
    enum class Storage { Registers, SharedMemory };
    int threadsPerRow = 1;
    int rowsPerBlock = 1;
    int vectorsPerThread = 1;
    int64_t steps = 1;
    int64_t gridStrideIterations = 1; ///< A row group takes this many rows, one after another.
    int64_t columnBlocks = 1;         ///< This many blocks share a row.
    int64_t rowBlocks = 1;
    bool cluster = false;                 ///< The blocks that share a row form a cluster.
    bool rowsAcrossLanes = false;         ///< Neighbouring threads take neighbouring rows.
    bool reversed = false;                ///< Blocks start from the end, which the previous kernel left in L2.
    Storage storage = Storage::Registers; ///< Where a row stays between passes.
    /// The slots of a ring in shared memory, one for the row in use and the rest for prefetched rows. 0 means no ring.
    int ringSlots = 0;
    bool finishKernel = false; ///< A second kernel adds up the column sums, rather than each tile's last block.
    int registers = 0;
    /// A large broadcast tensor is read `repeats` times, once every `repeatBlocks` blocks. The blocks that read the
    /// same part of it are started side by side, so that it comes from memory only once.
    int64_t repeats = 1;
    int64_t repeatBlocks = 1;
    Staging staging;

    int threads() const { return threadsPerRow * rowsPerBlock; }
    int64_t blocks() const { return rowBlocks * columnBlocks; }
    /// This many threads of one warp are in the same row group.
    int warpSharers() const {
        return rowsAcrossLanes ? std::max(warpThreads / rowsPerBlock, 1) : std::min(threadsPerRow, warpThreads);
    }
    bool loopsOverRows() const { return gridStrideIterations > 1; }
    bool holdsRowInShared() const { return storage == Storage::SharedMemory; }
    LaunchShape launch() const {
        return {blocks(), threads(), cluster ? static_cast<int>(columnBlocks) : 1, registers};
    }
    ScheduleFields fields(const Program& program) const;
};

/// A block takes a tile, and the accesses that are contiguous along the rows pass through shared memory.
struct TileSchedule {
    int threads = 1;
    int tileRows = 1;
    int tileColumns = 1;
    int64_t rowBlocks = 1;
    int64_t columnBlocks = 1;
    int registers = 0;
    /// The tile is one contiguous run of the staged tensors. In `across`, a column is then a whole matrix of the batch.
    bool joinsRuns = false;
    Vectorised across; ///< The Program with lanes along the rows, for the staged accesses.

    LaunchShape launch() const { return {rowBlocks * columnBlocks, threads, 1, registers}; }
    ScheduleFields fields(const Program&) const { return {{"tile_rows", tileRows}, {"tile_columns", tileColumns}}; }
};

/// A chain of narrow matrix products, with one thread for each column of each row.
struct ProductSchedule {
    int threadsPerRow = 1;
    int rowsPerBlock = 1;
    int64_t blocks = 1;
    int registers = 0;

    LaunchShape launch() const { return {blocks, threadsPerRow * rowsPerBlock, 1, registers}; }
    ScheduleFields fields(const Program& program) const;
};

/// A matrix product in tiles, whose Program is its epilogue. The operands pass through a ring of `stages` in shared
/// memory. With `mma.sync` a block takes one tile. With `wgmma` it loops over tiles, and its warpgroups have roles.
struct TensorCoreSchedule {
    /// Where the block's equal shares would not hold the sums, a thread of each role takes this many registers.
    struct RoleRegisters {
        int loading = 0;
        int multiplying = 0;
        int epilogue = 0;
    };
    MatrixProduct product;
    std::optional<MatrixProduct> shallow; ///< See KernelProducts.
    bool usesWgmma = false;
    int tileRows = 1;
    int tileColumns = 1;
    int parts = 1; ///< A tile's columns take this many `wgmma` instructions.
    int64_t tiles = 1;
    int64_t bandTiles = 1; ///< Tiles are taken row by row, within bands of this many columns of them.
    int stages = 1;
    int tileSlots = 1; ///< This many finished tiles can wait for the epilogue.
    int cluster = 1;   ///< The blocks of a cluster share the loads of the right operand.
    int threads = 1;
    int epilogueThreads = 1;
    int rowsAhead = 1; ///< A thread of the epilogue loads what this many rows need, before it computes any.
    int64_t blocks = 1;
    int registers = 0;
    std::optional<RoleRegisters> roleRegisters;
    int64_t sharedBytes = 0;

    KernelProducts products() const { return {product.node, shallow ? shallow->node : noNode}; }
    /// A stage holds this many terms of each sum.
    int stageDepth() const {
        constexpr int swizzledRowTerms = 64; // A shallower stage lets two blocks of `mma.sync` share an SM.
        return usesWgmma ? swizzledRowTerms : swizzledRowTerms / 2;
    }
    LaunchShape launch() const { return {blocks, threads, cluster, registers}; }
    ScheduleFields fields(const Program& program) const;
};

/// A Program that is ready for code generation.
struct ScheduledProgram {
    Program program;
    Footprint footprint;
    Vectorised along; ///< The Program with lanes along the columns, or where a RowSchedule says so, along the rows.
    std::variant<RowSchedule, TileSchedule, ProductSchedule, TensorCoreSchedule> schedule;
    std::string scheduler;
    std::string why;
    std::vector<std::string> otherSchedulers; ///< These could take the Program too.
    std::vector<Knob> knobs;                  ///< Those that the scheduler consulted, in order.
    ScheduleFields knobValues;                ///< What it took for them, before it rounded or limited any.
    /// Where they depend on open sizes, these replace the schedule's blocks for each group, and a RowSchedule's steps
    /// and blocks for each row.
    std::optional<Size> openBlocks;
    std::optional<Size> openSteps;
    std::optional<Size> openColumnBlocks;

    LaunchShape launch() const;
    bool isReversed() const;
    /// The iteration space, counted in vectors.
    Size vectorsAlongRow() const { return along.lanes.alongRows ? program.space.sizes.columns : along.openVectors; }
    Size vectorsDownColumn() const { return along.lanes.alongRows ? along.openVectors : program.space.sizes.rows; }
};

struct ScheduleOptions {
    /// A value that its knob does not admit is ignored. `refusalOf` tells whether a value was taken.
    ScheduleFields overrides;
    int spills = 0;        ///< How many earlier schedules of this kernel have spilled registers.
    bool reversed = false; ///< See RowSchedule.
    std::string scheduler; ///< This one is asked first, if it can take the Program.
    std::string reason; ///< The cost model says here why it has made one of these choices. It ends the segment's own.
};

/// Schedules the Programs that share one kernel, and so one block size. The main one comes first in the result, and the
/// overrides apply to it alone.
std::vector<ScheduledProgram> scheduleKernel(const Context& context, std::vector<Program> programs,
                                             const ScheduleOptions& options);

/// Fills in the segment's scheduler, reason, schedule fields and knobs.
void describe(const std::vector<ScheduledProgram>& parts, SegmentReport& segment);

} // namespace fuselens
