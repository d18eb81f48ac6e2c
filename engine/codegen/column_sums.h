// Finishes column reductions after the row loop: across the teams of a block through shared memory, then across blocks
// through partial results in fixed slots, merged by each tile's last block or by a second kernel.
#pragma once

#include "engine/codegen/row_storage.h"

namespace fuselens {

/// The buffer of each column reduction's partial states, which are row blocks × columns.
using ColumnPartials = std::vector<int>;

/// Column reduction n's states are in sumsn[vector][lane]. Returns what a second kernel must finish, if anything.
std::optional<ColumnPartials> writeColumnSums(KernelText& kernel, const Part& part, const RowNames& names,
                                              const ValueWriter& values);

GeneratedKernel writeFinishKernel(KernelText& kernel, const Part& part, const ColumnPartials& partials);

/// Lets only the last of `blocks` blocks go on. There are `groups` such sets, and `group` names this block's.
void writeLastArrival(KernelText& kernel, int64_t groups, const std::string& group, int64_t blocks);

} // namespace fuselens
