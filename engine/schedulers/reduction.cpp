#include "engine/schedulers/reduction.h"

#include "engine/schedulers/cost_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace fuselens {
namespace {

constexpr int warp = 32;
/// What a thread loads before it waits. Less leaves the memory idle; more costs registers, and so resident blocks.
constexpr int bytesPerThread = 64;
/// A longer row goes to shared memory, since its block would be alone on an SM, idle while it reduces.
constexpr int64_t longestRegisterRow = 32 << 10;
/// Registers for indices, addresses and the arithmetic of one vector.
constexpr int workingRegisters = 40;
/// The last block of a tile adds up this many partial sums sooner than a second kernel could start.
constexpr int64_t mostPartialsForLastBlock = 48;
/// Of column sums for one vector, which live in registers.
constexpr int mostSumBytes = 192;
/// Shifted lanes need a partial sum for each phase, which is too much traffic for fewer rows.
constexpr int64_t fewestRowsToShiftColumns = 256;

int64_t powerAbove(int64_t value) {
    return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max<int64_t>(value, 1)));
}

/// A team is a whole number of warps, or a fraction of one that shuffles can span.
int teamFor(int64_t threads) {
    return static_cast<int>(threads <= warp ? powerAbove(threads) : ceilDiv(threads, warp) * warp);
}

class ReductionScheduler {
public:
    ReductionScheduler(const Context& context, Part& part, const ScheduleOptions& options)
        : m_context(context), m_target(context.target), m_options(options), m_part(part), m_frame(part.program.frame),
          m_footprint(part.footprint), m_schedule(part.schedule) {}

    void run() {
        const Program& program = m_part.program;
        m_footprint = footprintOf(m_context, program);
        const bool hasColumns = !program.columnReductions.empty();
        const bool fits = m_frame.columns * m_footprint.heldBytes <= rowCapacity(m_target, m_footprint);
        const bool holds = m_footprint.isPersistent() && (hasColumns || m_options.pick("hold", fits) != 0);
        if (!holds)
            m_footprint = footprintOf(m_context, program, false);
        pickLanes(hasColumns);

        if (hasColumns && program.stages == 0)
            scheduleOuter();
        else if (hasColumns)
            scheduleInnerOuter();
        else if (m_footprint.rowsAreContiguous)
            scheduleAcrossLanes(holds);
        else if (holds)
            schedulePersistent();
        else
            scheduleStreamed();
        m_schedule.registers = static_cast<int>(m_options.pick("registers", m_schedule.registers));
        if (m_part.along.lanes.shifted)
            m_part.why +=
                " Rows do not start on a vector boundary, so each is read in aligned vectors with its ends masked.";
    }

private:
    int pick(const char* name, int64_t natural) const { return static_cast<int>(m_options.pick(name, natural)); }
    int width() const { return m_part.along.lanes.width; }
    int64_t vectors() const { return m_part.along.vectors; }

    void pickLanes(bool hasColumns) {
        const Program& program = m_part.program;
        if (const int forced = pick("vector_width", m_footprint.rowsAreContiguous ? 1 : 0); forced > 0) {
            const bool shifted = pick("shifted", 0) != 0 && m_frame.columns % forced != 0 && m_frame.rows > 1;
            m_part.along = vectorise(m_context, program, {forced, false, shifted});
            return;
        }
        // Weights stay in L1, and a row loop loads them only once.
        const double weights = m_frame.rows == 1 ? 1 : hasColumns ? 0 : 0.3;
        const int widest = std::min(mostLanes, mostSumBytes / std::max(m_footprint.accumulatorBytes, 1));
        m_part.along = chooseLanes(m_context, program, {widest, false, !hasColumns || m_frame.rows >= fewestRowsToShiftColumns},
                                   [&](Index, Dependence dependence) {
                                       return !(dependence & onColumn) ? 0 : dependence & onRow ? 1 : weights;
                                   });
    }

    /// The vectors that make up `bytesPerThread`, at so many bytes an element.
    int vectorsFor(int bytes) const {
        return std::clamp((bytesPerThread >> std::min(m_options.spills, 2)) / (width() * std::max(bytes, 2)), 1, 16);
    }

    /// Gives a team the fewest threads that cover `count` vectors with about `each` apiece.
    void fitTeam(int64_t count, int each, int mostThreads) {
        // Four threads side by side fill a sector or two with each access.
        const int64_t threads = std::max(ceilDiv(count, each), std::min<int64_t>(count, 4));
        m_schedule.threadsPerRow = pick("threads_per_row", teamFor(std::min<int64_t>(threads, mostThreads)));
        m_schedule.vectorsPerThread = static_cast<int>(ceilDiv(count, m_schedule.threadsPerRow));
    }

