// The same fusion at another size or in another type, without its script.
#pragma once

#include "engine/report/definition.h"

namespace fuselens {

/// Every axis of the inputs that has size `from` gets size `to`, and the shapes that are written in the Definition
/// follow. If the ops do not agree with that, multiples of `from` are scaled too. Layouts keep their order and their
/// gaps. Numbers in arithmetic, such as a mean's divisor, stay. Throws Error(BadInput) where an op refuses the sizes.
Case resized(const Case& source, int64_t from, int64_t to);

/// The floating type in which the inputs hold the most bytes. Throws Error(BadInput) if they have none.
DType mainTypeOf(const Case& source);

/// The inputs of the main type get the type `to`, and so does whatever the script makes in it, unless that is Float,
/// in which narrow types are computed. Throws Error(BadInput) where an op refuses the types.
Case retyped(const Case& source, DType to);

} // namespace fuselens
