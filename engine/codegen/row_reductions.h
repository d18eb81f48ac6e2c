// Writes the reductions along a row: within a thread, then across its team by shuffles and shared memory, then across
// the blocks of a cluster or of a split row. Reduction n's running state is the variable rn.
#pragma once

#include "engine/codegen/row_storage.h"

namespace fuselens {

class RowReductions {
public:
    RowReductions(KernelText& kernel, const Part& part, const RowNames& names);

    /// Before any row.
    void prepare(const ValueWriter& values);
    /// Before a sweep.
    void declare(const ValueWriter& values, const Sweep& sweep);
    void beginVector(const Sweep& sweep, const std::string& lane, VectorWork& work);
    void endVector(const Sweep& sweep);
    /// After a sweep: defines its results in every thread of the team. Of a split row, only the last block goes on.
    void combine(ValueWriter& values, const Sweep& sweep, bool isFirst);

private:
    /// The sweep's row reductions that have a state of their own.
    std::vector<ValueId> statesOf(const Sweep& sweep) const;
    /// Slots that each team needs for each state; 0 if shuffles do.
    int slotsPerTeam() const;
    void exchange(const std::vector<ValueId>& states);
    void gatherBlocks(const ValueWriter& values, const std::vector<ValueId>& states);

    KernelText& m_kernel;
    SourceWriter& m_out;
    const Part& m_part;
    const Program& m_program;
    const Schedule& m_schedule;
    const RowNames& m_names;
    std::map<ValueId, ValueId> m_peaks; ///< A maximum, and the sum of exponentials whose state already has it.
};

} // namespace fuselens
