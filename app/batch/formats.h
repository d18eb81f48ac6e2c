// The cases of a batch or a stored run in the formats that other programs read, and the parts that these share with
// the terminal. `notes` are about the batch as a whole.
#pragma once

#include "app/diff/report_diff.h"
#include "app/store/records.h"
#include "app/text/page.h"

namespace fuselens {

std::string casesToJunit(const std::vector<CaseRecord>& records, const std::vector<std::string>& notes);
/// CSV has no place for the batch's notes, so each row repeats them.
std::string casesToCsv(const std::vector<CaseRecord>& records, const std::vector<std::string>& notes);
std::string casesToJson(const std::vector<CaseRecord>& records, const std::vector<std::string>& notes);
/// Writes a summary for a pull request: the counts, what went wrong and why, and the rest folded away.
std::string casesToMarkdown(const std::vector<CaseRecord>& records, const std::vector<std::string>& notes);
std::string runsToJson(const std::vector<RunRecord>& runs);
/// The result is one line.
std::string diffToJson(const std::string& script, const ReportDiff& diff);

/// Returns a title such as "norms/layer.py::nvfuser_fusion_id0"
std::string titleOf(const CaseRecord& record);
Span statusSpan(CaseStatus status);
Table caseTable(const std::vector<CaseRecord>& records);
/// Returns `notes` and then the cases' own. A note that several cases share is given once.
std::vector<std::string> gatherNotes(const std::vector<CaseRecord>& records, std::vector<std::string> notes);
/// Returns counts such as "24 cases: 22 passed, 1 regressed, 1 failed"
std::string tally(const std::vector<CaseRecord>& records);

} // namespace fuselens
