// The skeleton for products of narrow matrices. Each thread owns one column of a row; before a product its team shares
// the row through shared memory, and each thread multiplies it by its own column of the weights.
#pragma once

#include "engine/codegen/kernel_text.h"
#include "engine/schedulers/schedule.h"

namespace fuselens {

/// Writes a Part's code, given the variable `block`.
void writeProductKernel(KernelText& kernel, const Part& part);

} // namespace fuselens
