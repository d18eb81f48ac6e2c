// How layouts and a what-if's choices are written, for people and for the command line.
#pragma once

#include "engine/report/report.h"

namespace fuselens {

/// The layouts that have names, by name, for a tensor of that rank. Each is its axes in memory, outermost first.
std::vector<std::pair<std::string, Axes>> namedLayouts(size_t rank);
/// "row-major", "channels-last", or else "axes 0, 2, 1, 3"
std::string nameOfLayout(const Axes& order);
/// Names the order that the strides give, and adds "expanded" or "with gaps" where that holds.
std::string nameOfLayout(const Shape& sizes, const Shape& strides);

/// "threads = 128 in segment 1"
std::string choiceText(const ScheduleChoice& choice);
/// Lists the choices, as in "a cut after T7, no cut after T9", and only counts the last of many.
std::string describeChanges(const Definition& definition, const WhatIf& whatIf);
constexpr std::string_view whatIfPrefix = "What-if: ";
/// Returns a sentence for each choice, as in "What-if: a cut after T7."
std::vector<std::string> describeWhatIf(const Case& source);
/// Gives the same as `describeChanges`, to start a line: "A cut after T7".
std::string titleOfChanges(const Definition& definition, const WhatIf& whatIf);

/// Returns the arguments that pick a fusion in a command that is offered: "a.py", or "a.py --fusion 2" for one of
/// several. `isNarrowed` says that `--fusion` has taken the script's other fusions out of the Report. The word FILE
/// stands for a `file` that is empty, or that a shell would not take as it is.
std::string argumentsOfFusion(const Report& report, int fusion, bool isNarrowed, const std::string& file = {});
/// Returns "fuselens what-if FILE --merge T7", given those arguments. Edits are left out.
std::string whatIfCommand(const std::string& arguments, const Definition& definition, const WhatIf& whatIf);

/// Adds the choices of `more`. Each replaces an earlier choice about the same thing.
WhatIf combined(WhatIf whatIf, const WhatIf& more);

} // namespace fuselens
