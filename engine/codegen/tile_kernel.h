// The skeleton of a transpose. Tensors of the other layout enter and leave through a tile in shared memory, read and
// written along the rows; in between, the element code runs along the columns.
#pragma once

#include "engine/codegen/kernel_text.h"
#include "engine/schedulers/schedule.h"

namespace fuselens {

/// Writes a Part's code, given the variable `block`.
void writeTileKernel(KernelText& kernel, const Part& part);

} // namespace fuselens
