// Finishes column reductions after the row loop: across the row groups of a block through shared memory, then across
// blocks through partial results in fixed slots, merged by each tile's last block or by a second kernel.
#pragma once

#include "engine/codegen/row_storage.h"

namespace fuselens {

/// The threads' states are in RowCode::columnSum. This may add a later kernel.
void writeColumnSums(const RowCode& code, const ValueWriter& values);

/// Lets only the last of `blocks` blocks go on. There are `groups` such sets, and `group` names this block's.
void writeLastArrival(KernelText& kernel, Size groups, const std::string& group, int64_t blocks);

} // namespace fuselens
