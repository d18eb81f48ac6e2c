// One experiment of the panel: what was tried, and what came of it.
#pragma once

#include "app/experiments/what_if.h"
#include "app/window/experiment_job.h"
#include "app/window/result_view.h"

namespace fuselens {

struct ExperimentRow {
    enum class Kind { WhatIf, Tuning, ScriptEdit, Sweep, Comparison };
    enum class State { Running, Done, Failed, Cancelled };

    Kind kind = Kind::WhatIf;
    QString title;
    ExperimentSubject subject; ///< A Comparison has none.
    State state = State::Running;
    QString failure;
    std::shared_ptr<const Report> report; ///< This holds the fusion before and after the change.
    std::shared_ptr<const SweepResult> sweep;
    std::string editedScript;
    ResultPages result;
    bool isKept = false;
    std::stop_source stop;

    /// A result that is wrong cannot be kept.
    bool canBeKept() const;
    /// Returns the pages of its result, or says why there is none.
    ResultPages pages() const;
};

/// Gives a row for each: the change, the time before and after, and the check.
Table experimentTable(const std::vector<std::shared_ptr<ExperimentRow>>& rows);

} // namespace fuselens
