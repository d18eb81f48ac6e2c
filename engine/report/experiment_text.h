// How layouts and a what-if's choices are written, for people and for the command line.
#pragma once

#include "engine/report/definition.h"

namespace fuselens {

/// The layouts that have names, by name, for a tensor of that rank. Each is its axes in memory, outermost first.
std::vector<std::pair<std::string, Axes>> namedLayouts(size_t rank);
/// "row-major", "channels-last", or else "axes 0, 2, 1, 3"
std::string nameOfLayout(const Axes& order);
/// Names the order that the strides give, and adds "expanded" or "with gaps" where that holds.
std::string nameOfLayout(const Shape& sizes, const Shape& strides);

/// "threads = 128 in segment 1"
std::string choiceText(const ScheduleChoice& choice);
/// Returns a phrase for each choice, such as "a cut after T7" or "T0 in channels-last".
std::vector<std::string> changesOf(const Definition& definition, const WhatIf& whatIf);
/// Joins those phrases, and only counts the last of many.
std::string describeChanges(const Definition& definition, const WhatIf& whatIf);
constexpr std::string_view whatIfPrefix = "What-if: ";
/// Returns a sentence for each choice, as in "What-if: a cut after T7."
std::vector<std::string> describeWhatIf(const Case& source);
/// Gives the same as `describeChanges`, to start a line: "A cut after T7".
std::string titleOfChanges(const Definition& definition, const WhatIf& whatIf);

/// Returns the options of `what-if` and `sweep` that make the choices: {"--merge", "T7"}. Edits are left out.
std::vector<std::string> optionsOf(const Definition& definition, const WhatIf& whatIf);

/// Adds the choices of `more`. Each replaces an earlier choice about the same thing.
WhatIf combined(WhatIf whatIf, const WhatIf& more);

} // namespace fuselens
