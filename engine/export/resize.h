// The same fusion at another size, without its script.
#pragma once

#include "engine/report/definition.h"

namespace fuselens {

/// Every axis of the inputs that has size `from` gets size `to`, and the shapes that are written in the Definition
/// follow. If the ops do not agree with that, multiples of `from` are scaled too. Layouts keep their order and their
/// gaps. Numbers in arithmetic, such as a mean's divisor, stay. Throws Error(BadInput) where an op refuses the sizes.
Case resized(const Case& source, int64_t from, int64_t to);

} // namespace fuselens
