// The launcher.cpp of an export: a Plan's steps, written out as calls on resources/standalone/gpu.h.
#pragma once

#include "engine/standalone/inventory.h"

namespace fuselens {

std::string launcherSource(const Case& source, const Plan& plan, const Inventory& inventory);

} // namespace fuselens
