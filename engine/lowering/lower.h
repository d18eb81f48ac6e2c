// Turns a Region into the Programs of one kernel: one around its reductions, if it has any, and one for each other size
// of tensor that it stores. The Programs do not depend on each other, so they share a launch by block range.
#pragma once

#include "engine/lowering/program.h"
#include "engine/lowering/region.h"

#include <limits>

namespace fuselens {

/// A thread keeps a whole tile in registers, and the kernel has code for each of its elements.
constexpr int64_t maxTileElements = 32;

struct LoweringOptions {
    /// It treats a reduction over outer axes as a row reduction, so that elements can use its result.
    bool outerAsRows = false;
    /// Unless it is 0, the tensors consist of this many small tiles, and one thread computes all of a tile. That suits
    /// unrolled reductions whose results several elements need. The region must have no other reductions.
    Size tiles;
    /// It limits the nodes that are evaluated, each counted once for every place where it is needed.
    int64_t maxEvaluations = std::numeric_limits<int64_t>::max();
    /// It limits the weight of a coordinate; see Form.
    int64_t maxWeight = std::numeric_limits<int64_t>::max();
};

struct LoweringRecipe {
    Region region;
    LoweringOptions options;
};

struct LoweredRegion {
    std::vector<Program> programs;
    std::optional<Refusal> refusal;
};

/// The number of tiles, where a tile is the trailing axes that hold all of the region's unrolled reductions.
Size tileCountOf(const Graph& graph, const Region& region);

LoweredRegion lower(const Context& context, const Region& region, const LoweringOptions& options = {});

} // namespace fuselens
