// Writes an export's manifest.json, which holds all that a program needs to launch the kernels.
#pragma once

#include "engine/standalone/inventory.h"

namespace fuselens {

/// The kernels' files end in `extension`.
std::string manifestOf(const Case& source, const Plan& plan, const Inventory& inventory, int arch,
                       const std::string& extension);

} // namespace fuselens
