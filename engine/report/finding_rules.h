// The findings that follow from a Report alone, and the pieces that the planner's findings share with them. Gains are
// not yet limited to the time lost; `rankFindings` does that.
#pragma once

#include "engine/report/findings.h"

namespace fuselens {

/// A smaller share of a fusion's time is within the cost model's error, so it makes no finding.
constexpr double leastGainShare = 0.05;

std::vector<Finding> findingsFromReport(const FusionReport& fusion, const std::string& compiler);

/// Returns how much longer a warm call keeps the host busy than the GPU, if that is enough to matter.
std::optional<double> hostExcessUs(const FusionReport& fusion, const std::string& compiler);

/// Returns the choices that Fuselens's kernels follow: a what-if's, or else a tuning's.
WhatIf choicesInForce(const FusionReport& fusion);
/// Returns the experiment that gives a segment its default schedule back, if a choice has changed it.
std::optional<Finding::Experiment> undoSchedule(const FusionReport& fusion, int segment);
/// Returns the experiment that removes the cuts which carry these ops, and undoes any choice that forces them.
Finding::Experiment removeCuts(const FusionReport& fusion, const std::vector<int>& ops);

/// Every compiler cuts around most matrix products, so such a cut is a finding only once it is known to be removable.
bool bordersProduct(const Compilation& compilation, const CutReport& cut);
/// Cuts between the same schedulers that blame the same kind of op, as those of repeated layers do, make one finding.
std::vector<std::vector<const CutReport*>>
groupCuts(const FusionReport& fusion, const std::vector<const CutReport*>& cuts, const Compilation& compilation);
/// Describes one such group. Its gain is the cuts' bytes and launches, and it has no experiment yet.
Finding findingOfCuts(const FusionReport& fusion, const std::string& compiler,
                      const std::vector<const CutReport*>& cuts);

} // namespace fuselens
