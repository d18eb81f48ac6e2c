// A Report for the terminal: the answer first, then each compiler's plan and check, and then the times.
#pragma once

#include "app/terminal/plan_text.h"
#include "engine/report/overview.h"

namespace fuselens {

/// Prints the ranking and its findings, and then the tables of any model.
void printOverview(Page& page, const Overview& overview, const Detail& detail);
/// Prints nothing for a fusion of which no compiler has a plan. Fuselens's findings are left out where the Overview has
/// just given them. For `arguments`, see `argumentsOfFusion`.
void printFusion(Page& page, const std::string& title, const FusionReport& fusion, const std::string& arguments,
                 const Detail& detail, bool withOwnFindings = true);
/// Says whose kernels these are, and what they were planned for or ran on.
void printFooter(Page& page, const std::map<std::string, std::string>& environment, bool showsOthers = false);

} // namespace fuselens
