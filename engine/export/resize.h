// The same fusion at another size, without its script.
#pragma once

#include "engine/report/definition.h"

namespace fuselens {

/// Every axis of the inputs that has size `from` gets size `to`, and the shapes that are written in the Definition
/// follow, by its SizeEquations. If the ops do not agree with that, multiples of `from` are scaled too. Layouts keep
/// their order and their gaps. Numbers in arithmetic, such as a mean's divisor, stay. Throws Error(BadInput) where an
/// op refuses the sizes.
Case resized(const Case& source, int64_t from, int64_t to);

/// A size of 1 says nothing about which axes belong together. This lists the inputs that have a 1 at `axis`, as input
/// `slot` has, and the same size after it, as an activation and its gradient do but a weight does not.
std::vector<int> inputsThatShareUnitAxis(const Case& source, int slot, int axis);
/// Gives that axis of those inputs the size `to`. An input that has it merged with the next axis grows too, where the
/// ops need that. Throws as `resized` does.
Case withUnitAxisGrown(const Case& source, const std::vector<int>& inputs, int axis, int64_t to);

} // namespace fuselens
