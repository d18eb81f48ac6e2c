// A SweepResult as tables, sentences and files, the same for the terminal and the window.
#pragma once

#include "app/experiments/sweep.h"
#include "app/text/page.h"

namespace fuselens {

/// Tabulates the plans with their bytes, registers and kernel times, or the host's times, with a row for each point and
/// one for the exponents.
Table sweepTable(const SweepResult& sweep, bool ofHost);
/// Says how the kernel time and the planning grow, and lists superlinear times, failures and notes.
std::vector<Span> sweepFindings(const SweepResult& sweep);

/// Returns the contents of sweep.svg, sweep.csv and sweep.json.
std::map<std::string, std::string> sweepFiles(const SweepResult& sweep);
std::string toJson(const SweepResult& sweep);

} // namespace fuselens
