// Lays out a Diagram one level at a time: each open box's inside alone, then the top level with those boxes grown to
// fit. Graphviz's own clusters take minutes on graphs that this way take a fraction of a second.
#pragma once

#include "views/layout/diagram.h"

namespace fuselens {

struct Spacing {
    double betweenBoxes = 0;
    double betweenLayers = 0;
};

/// Places the boxes, paths and labels of a Diagram that has no nesting, anywhere in the plane.
using Placer = void (*)(Diagram& flat, const Spacing& spacing);

/// Afterwards every position is absolute, and the drawing's top left corner is the origin.
void layOut(Diagram& diagram, Placer place);

} // namespace fuselens
