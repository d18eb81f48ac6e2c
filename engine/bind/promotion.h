// nvFuser's type promotion, which differs from PyTorch's: a scalar of a higher kind brings its own width.
#pragma once

#include "engine/bind/value.h"

namespace fuselens {

/// A higher kind can hold every lower one.
enum class NumberKind { Boolean, Integer, Floating, Complex };

NumberKind kindOf(DType type);
/// The complex type that holds a floating type.
DType complexTypeOf(DType type);
/// What a cast to `type` makes of a value whose `scalar` is known.
Scalar scalarAs(const ValueInfo& value, DType type);
/// The operands' common type. Narrow floating types are not yet widened.
DType promote(std::span<const ValueInfo* const> operands);
/// The type in which a floating op works on `type`: Float for narrow types, integers and Bool.
DType floatingTypeOf(DType type);

} // namespace fuselens
