// Lets the host compiler read resources/reference/*.cuh, the reference's rules, which NVRTC also compiles.
#pragma once

#include "engine/ir/ops.h"

#include <cmath>
#include <cstring>

#define PORTABLE inline
/// Marks a function whose inlined copies would slow NVRTC down.
#define PORTABLE_OUTLINED inline

namespace fuselens::portable {

// CUDA has these two; the C library does not.
double erfinv(double y);
double erfcinv(double y);

#include "resources/reference/formats.cuh"
#include "resources/reference/op_results.cuh"

} // namespace fuselens::portable
