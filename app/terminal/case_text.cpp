#include "app/terminal/case_text.h"

#include "app/batch/formats.h"
#include "app/diff/changes.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {

void printCase(Page& page, const CaseRecord& record) {
    std::vector<std::string> figures;
    if (record.launches)
        figures.push_back(formatLaunches(*record.launches));
    if (!record.verdict.empty())
        figures.push_back(record.verdict);
    if (record.timeUs)
        figures.push_back(record.baselineUs ? timeChange(*record.baselineUs, *record.timeUs)
                                            : formatTime(*record.timeUs));
    Span status = statusSpan(record.status);
    status.text.resize(nameOf(CaseStatus::Regressed).size() + 1, ' ');
    page.line(0, {status, {titleOf(record)}, {"  " + joined(figures, ", ")}});
    for (const std::string& finding : record.findings)
        page.paragraph(4, finding);
}

void printCases(Page& page, const std::vector<CaseRecord>& records) {
    if (!records.empty())
        page.table(0, caseTable(records));
    for (const CaseRecord& record : records) {
        if (record.findings.empty())
            continue;
        page.blank();
        printCase(page, record);
    }
}

void printConclusion(Page& page, const std::vector<CaseRecord>& records, const std::vector<std::string>& notes) {
    page.blank();
    for (const std::string& note : gatherNotes(records, notes))
        page.paragraph(0, note, Ink::Faint);
    page.paragraph(0, provenanceNotice, Ink::Faint);
    const bool allGood = !records.empty() && std::ranges::none_of(records, isBad, &CaseRecord::status);
    page.line(0, {{tally(records), allGood ? Ink::Good : Ink::Bad}});
}

} // namespace fuselens
