// The window's list of recent runs, and the points of its history.
#pragma once

#include "app/store/records.h"
#include "engine/report/table.h"
#include "views/timing/history_panel.h"

namespace fuselens {

struct RecentRun {
    StoredCase first;
    Line line; ///< Its scripts, and then its figures, its choices and its date.
};
/// Lists each run once, in the order of `cases`.
std::vector<RecentRun> recentRunsOf(const std::vector<StoredCase>& cases);

/// An entry's `run` is the id of its Report.
std::vector<HistoryEntry> historyOf(const std::vector<StoredCase>& cases);

} // namespace fuselens
