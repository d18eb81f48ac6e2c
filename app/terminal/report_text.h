// A Report for the terminal: the answer first, then the plan, the check and the times.
#pragma once

#include "app/terminal/plan_text.h"

namespace fuselens {

void printFusion(Page& page, const std::string& title, const FusionReport& fusion, const Detail& detail);
/// Whose kernels these are, and what they were planned for or ran on.
void printFooter(Page& page, const std::map<std::string, std::string>& environment);

} // namespace fuselens
