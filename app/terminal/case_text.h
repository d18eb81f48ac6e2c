// The cases of a batch or a stored run, for the terminal.
#pragma once

#include "app/store/records.h"
#include "app/text/page.h"

namespace fuselens {

/// Prints one line, with the case's findings below it.
void printCase(Page& page, const CaseRecord& record);
/// Prints a table, with the findings below it.
void printCases(Page& page, const std::vector<CaseRecord>& records);
/// Notes that many cases share are given once. The last line holds the counts.
void printConclusion(Page& page, const std::vector<CaseRecord>& records, const std::vector<std::string>& notes);

} // namespace fuselens
