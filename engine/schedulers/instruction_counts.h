// Estimates the machine instructions that the CUDA compiler makes of a Program's values and indices.
#pragma once

#include "engine/schedulers/schedule.h"

namespace fuselens {

struct InstructionCount {
    double all = 0;
    double integer = 0; ///< These are among them. The integer lanes also compare, select and convert floats.

    InstructionCount& operator+=(const InstructionCount& more);
    InstructionCount operator*(double times) const { return {all * times, integer * times}; }
};

/// Work that depends on the row alone, or on the column alone, is done once for so many of a thread's vectors.
struct Reuse {
    double ofRow = 1;
    double ofColumn = 1;

    /// The share of such work that falls to one vector.
    double shareOf(Dependence dependence) const;
};

/// The loads and stores that pass through a tile, whose indices a thread works out for vectors across the rows.
struct TiledAccesses {
    const Vectorised* vectors = nullptr;
    std::vector<ValueId> loads;
    std::vector<int> stores;
    Reuse reuse;
};

/// The instructions that a thread spends on one vector in a pass: its values, its indices and its reductions' terms.
InstructionCount vectorInstructions(const Context& context, const ScheduledProgram& part, const RowPass& pass,
                                    const Reuse& reuse, const TiledAccesses& tiled);
/// The instructions that each thread spends on the values that depend on just this: the row, or nothing.
InstructionCount scalarInstructions(const Context& context, const Program& program, Dependence dependence);

/// Merging two states of a reduction takes as long as merging this many plain sums.
double mergedWords(const Node& reduction);

/// Counts a multiply-add as two, and any other floating op or term of a reduction as one. Row products are left out.
double flopsOf(const Program& program);

} // namespace fuselens
