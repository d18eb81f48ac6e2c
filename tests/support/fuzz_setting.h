// The environment variables that give a fuzzer other seeds, or more of them, such as FUSELENS_FUZZ_FIRST.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace fuselens {

/// `otherwise` where the variable is unset or empty.
inline uint64_t fuzzSetting(const char* name, uint64_t otherwise) {
    const char* const text = std::getenv(name);
    return text && *text ? std::stoull(text) : otherwise;
}

} // namespace fuselens
