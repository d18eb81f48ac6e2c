// A fusion as the compiler would have it, beside the same fusion under the user's choices.
#pragma once

#include "app/diff/report_diff.h"
#include "app/experiments/workbench.h"

namespace fuselens {

// These parse the user's words. Each throws Error(BadInput) with the way to write them.
/// Reads a variable, as `T7`; a variable and its line, as `x@12`; a variable and its iteration of a loop, from 1, as
/// `x#3`; a line alone, as `12`; or a value's number in the Definition, as `%7`.
int valueNamed(const Definition& definition, const std::string& text);
/// Returns such a name for each value that an op makes and another uses, where the script gives it one.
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

struct WhatIfRun {
    /// This holds the original and then the what-if, whose Case has the choices, so that they are stored together.
    Report report;
    ReportDiff diff; ///< It leads with the verdict on the times, and calls nothing else better or worse.
    bool cancelled = false;
};

/// Compares two fusions of one Report by their times.
ReportDiff diffExperiment(const Report& report);

/// Compiles both, and checks and times them where there is a GPU. It throws if a choice is refused or a step fails.
WhatIfRun runWhatIf(Workbench& bench, const Report& origin, int fusion, const WhatIf& whatIf);

} // namespace fuselens
