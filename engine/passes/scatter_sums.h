// A scatter that adds many values into very few targets, such as the gradient of a token-type embedding, is one masked
// sum for each target. As sums, it needs no sort, fuses with its producers and spreads over the whole GPU.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens {

Graph turnScattersIntoSums(const Graph& graph);

} // namespace fuselens
