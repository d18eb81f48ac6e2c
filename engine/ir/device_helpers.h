// Chooses the files of resources/device to paste in front of a kernel. NVRTC parses them for every kernel and users
// read them, so a kernel gets only those that it needs.
#pragma once

#include <string>
#include <string_view>

namespace fuselens {

/// The helpers that `kernelBody` names, and those that they name, in an order that compiles. Each ends in a blank line.
std::string helpersFor(std::string_view kernelBody);
/// Counts the lines of generated source, in which every line ends in a newline.
int lineCount(std::string_view source);

} // namespace fuselens
