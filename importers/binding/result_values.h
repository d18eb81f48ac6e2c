// What a fusion returns, for a reader whose script feeds that to another fusion.
#pragma once

#include "engine/report/definition.h"

namespace fuselens {

/// By its position among the results, the memory of each that is dense. Empty for a fusion that would take long.
std::map<int, std::vector<std::byte>> resultValues(const Case& source);

} // namespace fuselens
