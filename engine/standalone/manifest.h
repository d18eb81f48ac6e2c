// The manifest.json of an export: all that a program needs to launch the kernels. docs/export.md lists its keys.
#pragma once

#include "engine/standalone/inventory.h"

namespace fuselens {

/// The kernels' files end in `extension`.
std::string manifestOf(const Case& source, const Plan& plan, const Inventory& inventory, int arch,
                       const std::string& extension);

} // namespace fuselens
