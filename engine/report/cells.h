// The cells that many tables share. A figure that is absent or `notKnown` gives an empty cell.
#pragma once

#include "engine/report/standings.h"

namespace fuselens {

/// A shorter time would be written as 0.00 µs.
constexpr double leastShownUs = 0.005;

Span numberCell(std::optional<int64_t> number);
Span bytesCell(std::optional<int64_t> bytes);
Span timeCell(std::optional<double> microseconds, Ink ink = Ink::Plain);
/// Marks an estimate with a "~".
Span timeCell(TimeFigure time);
/// "612 TFLOP/s"
Span flopRateCell(std::optional<FlopRate> rate, bool isEstimate);
Span shareOfPeakCell(std::optional<FlopRate> rate, bool isEstimate);
Span multipleCell(std::optional<double> multiple);
/// Gives the verdict in words, such as "correct, within rounding".
Span verdictCell(Verdict verdict);

} // namespace fuselens
