// Whether a change has made a fusion faster. Only time decides: measured where both were timed, and else estimated.
#pragma once

#include "engine/report/findings.h"
#include "engine/report/table.h"

namespace fuselens {

struct TimeComparison {
    enum class Outcome { Unknown, Faster, Same, Slower };
    Outcome outcome = Outcome::Unknown;
    std::optional<TimeFigure> before; ///< Both are measured, or both are estimates.
    std::optional<TimeFigure> after;

    /// "1.12× faster", "~2.10× slower", "within noise"
    Span cell() const;
    /// "Faster: 41.0 µs, was 46.6 µs (-12.0%)."
    Span sentence() const;
};

/// Compares two positive times that have no samples. Both must be measured, or both estimates.
TimeComparison compareTimes(TimeFigure before, TimeFigure after);
TimeComparison compareTimes(const FusionReport& before, const FusionReport& after);

} // namespace fuselens
