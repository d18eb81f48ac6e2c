// Each compiler's launches, for one fusion and over a model's whole step.
#pragma once

#include "engine/report/report.h"

namespace fuselens {

struct LaunchCount {
    int64_t count = 0;
    /// There may be more: a library call that was only planned counts as one launch, and a failed fusion as none.
    bool isLowerBound = false;

    void add(const LaunchCount& part, int64_t calls);
    /// "15", or "at least 15"
    std::string text() const;
};

/// Counts the launches of one call.
LaunchCount launchesOfFusion(const FusionReport& fusion, const std::string& compiler);
/// Counts the launches of all the calls of a step's fusions, by compiler. The ops that are left to PyTorch add nothing.
std::map<std::string, LaunchCount> launchesOfStep(const Report& report);
/// Returns "Launches in the step's fusions: 15 by Fuselens, 30 by Inductor. …", or nothing if there is no other
/// compiler.
std::string compareLaunchesOfStep(const Report& report);

} // namespace fuselens
