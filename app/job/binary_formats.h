// Names a binary file that was given as a script, and says what to do. The reader's source/other_formats.py does the
// same for text.
#pragma once

#include <filesystem>

namespace fuselens {

/// Throws Error(BadInput) for a file that cannot be read, is in a known binary format, or is too large for a script.
void requireScriptFile(const std::filesystem::path& path);

} // namespace fuselens
