// The Overview's table, as people read it in the terminal, the exports and the window.
#pragma once

#include "engine/report/overview.h"

namespace fuselens {

constexpr std::string_view lostColumnTitle = "Lost";

/// Has a line for each of `rows`, with every column that any of them fills. The first cell is the row's name, and its
/// detail is the subtitle.
Table overviewTable(const Overview& overview, const std::vector<int>& rows);

/// Returns the time lost that fills a bar: the most that any row under the root loses.
double barScaleOf(const Overview& overview);

/// Lists at most about `maxRows` rows in the tree's order: those that lose the most time, and the groups that hold
/// them.
std::vector<int> costliestRows(const Overview& overview, size_t maxRows);
/// Returns the table of `rows` for a document: names are indented, subtitles have a column, and the caption explains
/// the figures and counts what is left out.
Table printedOverview(const Overview& overview, const std::vector<int>& rows, bool withAllColumns = false);

} // namespace fuselens
