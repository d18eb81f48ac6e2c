// The timing table: a total for each contender, then their kernels one by one.
#pragma once

#include "views/model/shown_fusion.h"
#include "views/model/table_model.h"

namespace fuselens {

constexpr int timingNameColumn = 1;

std::vector<Column> timingColumns();
/// A row's key is its position.
struct TimingRows {
    std::vector<TableRow> rows;
    std::vector<int> segments; ///< For each row; -1 unless it is one of Fuselens's kernels.
};
TimingRows timingRowsOf(const FusionReport& fusion);

} // namespace fuselens
