// How attention is spread over blocks. A work item is one tile of rows of one matrix, past which the tiles of columns
// are streamed. For example, 128 heads of 2,048 queries make 2,048 items of 128 rows, and under a causal mask those
// need from 1 to 16 tiles of 128 keys.
#pragma once

#include "engine/schedulers/mask_terms.h"
#include "engine/schedulers/masked_tiles.h"
#include "engine/schedulers/schedule.h"

namespace fuselens {

struct AttentionSchedule {
    struct RowTile {
        int64_t number = 0;
        TileSpan span;
        std::vector<TileSpan> warpgroupSpans; ///< With wgmma, each 64 rows have their own, within `span`.
    };

    bool usesWgmma = false; ///< Otherwise it uses mma.sync.
    int tileRows = 0;
    int tileColumns = 0;
    int stages = 1;         ///< Shared memory holds this many tiles of each streamed matrix.
    int residentStages = 1; ///< With 2, the next item's resident tiles load while this one's are in use.
    bool overlaps = false;  ///< A warpgroup computes one tile's weights during the previous tile's second product.
    int registers = 0;
    int columnBlocks = 1; ///< This many blocks share an item's span. With wgmma it is 1.
    int64_t blocks = 1;
    int64_t sectionGroups = 1;                  ///< See WorkItem in resources/device/attention.cuh.
    std::vector<RowTile> rowTiles;              ///< The longest span comes first.
    std::map<ValueId, bool> interiorConditions; ///< An addend among these is 0.
    std::optional<StoredMask> storedMask; ///< A kernel scans it, and finds spans that replace those of `rowTiles`.
    std::vector<ValueId> vectorLoads;     ///< These loads of one element for each score move 16 bytes at a time.

    int multiplyingThreads() const;
    int warpgroups() const;
    int spansPerRowTile() const;
    int multiplierRegisters() const;
    /// The columns of a tile that holds rows of this width.
    int64_t tileWidthOf(int64_t width) const;
    bool hasEqualSpans() const;
    bool hasInteriorTiles() const;
    LaunchShape launch() const;
};

/// Also fills in the segment's scheduler, reason, schedule fields, knobs and FLOPs.
AttentionSchedule scheduleAttention(const Context& context, const AttentionWork& work, const ScheduleOptions& options,
                                    SegmentReport& segment);

/// Whether the index counts up by 1 along each row, or down each column, and starts each at a multiple of `group`.
bool runsInAlignedGroups(const Context& context, const IterationSpace& space, Index index, bool isAlongRow, int group);

/// The bytes of a tensor that the kernel needs, counting each once.
int64_t bytesReadByAttention(const Context& context, const AttentionWork& work, NodeId tensor);

/// The batch axes along which a view of matrices has elements of its own.
Axes mappedBatchAxesOf(const Context& context, NodeId matrices);
/// Those axes and the matrices' two, with no buffer yet. It is absent if TMA cannot read the view.
std::optional<TensorRef> mappedTensorOf(const Context& context, NodeId matrices);

} // namespace fuselens
