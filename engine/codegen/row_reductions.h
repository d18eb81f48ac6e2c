// Writes the reductions along a row: within a thread, then across its row group by shuffles and shared memory, then
// across the blocks of a cluster or of a split row. Reduction n's running state is the variable rn. Where a thread's
// rows lie across lanes, it is an array with a state for each of them.
#pragma once

#include "engine/codegen/row_values.h"

namespace fuselens {

class RowReductions : RowCode {
public:
    explicit RowReductions(const RowCode& code);

    /// Declares the slots in shared memory, before any row.
    void prepare(const ValueWriter& values);
    /// Declares a pass's running states.
    void declare(const ValueWriter& values, const RowPass& pass);
    void beginVector(const ValueWriter& values, const RowPass& pass, const std::string& lane, VectorWork& work);
    void endVector(const RowPass& pass);
    /// Defines a pass's results in every thread of the row group. Where a row is split, only its last block goes on.
    void combine(ValueWriter& values, RowValues& rowValues, const RowPass& pass, bool isFirst);

private:
    /// The pass's row reductions that have a state of their own.
    std::vector<ValueId> statesOf(const RowPass& pass) const;
    /// The slots that each row group needs for each state, or 0 if shuffles are enough.
    int slotsPerRowGroup() const;
    /// The state of the current lane's row.
    std::string stateOf(ValueId id) const;
    void exchangeAcrossLanes(const std::vector<ValueId>& states);
    void exchange(const std::vector<ValueId>& states);
    void gatherBlocks(const ValueWriter& values, const std::vector<ValueId>& states);

    std::map<ValueId, ValueId> m_peaks; ///< It maps a maximum to the sum of exponentials whose state already holds it.
};

} // namespace fuselens
