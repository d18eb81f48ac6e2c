// The rules by which a case regresses. Counts are compared exactly. A time must be slower by the threshold, be
// significantly so on the raw samples, and stay so each time that it is measured again.
#pragma once

#include "app/batch/baseline.h"

#include <functional>

namespace fuselens {

struct GateRules {
    double timeThreshold = 0.05; ///< The share by which a median may grow.
    double hostThreshold = 2;    ///< The share for a host phase, which is one sample on a busy machine.
    size_t comparisons = 1;   ///< The cases of the whole batch, over which the chance of a false alarm is shared out.
    bool expectsTimes = true; ///< It is false when the user has asked for no timing.
};

/// Returns the case's `round`th fresh measurement, counted from 0, or nothing if that failed.
using Remeasure = std::function<std::optional<Digest>(int round)>;

/// Adds findings, notes and the baseline's time to `record`, and marks it if it has regressed. It fails if the
/// baseline has a time that should have been compared and could not be.
void applyGate(CaseRecord& record, const Digest& baseline, const Digest& now, const GateRules& rules,
               const Remeasure& remeasure);

} // namespace fuselens
