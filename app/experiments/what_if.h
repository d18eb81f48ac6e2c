// A fusion as the compiler would have it, beside the same fusion under the user's choices.
#pragma once

#include "app/diff/report_diff.h"
#include "app/experiments/workbench.h"

namespace fuselens {

struct WhatIfRun {
    /// This holds the original and then the what-if, whose Case has the choices, so that they are stored together.
    Report report;
    ReportDiff diff; ///< It leads with the verdict on the times, and calls nothing else better or worse.
    bool cancelled = false;
};

/// Compiles both, and checks and times them where there is a GPU. It throws if a choice is refused or a step fails.
WhatIfRun runWhatIf(Workbench& bench, const Report& origin, int fusion, const WhatIf& whatIf);
/// Sets the default plan beside the one that tuning finds and keeps.
WhatIfRun runTuning(Workbench& bench, const Report& origin, int fusion);
/// Sets the fusion beside what it becomes in an edited copy of its script, which is read as any script is.
WhatIfRun runScriptEdit(Workbench& bench, const Report& origin, int fusion, const std::string& text);

} // namespace fuselens
