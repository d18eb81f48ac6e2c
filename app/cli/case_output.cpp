#include "app/cli/case_output.h"

#include "app/batch/formats.h"
#include "app/job/sharing.h"
#include "app/system/output_files.h"
#include "app/terminal/case_text.h"

namespace fuselens {
namespace {

/// Files are attached to pull requests, so only the terminal shows the absolute paths in a message.
std::vector<CaseRecord> recordsWithoutFolders(std::vector<CaseRecord> records) {
    for (CaseRecord& record : records) {
        record.findings = withoutFolders(std::move(record.findings));
        record.notes = withoutFolders(std::move(record.notes));
    }
    return records;
}

} // namespace

void outputCases(const std::vector<CaseRecord>& records, const std::vector<std::string>& notes, bool alreadyListed,
                 const Options& options, Console& console) {
    Page page = options.json ? Page() : console.resultPage();
    if (!alreadyListed && !options.json)
        printCases(page, records);
    printConclusion(page, records, notes);
    if (options.json)
        console.relay(page.text());
    console.result(options.json ? casesToJson(recordsWithoutFolders(records), withoutFolders(notes)) : page.text());
    writeCaseFiles(records, notes, options.caseFiles);
}

void writeCaseFiles(const std::vector<CaseRecord>& records, const std::vector<std::string>& notes,
                    const CaseFiles& files) {
    const std::vector<CaseRecord> sharedRecords = recordsWithoutFolders(records);
    const std::vector<std::string> sharedNotes = withoutFolders(notes);
    if (!files.junit.empty())
        writeOutput(files.junit, OutputKind::CasesJunit, casesToJunit(sharedRecords, sharedNotes));
    if (!files.csv.empty())
        writeOutput(files.csv, OutputKind::CasesCsv, casesToCsv(sharedRecords, sharedNotes));
    if (!files.markdown.empty())
        writeOutput(files.markdown, OutputKind::CasesMarkdown, casesToMarkdown(sharedRecords, sharedNotes));
}

} // namespace fuselens
