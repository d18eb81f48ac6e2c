// The same fusion in another floating type, without its script.
#pragma once

#include "engine/report/definition.h"

namespace fuselens {

/// The floating type in which the inputs hold the most bytes. Throws Error(BadInput) if they have none.
DType mainTypeOf(const Case& source);

/// The inputs of the main type get the type `to`, and so does whatever the script makes in it, unless that is Float,
/// in which narrow types are computed. Throws Error(BadInput) where an op refuses the types.
Case retyped(const Case& source, DType to);

} // namespace fuselens
