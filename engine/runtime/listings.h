// Adds PTX and SASS listings to a Report's kernels.
#pragma once

#include "engine/runtime/kernel_compiler.h"

namespace fuselens {

/// Gives every kernel its PTX, and its SASS. Returns false if nvdisasm is neither in a toolkit nor on PATH.
bool addListings(std::vector<SegmentReport>& segments, int arch, KernelCompiler& compiler);

} // namespace fuselens
