// Two Reports' differences, for the terminal.
#pragma once

#include "app/diff/report_diff.h"
#include "app/text/page.h"

namespace fuselens {

enum class DiffDetail {
    Outcome,    ///< Each fusion's sentences and figures.
    Changes,    ///< Also the ops, schedules and code that differ, side by side.
    Everything, ///< Also what is the same, with no listing cut short.
};

void printDiff(Page& page, const std::string& title, const ReportDiff& diff, DiffDetail detail);

} // namespace fuselens
