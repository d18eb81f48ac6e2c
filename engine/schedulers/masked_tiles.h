// Finds the tiles of attention's scores that positions alone mask out, and those that no mask touches, by evaluating
// the function of the scores on intervals. So a causal mask, a sliding window and a block diagonal need no rule of
// their own.
#pragma once

#include "engine/lowering/attention.h"

#include <map>

namespace fuselens {

/// Numbers tiles of columns. Some rows need those from `first` up to `end`, which are at least one. The tiles from
/// `firstInterior` up to `endInterior` have all their columns, and meet TileMask::interiorConditions.
struct TileSpan {
    int64_t first = 0;
    int64_t end = 0;
    int64_t firstInterior = 0;
    int64_t endInterior = 0;
    bool operator==(const TileSpan&) const = default;
};

struct TileMask {
    std::vector<TileSpan> spans; ///< There is one for each tile of rows.
    /// Throughout an interior tile, these conditions have these values, and need not be computed.
    std::map<ValueId, bool> interiorConditions;
};

TileMask findMaskedTiles(const Context& context, const AttentionWork& work, int64_t tileRows, int64_t tileColumns);

} // namespace fuselens
