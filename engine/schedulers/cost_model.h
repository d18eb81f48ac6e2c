// Estimates of kernel time, for deciding what to fuse. They rank choices; they are never shown as measurements.
#pragma once

#include "engine/schedulers/footprint.h"

namespace fuselens {

/// The least that one more kernel adds: its start, its tail, and a first miss in memory.
constexpr double launchUs = 2.0;

struct Estimate {
    double us = 0;
    /// What holds the Program below the memory limit, as a clause; empty if nothing does.
    std::string handicap;
    /// No schedule exists, for the reason in `handicap`.
    bool impossible = false;
};

/// Without the launch.
Estimate estimate(const Context& context, const Program& program);

/// The most bytes of one row that the blocks of a cluster can hold between sweeps.
int64_t rowCapacity(const Target& target, const Footprint& footprint);
/// The most bytes of column accumulators that one block keeps in registers.
int64_t accumulatorCapacity(const Target& target);

} // namespace fuselens
