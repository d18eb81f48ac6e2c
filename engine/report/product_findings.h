// The findings on Fuselens's matrix products: those in float32, and attention whose scores pass through memory.
#pragma once

#include "engine/report/report.h"

namespace fuselens {

/// Whether the segment is a library call or a tensor-core kernel. Either loads its operands from memory.
bool computesProduct(const SegmentReport& segment);

std::vector<Finding> findingsOnProducts(const FusionReport& fusion);

} // namespace fuselens
