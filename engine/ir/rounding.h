// Scalars as values of an element type, on the host: converting to the type, and its bytes in memory.
#pragma once

#include "engine/ir/dtype.h"

namespace fuselens {

/// What a fusion's cast to `type` gives, as that kind of Scalar; docs/script-support.md has the rules. A complex value
/// loses its imaginary part, except to Bool.
Scalar convert(Scalar value, DType type);

/// The value, or its real part.
double realOf(const Scalar& value);
/// The value, converted to Int.
int64_t integerOf(const Scalar& value);

/// Element `index` of an aligned array of `type`.
Scalar loadElement(DType type, const void* memory, int64_t index = 0);
/// Converts the value to `type`, and stores it as that element.
void storeElement(DType type, void* memory, int64_t index, const Scalar& value);

} // namespace fuselens
