// Gives the Target to plan for, either from an architecture's name or from a GPU of this machine.
#pragma once

#include "engine/plan/target.h"

#include <string_view>
#include <vector>

namespace fuselens {

/// Returns a typical GPU of an architecture such as "sm_90". An unknown name is bad input.
Target targetNamed(std::string_view name);
/// Lists the names that targetNamed() knows, oldest first.
std::vector<std::string> targetNames();
/// Returns a name such as "sm_90".
std::string archName(int arch);
/// Returns the name that a kernel must be compiled for. That is "sm_90a" if it uses `wgmma`, whose PTX runs on no later
/// GPU.
std::string archNameFor(std::string_view source, int arch);

/// Reads the properties of a GPU of this machine, without making a context. Throws ErrorKind::Missing where there is no
/// such GPU, or it is too old.
Target targetOfGpu(int ordinal = 0);

} // namespace fuselens
