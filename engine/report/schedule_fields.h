// The fields of a schedule that a what-if may choose, and the values that each can take.
#pragma once

#include "engine/report/report.h"

#include <string_view>

namespace fuselens {

struct ScheduleField {
    std::string_view name;
    std::string_view range; ///< What `admits` allows, in words.
    bool (*admits)(int64_t value);
};

/// Those that the segment's scheduler chooses. The other fields follow from these and from the sizes.
std::vector<ScheduleField> choosableFields(const SegmentReport& segment);
/// 0 for a field that the schedule leaves out.
int64_t valueOfField(const SegmentReport& segment, const std::string& field);

} // namespace fuselens