    /// Adds teams until the block has about `threads`, and is whole warps.
    void fillBlock(int threads) {
        const int team = m_schedule.threadsPerRow;
        const int64_t teams = std::min<int64_t>(threads / team, powerAbove(m_frame.rows));
        m_schedule.rowsPerBlock = pick("rows_per_block", std::max<int64_t>({teams, warp / team, 1}));
        m_schedule.rowBlocks = ceilDiv(m_frame.rows, m_schedule.rowsPerBlock);
    }

    /// Makes the blocks loop over rows. With shifted lanes, every turn must give a thread the same columns.
    void loopOverRows(int64_t rowBlocks) {
        rowBlocks = m_options.pick("row_blocks", std::clamp<int64_t>(rowBlocks, 1, m_schedule.rowBlocks));
        if (m_part.along.lanes.shifted)
            rowBlocks = std::max<int64_t>(rowBlocks / width(), 1) * width();
        m_schedule.rowBlocks = rowBlocks;
        m_schedule.turns = ceilDiv(m_frame.rows, rowBlocks * m_schedule.rowsPerBlock);
    }

    int64_t sharedRowBytes() const {
        return int64_t{m_schedule.threads()} * (m_schedule.vectorsPerThread * width() * m_footprint.streamedBytes + 8);
    }

    /// Prefetches as many rows as asked and as fit beside `blocks` − 1 other blocks.
    void prefetchRows(int64_t wanted, int blocks) {
        const int64_t room = (m_target.sharedPerBlock - (2 << 10)) / blocks - (1 << 10);
        const int64_t rows = std::min({wanted, room / sharedRowBytes(), m_schedule.turns + 1});
        m_schedule.sharedRows = m_schedule.turns > 1 ? pick("shared_rows", rows < 2 ? 0 : rows) : 0;
    }

    void budgetRegisters(int bytesPerElement) {
        const int data = m_schedule.vectorsPerThread * std::max(width() * bytesPerElement, 4) / 4;
        const int states = 2 * static_cast<int>(m_part.program.rowReductions.size());
        m_schedule.registers = (workingRegisters + data + states) * (2 + m_options.spills) / 2;
    }

    /// Where a whole row gives a thread too little to load, it takes several rows and asks for them all at once.
    void batchShortRows() {
        const int bytes = m_schedule.vectorsPerThread * width() * std::max(m_footprint.streamedBytes, 1);
        const int64_t rows = pick("turns", std::min(8, bytes < bytesPerThread / 2 ? bytesPerThread / bytes : 1));
        if (rows < 2 || m_schedule.rowBlocks < 4 * rows * m_target.multiprocessors)
            return;
        loopOverRows(ceilDiv(m_schedule.rowBlocks, rows));
        prefetchRows(rows, 4);
    }

    int64_t residentBlocks() const {
        const int threads = m_schedule.threads();
        const int blocks =
            std::min(m_target.threadsPerSm / threads, m_target.registersPerSm / (threads * m_schedule.registers));
        return int64_t{std::clamp(blocks, 1, m_target.blocksPerSm)} * m_target.multiprocessors;
    }

    void scheduleStreamed() {
        const int each = pick("vectors_per_thread", std::min(vectorsFor(m_footprint.streamedBytes), 8));
        const bool rereads = m_footprint.isPersistent();
        fitTeam(vectors(), each, rereads ? 1024 : 256);
        m_schedule.vectorsPerThread = std::min(m_schedule.vectorsPerThread, each);
        budgetRegisters(m_footprint.streamedBytes);
        fillBlock(128);
        const int64_t steps = ceilDiv(vectors(), int64_t{m_schedule.threadsPerRow} * m_schedule.vectorsPerThread);
        // Few rows are split until the blocks fill the GPU twice over, so that no SM ends long after the others.
        const bool maySplit = m_schedule.rowsPerBlock == 1 && m_schedule.threadsPerRow >= warp;
        int64_t blocks = maySplit ? std::clamp<int64_t>(2 * residentBlocks() / m_frame.rows, 1, ceilDiv(steps, 4)) : 1;
        if (rereads)
            blocks = maySplit ? std::min<int64_t>(m_target.largestCluster, std::bit_floor<uint64_t>(steps)) : 1;
        blocks = m_options.pick("column_blocks", blocks);
        m_schedule.steps = ceilDiv(steps, blocks);
        m_schedule.columnBlocks = rereads ? blocks : ceilDiv(steps, m_schedule.steps);
        m_schedule.cluster = rereads && blocks > 1;
        if (steps == 1)
            batchShortRows();

        m_part.scheduler = rereads ? "inner persistent" : m_frame.rows == 1 ? "full reduction" : "inner reduction";
        m_part.why =
            rereads ? fmt::format("Elements need their row's results, but a row of {} does not fit on chip, so it "
                                  "is read once for each stage.",
                                  m_frame.columns)
                    : fmt::format("No element needs its row's result, so each row of {} streams through {} threads.",
                                  m_frame.columns, m_schedule.threadsPerRow);
        if (!rereads && m_schedule.columnBlocks > 1)
            m_part.why +=
                fmt::format(" Rows are too few to fill the GPU, so each is split over {} blocks, and the last to "
                            "finish adds up their results in a fixed order.",
                            m_schedule.columnBlocks);
    }

