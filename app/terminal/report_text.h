// A Report for the terminal: the answer first, then each compiler's plan and check, and then the times.
#pragma once

#include "app/terminal/plan_text.h"

namespace fuselens {

/// Prints nothing for a fusion of which no compiler has a plan.
void printFusion(Page& page, const std::string& title, const FusionReport& fusion, const Detail& detail);
/// Says whose kernels these are, and what they were planned for or ran on.
/// Prints a PyTorch model's step: its fusions, what is left to PyTorch, and its graph breaks.
void printModel(Page& page, const std::string& title, const Report& report);
void printFooter(Page& page, const std::map<std::string, std::string>& environment, bool showsOthers = false);

} // namespace fuselens
