// A second shape for a Case, with which to measure what a new shape costs.
#pragma once

#include "engine/bind/inputs.h"

namespace fuselens {

/// The Case's inputs with a batch that is smaller by one, so that they fit in the same memory. The batch is the first
/// leading size that the Definition leaves open, in every input that has it so. Nothing when there is none above 2,
/// since a size of 1 would be another kind of fusion. The Definition may yet refuse these inputs.
std::optional<std::vector<InputDescription>> withSmallerBatch(const Case& source);

} // namespace fuselens
