// Adds PTX and SASS listings to a Report's kernels, with the line of CUDA that each instruction came from.
#pragma once

#include "engine/report/report.h"

namespace fuselens {

/// Returns the nvdisasm that listings are made with. Throws ErrorKind::Missing if there is none.
std::string findDisassembler();

/// Gives every kernel its PTX, and its SASS. Returns false if nvdisasm is missing, or too old for a kernel.
bool addListings(std::vector<SegmentReport>& segments, int arch);

} // namespace fuselens
