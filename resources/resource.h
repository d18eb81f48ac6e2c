// Text files of this folder that are compiled into the programs: device helpers, SQL and HTML templates.
#pragma once

#include <string_view>

namespace fuselens {

/// The text of a file, named as in "device/types.cuh". An unknown name throws std::out_of_range.
std::string_view resource(std::string_view name);

} // namespace fuselens
