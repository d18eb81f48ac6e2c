// Counts the sectors and cache lines that a warp touches in one access. It evaluates the offsets of one warp's threads,
// so it holds for any index, whatever reshapes and slices are folded into it.
#pragma once

#include "engine/schedulers/vectorise.h"

namespace fuselens {

/// An SM's L1 serves one line of this size in a cycle, however little of it a warp uses.
constexpr int lineBytes = 128;

/// How a warp's threads lie in the iteration space. Each takes one vector. `run` threads take neighbouring vectors, and
/// the next thread starts again in the next row, or in the next column where lanes run along rows.
///
/// For example, row groups of 8 threads have a run of 8, so a warp covers 4 rows. Where neighbouring threads take
/// neighbouring rows, the run is 1.
struct WarpShape {
    Lanes lanes;
    int64_t run = 1;
};

/// The figures are for one vector in each thread, summed over the instructions that it takes.
struct WarpTraffic {
    int instructions = 1;
    double lines = 0;
    double sectors = 0;
    double fewestSectors = 0;   ///< So many would hold the same elements if they lay side by side.
    double distinctSectors = 0; ///< A sector that several of the instructions touch counts once.
    int64_t threadStrideBytes = 0;
};

/// The offset is in terms of the Program's row and column. A gather's positions are taken to be random.
WarpTraffic trafficOf(const Context& context, const Program& program, const WarpShape& warp, Index offset,
                      const Access& access, int elementBytes);

/// Returns the sectors that so many neighbouring elements of a flat run span, for each of them.
double sectorsPerElement(const Context& context, const Program& program, Index offset, int elementBytes,
                         int64_t elements);

/// Estimates the share of the iteration space in which the guard holds.
double shareWithin(const Context& context, const Program& program, const Guard& guard);

} // namespace fuselens
