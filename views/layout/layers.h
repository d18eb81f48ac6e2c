// A plain layered layout in linear time. It makes no attempt to avoid crossings: it stands in while Graphviz is slow,
// and for good where Graphviz fails.
#pragma once

#include "views/layout/nesting.h"

namespace fuselens {

/// Each box's layer: the longest path to it, except that a source stands just above its first successor.
std::vector<int> layersOf(const Diagram& flat);

/// Draws a link between placed boxes as one curve. With `isLong`, it bows out sideways, past the boxes in between.
void routeDirectly(const Diagram& flat, Link& link, bool isLong);

void placeInLayers(Diagram& flat, const Spacing& spacing);

} // namespace fuselens
