// Where a thread keeps its share of a row, and the loads that bring it there. Every load of a pass is issued before
// any is used, or where a row is too long for registers, every load of a batch of vectors. Slots in shared memory are
// private to their thread, so they need no barrier.
#pragma once

#include "engine/codegen/vector_writer.h"

namespace fuselens {

/// The variables that tell a thread its place. A name is empty where the variable would always be 0.
struct RowNames {
    std::string thread;      ///< The thread's number within its row group.
    std::string rowGroup;    ///< The row group's number within its block.
    std::string columnBlock; ///< The block's number among those that share a row.
    std::string rowBlock;
    std::string live; ///< The condition that the row group has a row.
};

/// What the writers of a row kernel's parts share.
struct RowCode {
    KernelText& m_kernel;
    const ScheduledProgram& m_part;
    const RowSchedule& m_schedule;
    RowNames& m_names;
    SourceWriter& m_out = m_kernel.out;
    const Program& m_program = m_part.program;

    /// The state of a column reduction for the current vector `k` and `lane`.
    std::string columnSum(ValueId id) const {
        const int width = m_part.along.lanes.width;
        return fmt::format("sums{}[{}]", id,
                           sumOf({times(m_schedule.vectorsPerThread > 1 ? "k" : "", width), width > 1 ? "lane" : ""}));
    }
    /// Whether a vector is one column of neighbouring rows. `vector` then takes the place of `row`, and `column` its
    /// own.
    bool lanesAreRows() const { return m_part.along.lanes.alongRows; }
    /// The true number of blocks that share a row.
    Size columnBlocks() const { return m_part.openColumnBlocks.value_or(m_schedule.columnBlocks); }
    /// The bytes of a reduction's running state.
    int stateBytes(ValueId id) const { return accumulatorBytes(m_kernel.context.graph[m_program[id].node]); }
};

class RowStorage : RowCode {
public:
    explicit RowStorage(const RowCode& code);

    /// Declares shared memory. Ahead of a row loop, it also loads what all rows share, and prefetches the first rows.
    void prepare(ValueWriter& values);
    /// Defines what was prefetched for this row, and the registers that hold it.
    void beginRow(ValueWriter& values);
    /// Issues a pass's loads, and tells `work` where its values are and which to keep.
    void loadPass(ValueWriter& values, size_t number, VectorWork& work);
    /// Keeps the CUDA compiler from holding the row in a wider form between passes.
    void keepPacked();

    /// Opens the scope of one of the vectors that loadPass has asked for, once that has arrived.
    void openLoadedVector(const ValueWriter& values);
    /// The distance from a row group's row to its next one.
    int64_t rowStride() const { return m_schedule.rowBlocks * m_schedule.rowsPerBlock; }
    /// The condition that `row` is one of the iteration space's.
    std::string hasRow(std::string_view row = "row");
    /// "k", or "0" where a thread has one vector.
    std::string vectorNumber() const { return m_schedule.vectorsPerThread > 1 ? "k" : "0"; }

private:
    /// `Batch` is for what a later pass loads beside a row in shared memory. It takes registers, a few vectors at a
    /// time.
    enum class Home { Registers, Hoisted, Shared, Ring, Batch };

    /// Opens the loop over this thread's vectors.
    void openVectorLoop();
    /// Opens the scope of the current vector, in a row that the thread has if `live` holds.
    void enterVector(const std::string& live);
    /// Opens the loop over batches, loads a batch, and opens the scope of one of its vectors.
    void openBatchedVector(const ValueWriter& values);
    /// Loads the `slots` vectors from number `first` on, into the arrays whose names start with `stem`.
    void loadBatch(const ValueWriter& values, const std::string& first, int64_t slots, const std::string& live,
                   std::string_view stem);
    bool isBatched(ValueId id) const;
    std::optional<Home> homeOf(ValueId id) const;
    std::vector<ValueId> valuesAt(Home home) const;
    std::string registersOf(ValueId id) const;
    std::string packOf(ValueId id) const;
    void declareRegisters(const ValueWriter& values, ValueId id);
    void loadAll(const ValueWriter& values, const std::vector<ValueId>& loads, const std::string& live);
    std::string rowPackOf(ValueId id) const;
    void writePrefetch();

    VectorWriter m_vectors;
    std::map<ValueId, Home> m_homes;
    std::vector<ValueId> m_rowLoads; ///< Per-row loads that are prefetched into registers.
    /// These go through the ring instead, since waiting for a register would mean waiting for the ring's newest row
    /// too.
    std::vector<ValueId> m_ringRowLoads;
    std::map<ValueId, bool> m_filled; ///< For each held value, whether a pass has produced it.
    std::vector<ValueId> m_batched;   ///< This pass loads these in batches.
    size_t m_pass = 0;
    bool m_hasRing = false;
    /// Each vector of this pass is a group of copies, so the pass starts on the first while the others are in flight.
    bool m_awaitsEachVector = false;
};

} // namespace fuselens
