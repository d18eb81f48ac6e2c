// The rows of the window's two lists, and the points of its history.
#pragma once

#include "app/store/records.h"
#include "app/window/document.h"
#include "engine/report/table.h"
#include "views/timing/history_panel.h"

#include <list>

namespace fuselens {

/// Names a row of the list of fusions.
struct ListedFusion {
    const Document* document = nullptr;
    int fusion = 0;
    bool operator==(const ListedFusion&) const = default;
};

/// Lists each fusion, and each Document that has none.
std::vector<ListedFusion> listFusions(const std::list<Document>& documents);
/// Returns a row for each entry of `listFusions`.
std::vector<Line> fusionRows(const std::list<Document>& documents);
std::vector<Line> runRows(const std::vector<StoredCase>& cases);
/// An entry's `run` is the id of its Report.
std::vector<HistoryEntry> historyOf(const std::vector<StoredCase>& cases);

} // namespace fuselens
