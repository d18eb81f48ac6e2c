// Two Reports' differences, for the terminal.
#pragma once

#include "app/diff/report_diff.h"
#include "app/text/page.h"

namespace fuselens {

/// Shows what differs, with code side by side. `everything` adds what does not, and cuts no listing short.
void printDiff(Page& page, const std::string& title, const ReportDiff& diff, bool everything);

} // namespace fuselens
