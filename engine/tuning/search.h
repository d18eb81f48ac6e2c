// The measured search over a SegmentedGraph: which knobs to set, and which cuts are worth a trial.
#pragma once

#include "engine/compiler/link.h"
#include "engine/tuning/trial_timer.h"

namespace fuselens {

/// A digest of the kernels' sources and launch configurations, and of the library calls.
std::string kernelDigestOf(std::span<const CompiledSegment> segments);

struct ScheduleSearch {
    std::vector<SchedulerChoice> schedulers;
    std::vector<ScheduleChoice> choices; ///< A segment that is fastest as it is has none, and no scheduler.
    int candidates = 0;                  ///< This many were tried.
};

/// Starts from `segments`, and in each round changes each segment's scheduler or one of its knobs, while that is faster
/// beyond noise. Equal segments, such as those of repeated layers, are timed once and get the same choices.
ScheduleSearch searchSchedules(const SegmentedGraph& graph, std::vector<CompiledSegment> segments, TrialTimer& timer);

/// Lists values of the Definition after which a forced cut may pay, the smallest first. They are the reductions inside
/// a kernel, and the neighbours of the values that cross a cut already.
std::vector<int> nearbyCuts(const SegmentedGraph& graph);

/// Lists values of the Definition whose cut between two generated kernels might be removed, the largest cut first.
std::vector<int> removableCuts(const SegmentedGraph& graph);

/// Lists the ways to move 16-bit products from cuBLASLt to a generated kernel, or back. Each moves all the products of
/// one shape and kind of segment, as repeated layers have them.
std::vector<std::vector<ImplementationChoice>> otherProductImplementations(const SegmentedGraph& graph);

} // namespace fuselens
