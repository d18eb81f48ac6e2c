// Graphviz's dot as a Placer. The library is not thread safe, cannot be interrupted and may exit on an error, so only
// fuselens-layout links it.
#pragma once

#include "views/layout/nesting.h"

namespace fuselens {

/// Throws an internal Error if Graphviz reports one.
void placeWithGraphviz(Diagram& flat, const Spacing& spacing);

} // namespace fuselens
