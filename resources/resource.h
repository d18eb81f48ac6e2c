// Text files of this folder that are compiled into the programs: CUDA, SQL, the HTML report's style sheet, and an
// exported project's fixed files. The icons and themes are Qt resources instead.
#pragma once

#include <string_view>

namespace fuselens {

/// The text of a file, named as in "device/types.cuh". An unknown name throws std::out_of_range.
std::string_view resource(std::string_view name);

} // namespace fuselens
