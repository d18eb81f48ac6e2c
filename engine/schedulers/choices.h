// What a what-if or a tuner asks about a segment's knobs. Both work from the SegmentReport of a planned segment.
#pragma once

#include "engine/schedulers/schedule.h"

namespace fuselens {

/// A field that the schedule leaves out is 0.
int64_t valueOfField(const SegmentReport& segment, const std::string& field);

/// Overrides that are worth timing against the segment's schedule. Each moves one knob to a neighbouring value, so a
/// search repeats this from its best schedule so far. Some may be refused once they are planned.
std::vector<ScheduleFields> candidatesOf(const SegmentReport& segment);

/// Given a segment that was planned with this override, says why the override did not take effect or why the GPU
/// cannot launch the result. It is empty if all is well.
std::string refusalOf(const SegmentReport& segment, const std::string& field, int64_t value, const Target& target);

/// Says why the GPU cannot launch one of the segment's kernels. It is empty if it can launch them all.
std::string launchFaultOf(const SegmentReport& segment, const Target& target);

} // namespace fuselens
