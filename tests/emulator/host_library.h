// Generated CUDA to a sanitised shared library for the emulator's host process.
#pragma once

#include "tests/emulator/emulator.h"

#include <span>

namespace fuselens::emulator {

/// Writes a library at `path` whose `emulatedKernels` are `kernels`, in order; from the cache, when it has them.
void buildHostLibrary(std::span<const KernelReport* const> kernels, Contraction contraction, const std::string& path);

} // namespace fuselens::emulator