    /// The blocks of a cluster over which `bytes` must be spread for each to hold at most `limit`.
    int clusterFor(int64_t bytes, int64_t limit) const {
        return static_cast<int>(std::min<int64_t>(powerAbove(ceilDiv(bytes, limit)), m_target.largestCluster));
    }

    void schedulePersistent() {
        const int64_t rowBytes = vectors() * width() * std::max(m_footprint.heldBytes, 1);
        const int64_t registerRow = std::min(longestRegisterRow, m_target.sharedPerSm / 4) >> m_options.spills;
        // Three blocks to an SM: while one reduces, the others keep the memory busy.
        int blocks = clusterFor(rowBytes, m_target.sharedPerSm / 3 - (2 << 10));
        while (blocks < m_target.largestCluster && m_frame.rows * blocks < m_target.multiprocessors &&
               rowBytes / blocks > registerRow / 2)
            blocks *= 2;
        m_schedule.columnBlocks = blocks = pick("column_blocks", blocks);
        m_schedule.cluster = blocks > 1;
        const int64_t share = ceilDiv(vectors(), blocks);
        const int64_t shareBytes = rowBytes / blocks;
        const int loaded = std::max(m_footprint.heldBytes, m_footprint.streamedBytes);
        const bool inShared =
            pick("shared_rows", shareBytes > registerRow || share > 1024 * int64_t{vectorsFor(loaded)}) == 1;
        if (inShared) {
            const int64_t resident = std::max<int64_t>(m_target.sharedPerSm / (shareBytes + (2 << 10)), 1);
            fitTeam(share, 1, static_cast<int>(std::clamp<int64_t>(powerAbove(768 / resident), 128, 1024)));
            m_schedule.sharedRows = 1;
            m_schedule.registers = 64 * (2 + m_options.spills) / 2;
        } else {
            fitTeam(share, pick("vectors_per_thread", vectorsFor(loaded)), 1024);
            budgetRegisters(loaded + m_footprint.heldBytes / 2);
        }
        if (m_schedule.cluster)
            m_schedule.threadsPerRow = std::max(m_schedule.threadsPerRow, warp);
        fillBlock(m_schedule.cluster || inShared ? 1 : 128);
        if (!m_schedule.cluster && !inShared)
            batchShortRows();

        m_part.scheduler = "inner persistent";
        m_part.why = fmt::format(
            "Elements need their row's results, so each row ({} bytes) is read once and stays in {}.",
            m_frame.columns * m_footprint.heldBytes,
            !m_schedule.cluster
                ? inShared ? "shared memory" : fmt::format("the registers of {} threads", m_schedule.threadsPerRow)
                : fmt::format("the {} of a cluster of {} blocks", inShared ? "shared memory" : "registers", blocks));
    }

    void scheduleAcrossLanes(bool holds) {
        const int each = holds ? std::min(32, 2 * vectorsFor(m_footprint.heldBytes)) : 8;
        m_schedule.rowsAcrossLanes = true;
        m_schedule.threadsPerRow = pick("threads_per_row", std::min<int64_t>(ceilDiv(vectors(), each), warp));
        const int64_t count = ceilDiv(vectors(), m_schedule.threadsPerRow);
        m_schedule.vectorsPerThread = static_cast<int>(holds ? count : std::min<int64_t>(count, each));
        m_schedule.steps = ceilDiv(count, m_schedule.vectorsPerThread);
        m_schedule.sharedRows = holds && count > each ? 1 : 0;
        m_schedule.rowsPerBlock =
            pick("rows_per_block", m_schedule.sharedRows ? warp : warp * std::max(8 / m_schedule.threadsPerRow, 1));
        m_schedule.rowBlocks = ceilDiv(m_frame.rows, m_schedule.rowsPerBlock);
        m_part.scheduler = "outer persistent";
        m_part.why =
            fmt::format("It normalises over {} elements that lie far apart in memory. Neighbouring threads take "
                        "neighbouring rows, so accesses stay coalesced, and {}.",
                        m_frame.columns, holds ? "each row stays on chip" : "each row is read once for each stage");
    }

