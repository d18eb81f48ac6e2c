// Writes the masks and loads of a vector whose lanes form runs; see engine/schedulers/lane_runs.h. Both functions first
// define the variables that their result uses, with names that end in the value's number.
#pragma once

#include "engine/codegen/kernel_text.h"

namespace fuselens {

/// Returns the mask of the lanes in which the value's guard holds.
std::string insideMaskText(KernelText& kernel, const Vectorised& vectorised, ValueId id);

/// Returns the arguments of `loadRuns` for a Load, which `broadcastRuns` and `copyRunsAsync` take too.
std::string runArgumentsText(KernelText& kernel, const Vectorised& vectorised, ValueId id);

} // namespace fuselens
