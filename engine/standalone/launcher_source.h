// Writes an export's launcher.cpp, in which each step of the Plan is a call of resources/standalone/gpu.h or matmul.h.
#pragma once

#include "engine/standalone/inventory.h"

namespace fuselens {

std::string launcherSource(const Case& source, const Plan& plan, const Inventory& inventory);

} // namespace fuselens
