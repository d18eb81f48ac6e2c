// Damages JSON, the same way for the same seed. Most changes keep it well formed, to get past the library's parser.
#pragma once

#include <cstdint>
#include <string>

namespace fuselens {

/// Half of the changes fall within `focus`, a JSON pointer.
std::string mutated(const std::string& json, uint64_t seed, const std::string& focus);

} // namespace fuselens
