// Lets the host compiler read resources/reference/*.cuh, the reference's rules, which NVRTC also compiles.
#pragma once

#include "engine/ir/ops.h"

#include <cmath>
#include <cstring>

// These have internal linkage, because otherwise the linker could pick an unoptimised copy for the interpreter.
#define PORTABLE static inline
/// Marks a function whose inlined copies would slow NVRTC down.
#define PORTABLE_OUTLINED static inline
#define UNROLLED _Pragma("GCC unroll 16")

namespace fuselens::portable {

// CUDA has these two; the C library does not.
double erfinv(double y);
double erfcinv(double y);

#include "resources/reference/formats.cuh"
#include "resources/reference/op_results.cuh"

} // namespace fuselens::portable
