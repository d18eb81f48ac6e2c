// Compiles one source with NVRTC. These calls are thread-safe, and throw ErrorKind::Missing if NVRTC is absent.
#pragma once

#include "engine/runtime/kernel_compiler.h"

namespace fuselens {

/// Returns a version such as "13.0".
std::string nvrtcVersionText();

/// Describes everything, apart from the source, that the result of compileWithNvrtc() depends on.
std::string nvrtcSettings(int arch);

enum class LineInformation { Omitted, Kept };

/// Throws an internal Error with the compiler's log if the source does not compile.
CompiledKernel compileWithNvrtc(const std::string& name, const std::string& source, int arch,
                                LineInformation lines = LineInformation::Omitted);

} // namespace fuselens
