// The skeleton of every fused kernel but a transpose or a row product: teams of threads sweep rows, reduce between
// sweeps, and add up columns on the way. A pointwise kernel is one row with one sweep.
#pragma once

#include "engine/codegen/column_sums.h"

namespace fuselens {

/// Writes a Part's code, given the variable `block`. Returns what a second kernel must finish, if anything.
std::optional<ColumnPartials> writeRowKernel(KernelText& kernel, const Part& part);

} // namespace fuselens
