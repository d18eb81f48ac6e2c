// A SweepResult as tables, sentences and files, the same for the terminal and the window.
#pragma once

#include "app/experiments/sweep.h"
#include "app/text/page.h"

namespace fuselens {

/// A row for each point and one for the exponents: of the plans and kernel times, or of the host's times.
Table sweepTable(const SweepResult& sweep, bool ofHost);
/// How the kernel time and the planning grow, each time that grows faster than linearly, each failure, and the notes.
std::vector<Span> sweepFindings(const SweepResult& sweep);

/// sweep.svg, sweep.csv and sweep.json.
std::map<std::string, std::string> sweepFiles(const SweepResult& sweep);
std::string toJson(const SweepResult& sweep);

} // namespace fuselens
