// A Plan as the Report shows it.
#pragma once

#include "engine/plan/plan.h"

namespace fuselens {

/// Fills the ops, outputs, segments, cuts, counts and host phases of a fusion whose source is set.
void describePlan(const Plan& plan, FusionReport& fusion);
/// Sets the fusion's floor again, once its copy has been timed.
void describeFloor(const Plan& plan, FusionReport& fusion);

} // namespace fuselens
