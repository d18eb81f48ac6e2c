// The steps that every reduction scheduler takes to fit a row to threads, and rows to blocks. Each fills in fields of
// the Part's Schedule, unless the options override them.
#pragma once

#include "engine/schedulers/schedule.h"

namespace fuselens {

constexpr int warpThreads = 32;

class Teams {
public:
    Teams(const Context& context, Part& part, const ScheduleOptions& options)
        : context(context), target(context.target), options(options), part(part), frame(part.program.frame),
          footprint(part.footprint), schedule(part.schedule) {}

    const Context& context;
    const Target& target;
    const ScheduleOptions& options;
    Part& part;
    const Frame& frame;
    const Footprint& footprint;
    Schedule& schedule;

    int pick(const char* name, int64_t natural) const { return static_cast<int>(options.pick(name, natural)); }
    int width() const { return part.along.lanes.width; }
    int64_t vectors() const { return part.along.vectors; }
    /// What a thread loads of one row, in one step.
    int loadedBytes() const;

    /// The vectors that a thread should load before it waits, at so many bytes an element.
    int vectorsFor(int bytes) const;
    /// Gives a team the fewest threads that cover `count` vectors with about `each` apiece.
    void fitTeam(int64_t count, int each, int mostThreads);
    /// Adds teams until the block has about `threads`, and is whole warps.
    void fillBlock(int threads);
    /// Starts shifted rows on a coarser boundary, so that warps touch whole sectors, as far as idle threads allow.
    void alignRows();
    /// Makes about `rowBlocks` blocks loop over the rows.
    void loopOverRows(int64_t rowBlocks);
    /// Prefetches about `rows` rows ahead, if they fit in an SM that holds `blocks` blocks.
    void prefetchRows(int64_t rows, int blocks);
    /// For a thread that keeps so many bytes of each of its elements.
    void budgetRegisters(int bytesPerElement);
    /// On one SM, by threads and registers.
    int residentBlocks() const;
    /// Of a thread's row reductions.
    int64_t stateBytes() const;
    /// The shared memory through which the warps of a team, in so many blocks, combine their states.
    int64_t exchangeBytes(int64_t blocks) const;
    /// The blocks of a cluster over which `bytes` must be spread for each to hold at most `limit`.
    int clusterFor(int64_t bytes, int64_t limit) const;
};

} // namespace fuselens
