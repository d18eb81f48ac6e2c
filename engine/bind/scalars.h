// Arithmetic on host scalars, so that sizes computed by a script are known when it is bound.
#pragma once

#include "engine/ir/dtype.h"

#include <span>

namespace fuselens {

/// Bool, Int, Double or ComplexDouble.
DType naturalTypeOf(const Scalar& value);
/// The op on operands that are already of `type`. Absent for the ops and values that are left to a kernel.
std::optional<Scalar> foldScalars(std::string_view op, DType type, std::span<const Scalar> operands);

} // namespace fuselens
