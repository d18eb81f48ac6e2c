// Turns a Region into the Programs of one kernel: one around its reductions, if it has any, and one for each other size
// of tensor that it stores. The Programs do not depend on each other, so they share a launch by block range.
#pragma once

#include "engine/lowering/program.h"
#include "engine/lowering/region.h"

#include <limits>

namespace fuselens {

struct LoweringOptions {
    /// Treats a reduction over outer axes as a row reduction, so that elements can use its result.
    bool outerAsRows = false;
    /// Of nodes, each counted once for every place where it is needed.
    int64_t maxEvaluations = std::numeric_limits<int64_t>::max();
    /// Of a coordinate; see Form.
    int64_t maxWeight = std::numeric_limits<int64_t>::max();
};

struct LoweredRegion {
    std::vector<Program> programs;
    std::optional<Refusal> refusal;
};

LoweredRegion lower(const Context& context, const Region& region, const LoweringOptions& options = {});

} // namespace fuselens
