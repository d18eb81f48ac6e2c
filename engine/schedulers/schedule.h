// How a Program is spread over threads. A schedule is a plain struct chosen from the device's properties, with no
// tuning at first use, so it prints, and its fields can be overridden.
#pragma once

#include "engine/schedulers/footprint.h"
#include "engine/schedulers/vectorise.h"

namespace fuselens {

/// A team of `threadsPerRow` threads takes a row, or a block's share of one, in `steps` steps of `vectorsPerThread`
/// vectors each. A block has `rowsPerBlock` teams, and the grid comes back for more rows `turns` times.
struct Schedule {
    int threadsPerRow = 1;
    int rowsPerBlock = 1;
    int vectorsPerThread = 1;
    int64_t steps = 1;
    int64_t turns = 1;
    int64_t columnBlocks = 1; ///< That share a row.
    int64_t rowBlocks = 1;
    bool cluster = false;         ///< The blocks of a row are a cluster.
    bool rowsAcrossLanes = false; ///< Neighbouring threads take neighbouring rows.
    bool reversed = false;        ///< Blocks start from the end, which the kernel before left in L2.
    /// Rows that a team keeps in shared memory: 0 holds its row in registers, and 2 or more prefetch the next ones.
    int sharedRows = 0;
    bool finishKernel = false; ///< A second kernel adds up the column sums, rather than each tile's last block.
    int registers = 0;         ///< A thread's budget; 0 leaves it to the compiler.
    /// Of a flat run in which a large tensor comes round `repeats` times, every `repeatBlocks` blocks. The blocks that
    /// read the same part of it are started side by side, so that it comes from memory once.
    int64_t repeats = 1;
    int64_t repeatBlocks = 1;
    // Of a transpose, which uses only these and the block counts.
    int tileRows = 0;
    int tileColumns = 0;
    /// The tile is one run in the staged layout. In Part::across, a column is then a whole matrix of the batch.
    bool joinsRuns = false;

    int threads() const { return threadsPerRow * rowsPerBlock; }
    int64_t blocks() const { return rowBlocks * columnBlocks; }
};

/// A Program, ready for code generation.
struct Part {
    Program program;
    Footprint footprint;
    Vectorised along;  ///< With lanes along the columns.
    Vectorised across; ///< Of a transpose: with lanes along the rows, for the accesses that go through the tile.
    Schedule schedule;
    std::string scheduler;
    std::string why;
};

/// Values for a schedule's choices, by the names that `describe` gives them.
using Overrides = std::map<std::string, int64_t>;

struct ScheduleOptions {
    Overrides overrides;
    int spills = 0;        ///< See PlanOptions.
    bool reversed = false; ///< See Schedule.

    int64_t pick(const std::string& name, int64_t natural) const;
};

/// The Parts of one kernel, which agree on the size of a block. The one that matters most comes first.
std::vector<Part> scheduleKernel(const Context& context, std::vector<Program> programs, const ScheduleOptions& options);

std::map<std::string, std::string> describe(const Part& part);

} // namespace fuselens
