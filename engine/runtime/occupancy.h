// Computes a compiled kernel's theoretical occupancy with NVIDIA's calculator. It needs no GPU.
#pragma once

#include "engine/plan/target.h"
#include "engine/report/report.h"

namespace fuselens {

/// Sets the blocks per SM, the occupancy and its limit of a kernel whose registers are known. They stay absent for an
/// architecture that is newer than the calculator.
void fillOccupancy(KernelReport& kernel, const Target& target);

} // namespace fuselens
