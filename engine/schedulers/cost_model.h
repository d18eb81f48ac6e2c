// Estimates of kernel time, for deciding what to fuse. They rank choices; they are never shown as measurements.
#pragma once

#include "engine/report/statistics.h"
#include "engine/schedulers/footprint.h"

namespace fuselens {

/// One kernel's time. A Program takes as long as the slower of its memory traffic and its arithmetic, which overlap.
struct Estimate {
    double us = 0;           ///< This is the launch, plus the time of each Program.
    double bytesUs = 0;      ///< Moving the bytes would take this long by itself.
    double arithmeticUs = 0; ///< So would the arithmetic.
    double launchUs = 0;
    /// A clause that says what holds the kernel below the memory limit. It is empty if nothing does.
    std::string bottleneck;
    bool isImpossible = false; ///< No schedule exists, for the reason in `bottleneck`.
};

Estimate estimate(const Context& context, std::span<const Program> programs);

/// "24.4 µs: bytes 22.4, arithmetic 3.1, launch 2.0", and then any bottleneck.
std::string estimateText(const Estimate& estimate);

/// The most bytes of one row that the blocks of a cluster can hold between passes.
int64_t rowCapacity(const Target& target, const Footprint& footprint);
/// The most bytes of shared memory that a ring of prefetched rows may take.
int64_t ringCapacity(const Target& target);
/// The most bytes of column accumulators that one block keeps in registers.
int64_t accumulatorCapacity(const Target& target);

} // namespace fuselens
