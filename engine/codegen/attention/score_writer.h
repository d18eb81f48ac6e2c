// Writes the function between attention's products, through the value writer, as a loop over a thread's elements of a
// tile. What does not differ from element to element is computed before that loop, and loads start before the products.
#pragma once

#include "engine/codegen/value_writer.h"
#include "engine/schedulers/attention.h"

namespace fuselens {

class ScoreWriter {
public:
    ScoreWriter(KernelText& kernel, const AttentionWork& work, const AttentionSchedule& schedule);

    /// The row of the thread's element `i`, which may lie beyond the matrix.
    std::string rowText(int64_t elements);

    /// Defines what stays the same along a row.
    void beginRows();
    /// Declares, and later starts, the loads for `tile`.
    void declareLoads();
    void startLoads();
    /// Replaces the scores of `tile` by their function.
    void applyFunction();
    /// Multiplies the softmax's weights by this value.
    void applyFactor(ValueId factor);

private:
    /// The values with this dependence that come from memory, and that values of single elements use.
    std::vector<ValueId> findHoisted(Dependence dependence) const;
    /// The expression for a value that the loop over the elements is given, and otherwise nothing.
    std::string givenText(ValueId id, bool isInterior) const;
    std::vector<ValueId> neededBy(const std::vector<ValueId>& wanted, bool isInterior) const;
    std::string heldTypeOf(ValueId id) const;
    std::string fragmentText(bool isRow, int64_t elements);
    void defineRow(int64_t elements);
    void loadFragment(ValueId id);
    /// Whether one call of Philox serves elements along a row, or down a column. It is absent if it serves neither.
    std::optional<bool> drawsRunAlongRow(ValueId id) const;
    void drawFragment(ValueId id);
    /// Opens the loop over the elements, and gives a writer that has defined the wanted values.
    ValueWriter openElementLoop(const std::vector<ValueId>& wanted, bool isInterior);
    void writeFunction(bool isInterior);

    KernelText& m_kernel;
    SourceWriter& m_out;
    const AttentionWork& m_work;
    const AttentionSchedule& m_schedule;
    const Program& m_program;
    ValueWriter m_values;
    bool m_hasInterior;
    std::vector<ValueId> m_weights;
    std::vector<ValueId> m_wanted; ///< These are the weights and the factors.
    std::vector<ValueId> m_perRow;
    std::vector<ValueId> m_perColumn;
    std::vector<ValueId> m_earlyFragments; ///< These vector loads are needed by most tiles.
    std::vector<ValueId> m_edgeFragments;  ///< No interior tile needs these.
};

/// Limits a position to the last of `extent`, if it may exceed that.
std::string clampedText(const std::string& position, int64_t extent, bool mayExceed = true);

} // namespace fuselens
