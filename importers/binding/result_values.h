// Computes a fusion's results in the reader, for a script that passes them to another fusion.
#pragma once

#include "engine/report/definition.h"

namespace fuselens {

/// Maps the position of each dense result to its bytes. It is empty for a fusion that would take long to compute.
std::map<int, std::vector<std::byte>> resultValues(const Case& source);

} // namespace fuselens
