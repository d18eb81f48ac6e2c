// The parts of an attention kernel that do not depend on how its tiles are loaded and multiplied. The value writer
// supplies the function of the scores. In the kernel, product n has `scoresn`, and result n has `weightsn` and `sumsn`.
#pragma once

#include "engine/codegen/value_writer.h"
#include "engine/schedulers/attention.h"

namespace fuselens {

class AttentionWriter {
public:
    AttentionWriter(KernelText& kernel, const AttentionWork& work, const AttentionSchedule& schedule);

    KernelText& kernel;
    SourceWriter& out;
    const AttentionWork& work;
    const AttentionSchedule& schedule;

    /// The type of the matrices' elements.
    std::string_view typeText() const;
    /// A tile of this view or result has that many columns in shared memory and in registers.
    int64_t tileWidthOf(NodeId matrices) const;
    /// Notes how the kernel moves a view's or a result's rows.
    void reportAccess(NodeId matrices, bool isStore, std::string how);

    /// Declares the table `spans`, if a mask makes the tiles of rows differ.
    void declareSpans();
    /// Defines `group`, `firstRow` and `blockSpan` for the work item with this number.
    void defineWorkItem(const std::string& number);
    /// Defines `span`, for the rows of `warpgroup` if there are warpgroups. It declares the sums, and computes what
    /// stays the same along a row.
    void beginRows();
    /// Declares and loads the values that are the same for a whole column of `tile`, well before they are needed.
    void declareColumnValues();
    void loadColumnValues();
    /// Turns the scores of `tile` into weights, in place.
    void weighScores();
    /// Rescales the sums if the softmax needs that, and narrows the weights.
    void prepareProducts();
    void storeResults();

    /// The address of a row of the current group's matrix, which may be a view.
    std::string rowAddress(NodeId matrices, const std::string& row, bool isWritten);

private:
    /// The values with this dependence that come from memory, and that values of single elements use.
    std::vector<ValueId> findHoisted(Dependence dependence) const;
    std::string fragmentText(bool isRow, const std::string& element, int64_t elements);
    std::string heldTypeOf(ValueId id) const;
    /// Opens a loop over the thread's elements, and gives a writer for which the hoisted values are defined.
    ValueWriter openElementLoop(const std::vector<ValueId>& wanted, bool isInterior);
    void writeFunction(bool isInterior);

    const Program& m_program;
    const Graph& m_graph;
    ValueWriter m_values;
    std::vector<ValueId> m_wanted; ///< These are the weights and the factors.
    std::vector<ValueId> m_perRow;
    std::vector<ValueId> m_perColumn;
};

// Each pipeline writes the whole body of a kernel.
void writeWarpPipeline(AttentionWriter& writer);
void writeWarpgroupPipeline(AttentionWriter& writer);

} // namespace fuselens
