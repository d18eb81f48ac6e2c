// The rows of the window's two lists, and the points of its history.
#pragma once

#include "app/store/records.h"
#include "app/window/document.h"
#include "views/model/table_model.h"
#include "views/timing/history_panel.h"

#include <list>

namespace fuselens {

/// A row of the list of fusions.
struct FusionKey {
    int document = 0;
    int fusion = 0;

    qint64 packed() const { return (qint64{document} << 32) | fusion; }
    static FusionKey unpacked(qint64 key) { return {static_cast<int>(key >> 32), static_cast<int>(key)}; }
};

/// One for each fusion, and one for a Document that has none.
std::vector<TableRow> fusionRows(const std::list<Document>& documents);
/// A row's key is its position.
std::vector<TableRow> runRows(const std::vector<StoredCase>& cases);
/// An entry's `run` is the id of its Report.
std::vector<HistoryEntry> historyOf(const std::vector<StoredCase>& cases);

} // namespace fuselens
