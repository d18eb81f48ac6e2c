// The limits on what a script may put in its reader's scratch folder.
#pragma once

#include "engine/platform/files.h"

namespace fuselens {

/// Says what the script has done, if it has passed a limit.
std::optional<std::string> scratchExcess(const ScratchFolder& folder);

} // namespace fuselens
