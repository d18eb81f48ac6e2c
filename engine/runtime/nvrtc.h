// One source through NVRTC, from any thread. These calls throw ErrorKind::Missing where NVRTC is absent.
#pragma once

#include "engine/runtime/kernel_compiler.h"

namespace fuselens {

/// "13.0"
std::string nvrtcVersionText();

/// Everything but the source that decides what compileWithNvrtc() gives.
std::string nvrtcSettings(int arch);

/// A source that does not compile is an internal Error, with the compiler's log.
CompiledKernel compileWithNvrtc(const std::string& name, const std::string& source, int arch);

} // namespace fuselens
