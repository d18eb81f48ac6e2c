// The cells that many tables share. A figure that is absent or `notKnown` gives an empty cell.
#pragma once

#include "engine/report/report.h"
#include "engine/report/table.h"

namespace fuselens {

Span numberCell(std::optional<int64_t> number);
Span bytesCell(std::optional<int64_t> bytes);
Span timeCell(std::optional<double> microseconds, Ink ink = Ink::Plain);
Span multipleCell(std::optional<double> multiple);
/// Gives the verdict in words, such as "correct, within rounding".
Span verdictCell(Verdict verdict);

} // namespace fuselens
