// Arithmetic on host scalars, so that sizes computed by a script are known when it is bound.
#pragma once

#include "engine/ir/dtype.h"

#include <span>

namespace fuselens {

/// The type of a bare Python number, which is Bool, Int, Double or ComplexDouble.
DType naturalTypeOf(const Scalar& value);
/// Computes the named op on operands that are already of `type`. The result is absent where it is left to a kernel.
std::optional<Scalar> foldScalars(std::string_view name, DType type, std::span<const Scalar> operands);
/// A scalar of `type` as a size or a position. A floating one is truncated, unless it is a whole number but for
/// rounding.
int64_t wholeNumberOf(const Scalar& value, DType type);

} // namespace fuselens
