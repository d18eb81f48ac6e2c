// Estimates a kernel's time from its Programs alone, before they are scheduled. It is quick enough for the segmenter to
// ask about every merge, but takes most accesses to be coalesced. cost_model.h prices the schedule itself.
#pragma once

#include "engine/plan/peak_rates.h"
#include "engine/schedulers/footprint.h"

namespace fuselens {

/// A Program takes as long as the slower of its memory traffic and its arithmetic, which overlap.
struct RoughEstimate {
    double us = 0;      ///< This is the launch, plus the time of each Program.
    double bytesUs = 0; ///< Moving the bytes would take this long by itself.
    /// A clause that says what holds the kernel below the memory limit. It is empty if nothing does.
    std::string bottleneck;
    bool isImpossible = false; ///< No schedule exists, for the reason in `bottleneck`.
};

/// A kernel starts, and waits once for memory, in this time.
constexpr double roughLaunchUs = launchUs + 0.6;

RoughEstimate estimateRoughly(const Context& context, std::span<const Program> programs);

/// The most bytes of one row that the blocks of a cluster can hold between passes.
int64_t rowCapacity(const Target& target, const Footprint& footprint);
/// The most bytes of shared memory that a ring of prefetched rows may take.
int64_t ringCapacity(const Target& target);
/// The most bytes of column accumulators that one block keeps in registers.
int64_t accumulatorCapacity(const Target& target);

} // namespace fuselens
