// The parts of an attention kernel that do not depend on how its tiles are loaded and multiplied. In the kernel,
// product n has `scoresn`, and result n has `weightsn` and `sumsn`.
#pragma once

#include "engine/codegen/attention/score_writer.h"

namespace fuselens {

class AttentionWriter {
public:
    /// Where a mask is scanned, `spansBuffer` holds what the scan found.
    AttentionWriter(KernelText& kernel, const AttentionWork& work, const AttentionSchedule& schedule, int spansBuffer);

    KernelText& kernel;
    SourceWriter& out;
    const AttentionWork& work;
    const AttentionSchedule& schedule;
    ScoreWriter scores;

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
    /// Turns the scores of `tile` into weights, in place.
    void weighScores();
    /// Rescales the sums if the softmax needs that, and narrows the weights.
    void prepareProducts();
    void storeResults();

    /// The address of a row of the current group's matrix, which may be a view.
    std::string rowAddress(NodeId matrices, const std::string& row, bool isWritten);

private:
    const Program& m_program;
    const Graph& m_graph;
    int m_spansBuffer;
};

GeneratedKernel generateMaskScan(KernelText& kernel, const AttentionWork& work, const AttentionSchedule& schedule,
                                 int spansBuffer);

// Each pipeline writes the whole body of a kernel.
void writeWarpPipeline(AttentionWriter& writer);
void writeWarpgroupPipeline(AttentionWriter& writer);

} // namespace fuselens