    void scheduleOuter() {
        const int each =
            pick("vectors_per_thread", std::clamp<int64_t>(std::min<int64_t>(4 / width(), vectors() / warp), 1, 4));
        m_schedule.vectorsPerThread = each;
        budgetRegisters(m_footprint.accumulatorBytes + m_footprint.streamedBytes);
        // A tile is one warp wide, unless the rows are too few to give the other warps any.
        const int64_t room = m_target.sharedPerBlock / 2 / (int64_t{each} * width() * m_footprint.accumulatorBytes);
        const int threads = pick("threads", std::clamp<int64_t>(std::bit_floor<uint64_t>(room), warp, m_frame.rows < 64 || m_schedule.registers > 96 ? 256 : 512));
        const int64_t team = std::max<int64_t>(warp, threads / powerAbove(m_frame.rows / 8));
        m_schedule.threadsPerRow = pick("threads_per_row", std::min(team, powerAbove(ceilDiv(vectors(), each))));
        m_schedule.columnBlocks = ceilDiv(vectors(), int64_t{m_schedule.threadsPerRow} * each);
        fillBlock(threads);
        const int64_t resident = residentBlocks();
        loopOverRows(std::min(resident / m_schedule.columnBlocks, m_schedule.rowBlocks / 4));
        const int bytes = each * width() * std::max(m_footprint.streamedBytes, 1);
        prefetchRows(std::clamp(1 + bytesPerThread / bytes, 3, 8),
                     static_cast<int>(resident / m_target.multiprocessors));
        m_schedule.finishKernel =
            m_part.along.lanes.shifted || pick("finish_kernel", m_schedule.rowBlocks > mostPartialsForLastBlock);

        m_part.scheduler = "outer reduction";
        m_part.why =
            fmt::format("It reduces down {} rows. Each thread keeps the sums of its own columns while {} {} the rows.",
                        m_frame.rows, m_schedule.rowBlocks, m_schedule.rowBlocks == 1 ? "block walks" : "blocks share");
        explainFinish();
    }

    void scheduleInnerOuter() {
        const int64_t columns = vectors() * width();
        const int blocks =
            pick("column_blocks",
                 std::max(clusterFor(columns * m_footprint.accumulatorBytes, accumulatorCapacity(m_target)),
                          clusterFor(2 * columns * m_footprint.streamedBytes, m_target.sharedPerBlock * 7 / 8)));
        m_schedule.columnBlocks = blocks;
        m_schedule.cluster = blocks > 1;
        fitTeam(ceilDiv(vectors(), blocks), pick("vectors_per_thread", std::max(8 / width(), 1)),
                m_options.spills > 1 ? 256 : 512);
        if (m_schedule.cluster)
            m_schedule.threadsPerRow = std::max(m_schedule.threadsPerRow, warp);
        budgetRegisters(m_footprint.accumulatorBytes + 2 * m_footprint.streamedBytes);
        const int64_t sumBytes = int64_t{m_schedule.vectorsPerThread} * width() * m_footprint.accumulatorBytes;
        const int64_t threads = std::min<int64_t>({768, m_target.registersPerSm / ((m_schedule.registers + 7) / 8 * 8),
                                                   m_target.sharedPerBlock * 7 / 8 / sumBytes});
        fillBlock(m_schedule.cluster ? 1 : pick("threads", threads / warp * warp));
        const int perSm = pick("blocks_per_sm", 1);
        m_schedule.registers = std::min(255, m_target.registersPerSm / (m_schedule.threads() * perSm));
        // Clusters do not straddle the groups in which SMs come, so a few SMs go without.
        const int64_t multiprocessors = blocks > 2 ? m_target.multiprocessors * 10 / 11 : m_target.multiprocessors;
        loopOverRows(multiprocessors * perSm / blocks);
        const int bytes = m_schedule.vectorsPerThread * width() * std::max(m_footprint.streamedBytes, 1);
        prefetchRows(std::clamp(1 + bytesPerThread / bytes, 3, 8), perSm);
        m_schedule.finishKernel = m_schedule.rowBlocks > 1;

        m_part.scheduler = "inner-outer persistent";
        m_part.why =
            fmt::format("It reduces along rows and down columns of the same data. {} resident {} take the {} rows "
                        "in turn, each row read once, while each thread keeps the sums of its own columns.",
                        m_schedule.rowBlocks, m_schedule.cluster ? "clusters" : "blocks", m_frame.rows);
        explainFinish();
    }

    void explainFinish() {
        if (m_schedule.finishKernel)
            m_part.why += " A second kernel adds up the blocks' sums in a fixed order.";
        else if (m_schedule.rowBlocks > 1)
            m_part.why += " The last block of each tile of columns adds up the others' sums in a fixed order.";
    }

    const Context& m_context;
    const Target& m_target;
    const ScheduleOptions& m_options;
    Part& m_part;
    const Frame& m_frame;
    Footprint& m_footprint;
    Schedule& m_schedule;
};

} // namespace

Part scheduleReduction(const Context& context, Program program, const ScheduleOptions& options) {
    Part part{.program = std::move(program)};
    ReductionScheduler(context, part, options).run();
    return part;
}

} // namespace fuselens
