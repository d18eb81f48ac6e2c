// Estimates the machine instructions that the CUDA compiler makes of a Program's values and indices.
#pragma once

#include "engine/schedulers/schedule.h"

namespace fuselens {

/// The instructions that compute one element of a value. A load's are left to its access.
double instructionsOf(const Context& context, const Program& program, const Value& value);

struct InstructionCount {
    double all = 0;
    double integer = 0; ///< These are among them: indices, masks and random numbers.
};

/// The loads and stores that pass through a tile, whose indices a thread works out for vectors across the rows.
struct TiledAccesses {
    const Vectorised* vectors = nullptr;
    std::vector<ValueId> loads;
    std::vector<int> stores;
};

/// The instructions that a thread spends on one vector in a pass: its values, its indices and its reductions' terms.
InstructionCount vectorInstructions(const Context& context, const ScheduledProgram& part, const RowPass& pass,
                                    const TiledAccesses& tiled);

/// Merging two states of a reduction takes as long as merging this many plain sums.
double mergedWords(const Node& reduction);

/// Counts a multiply-add as two, and any other floating op or term of a reduction as one. Row products are left out.
double flopsOf(const Program& program);

} // namespace fuselens
