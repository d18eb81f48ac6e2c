// Seeded random Graphs of views, elementwise ops and reductions, on inputs with random strides and alignments.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens {

struct GraphVariety {
    int mostSteps = 10; ///< A step is a few nodes.
    /// Boundaries, empty tensors, reductions in other types and many of one tensor, scans, sorts, scatters, scalar
    /// arguments, comparisons of a product with its own maximum, and outputs that overwrite inputs.
    bool rareOps = false;
    /// The first steps normalise a middle axis, with an even number of elements inside it. Chance seldom does that.
    bool startsWithMiddleNorm = false;
    /// If given, it is called for most axes of the first input, and its result replaces their size.
    std::function<Size(int64_t size)> openSize;
};

/// No tensor has more than about `mostElements`. One seed gives one Graph on every machine.
Graph randomGraph(uint64_t seed, int64_t mostElements, const GraphVariety& variety = {});

} // namespace fuselens
