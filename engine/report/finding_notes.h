// Findings as people read them in the terminal, the exports and the window, with the commands that try them.
#pragma once

#include "engine/report/overview.h"

namespace fuselens {

/// Returns `argumentsOfFusion` for the row's fusion.
std::string argumentsOfRow(const Overview& overview, const OverviewRow& row);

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
