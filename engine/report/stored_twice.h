// Finds the outputs that only show another output's elements, and yet have memory of their own.
#pragma once

#include "engine/report/report.h"

namespace fuselens {

struct StoredTwice {
    int output = 0;   ///< A position in FusionReport::outputs.
    int original = 0; ///< The output that it could view.
    int value = 0;    ///< The Definition's values of the two.
    int originalValue = 0;
    int line = 0;
    bool transposes = false;
    int64_t bytes = 0;
};

std::vector<StoredTwice> findStoredTwice(const FusionReport& fusion);

/// The copy moves every output that has memory. Returns the share of its bytes that are needed, in which outputs that
/// view each other count once.
double neededShareOfCopy(const FusionReport& fusion);

} // namespace fuselens
