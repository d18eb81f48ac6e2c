// The Overview's table and findings, as people read them in the terminal, the exports and the window.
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

/// A finding in words.
struct FindingNote {
    Finding finding;
    int row = 0;         ///< This is the row of its fusion.
    std::string title;   ///< "Stored twice"
    std::string gain;    ///< "~87.0 µs"
    std::string place;   ///< "llama_09, line 14", or as much of that as the reader needs.
    std::string advice;  ///< "For the compiler: return a view."
    std::string command; ///< "fuselens what-if FILE --merge T7". Only `topFindings` gives one, and not for advice.
};
FindingNote noteOf(const Finding& finding);
/// Returns the findings at or under a row that would gain the most.
std::vector<FindingNote> topFindings(const Overview& overview, int top, size_t maxFindings);
/// Returns what follows a row's findings: "Within 10% of the floor.", or how much of the time lost is unexplained.
std::string closingOfRow(const Overview& overview, int row);
/// Has a line for each kind of finding under a row, with the largest total gain first. It is empty for a single fusion.
Table findingTotals(const Overview& overview, int top);

/// Returns the lines that every document prints under the Overview's table: the root's top findings, what is left
/// unexplained, and a model's peak memory. A line in strong ink starts a finding.
std::vector<Span> leadingFindings(const Overview& overview);
/// Returns the same lines for the top findings on one compiler's kernels of a fusion.
std::vector<Span> findingLines(const FusionReport& fusion, const std::string& compiler);

/// A document or a panel leads with this many findings.
constexpr size_t maxLeadingFindings = 3;

} // namespace fuselens
