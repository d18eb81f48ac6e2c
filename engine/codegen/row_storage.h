// Where a thread keeps its share of a row, and the loads that bring it there. Every load of a sweep is issued before
// any is used. Slots in shared memory are private to their thread, so they need no barrier.
#pragma once

#include "engine/codegen/vector_writer.h"
#include "engine/schedulers/schedule.h"

namespace fuselens {

/// The names by which a row kernel's code knows its place; one that is always 0 is empty.
struct RowNames {
    std::string member;      ///< The thread within its team.
    std::string team;        ///< The team within its block.
    std::string columnBlock; ///< The block within its row.
    std::string rowBlock;
    std::string live; ///< The condition that the team has a row.
};

class RowStorage {
public:
    RowStorage(KernelText& kernel, const Part& part, const RowNames& names);

    /// Before any row: shared memory, and for a row loop the loads that no row changes and the first rows' prefetches.
    void prepare(ValueWriter& values);
    /// At the top of a row: defines what was prefetched for it, and the registers that hold it.
    void beginRow(ValueWriter& values);
    /// Issues a sweep's loads, and tells `work` where its values are and which to keep.
    void loadSweep(ValueWriter& values, size_t number, VectorWork& work);
    /// Between sweeps.
    void keepPacked();

    /// Opens the scope of one of this thread's vectors, in a row that it has if `live` holds.
    void openVector(const std::string& live);
    /// Rows from one turn to the next.
    int64_t rowStride() const { return m_schedule.rowBlocks * m_schedule.rowsPerBlock; }
    /// The condition that `row` is one of the frame's.
    std::string hasRow(std::string_view row = "row");
    /// "k", or "0" where a thread has one vector.
    std::string vectorNumber() const { return m_schedule.vectorsPerThread > 1 ? "k" : "0"; }

private:
    enum class Home { Registers, Hoisted, Shared, Ring };

    std::optional<Home> homeOf(ValueId id) const;
    std::vector<ValueId> valuesAt(Home home) const;
    std::string registersOf(ValueId id) const;
    std::string packOf(ValueId id) const;
    void declareRegisters(const ValueWriter& values, ValueId id);
    void loadAll(const ValueWriter& values, const std::vector<ValueId>& loads, const std::string& live);
    /// The threads for which one of them copies a per-row value: a team, or a warp of it.
    int rowSharers() const { return std::min(m_schedule.threadsPerRow, 32); }
    std::string rowPackOf(ValueId id) const;
    void writePrefetch();

    KernelText& m_kernel;
    SourceWriter& m_out;
    const Part& m_part;
    const Program& m_program;
    const Schedule& m_schedule;
    const RowNames& m_names;
    VectorWriter m_vectors;
    std::map<ValueId, Home> m_homes;
    std::vector<ValueId> m_rowLoads; ///< Per-row loads that are prefetched into registers.
    /// Those that go through the ring. Waiting for a load into a register would mean waiting for the ring's newest row
    /// too.
    std::vector<ValueId> m_ringRowLoads;
    std::map<ValueId, bool> m_filled; ///< For each held value, whether a sweep has produced it.
    size_t m_sweep = 0;
    bool m_hasRing = false;
};

} // namespace fuselens
