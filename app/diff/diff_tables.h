// A ReportDiff's tables and sentences, the same for the terminal and the window.
#pragma once

#include "app/diff/report_diff.h"
#include "engine/report/table.h"

namespace fuselens {

/// Returns "the same", "changed", "only before" or "only after".
Span changeCell(Change change);
/// Returns "segment 2", or "segment 2, was 1" if it has moved.
std::string titleOfSegment(const SegmentDiff& segment);
/// Lists any verdict, what is worse, what is better, and then the remarks.
std::vector<Span> sentencesOf(const FusionDiff& fusion);
Table figureTable(const std::vector<FigureDiff>& figures);

} // namespace fuselens
