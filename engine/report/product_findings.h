// The findings on Fuselens's matrix products: those in float32, and attention whose scores pass through memory.
#pragma once

#include "engine/report/report.h"

namespace fuselens {

std::vector<Finding> findingsOnProducts(const FusionReport& fusion);

} // namespace fuselens
