// Reads the words in which the user names values and choices. Each reader throws Error(BadInput) with the way to write
// them.
#pragma once

#include "engine/report/definition.h"

namespace fuselens {

/// Reads a variable, as `T7`; a variable and its line, as `x@12`; a variable and its iteration of a loop, from 1, as
/// `x#3`; a line alone, as `12`; or a value's number in the Definition, as `%7`.
int valueNamed(const Definition& definition, const std::string& text);
/// Returns such a name for each value that an op makes and another uses.
std::map<int, std::string> namesToCutAfter(const Definition& definition);
/// Reads `FIELD=VALUE`, for segment 0, or `SEGMENT.FIELD=VALUE`.
ScheduleChoice choiceFrom(const std::string& text);
/// Reads `VALUE=LAYOUT`. The layout is a name of `namedLayouts`, the axes from the outermost, as in `0,2,1`, or `any`.
LayoutChoice layoutFrom(const Case& source, const std::string& text);
/// Reads `VALUE=NAME`.
ImplementationChoice implementationFrom(const Definition& definition, const std::string& text);
/// Reads `NAME`, for segment 0, or `SEGMENT=NAME`.
SchedulerChoice schedulerFrom(const std::string& text);
/// Returns an edit of the kernel that the source defines.
KernelEdit editFrom(std::string source);

/// Gives the same choices for another reading of the script, in which each value has its name but maybe another number.
WhatIf renumbered(WhatIf whatIf, const Definition& from, const Definition& to);

} // namespace fuselens
