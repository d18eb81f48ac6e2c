// The GPUs that can be planned for by name, with none present, and the one that is.
#pragma once

#include "engine/plan/target.h"

#include <string_view>
#include <vector>

namespace fuselens {

/// A typical GPU of an architecture such as "sm_90". An unknown name is bad input.
Target targetNamed(std::string_view name);
/// Those that targetNamed() knows, oldest first.
std::vector<std::string> targetNames();
/// "sm_90"
std::string archName(int arch);

/// The properties of a GPU of this machine, read without making a context. Throws ErrorKind::Missing where there is no
/// such GPU, or it is too old.
Target targetOfGpu(int ordinal = 0);

} // namespace fuselens
