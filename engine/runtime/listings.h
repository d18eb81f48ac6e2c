// PTX and SASS, for reading.
#pragma once

#include "engine/runtime/kernel_compiler.h"

namespace fuselens {

/// Gives every kernel its PTX, and its SASS where nvdisasm is in a toolkit or on PATH. False when it is not.
bool addListings(std::vector<SegmentReport>& segments, int arch, KernelCompiler& compiler);

} // namespace fuselens
