// The Graph's elementwise ops on operands of any type. Kernels need only implement each op where it is not trivial.
#pragma once

#include "engine/bind/complex.h"

namespace fuselens {

/// A unary op ignores `b`. A result that is the same everywhere may have rank 0.
Parts primitive(Op op, Parts a, Parts b);

} // namespace fuselens
