#include "app/cli/case_output.h"

#include "app/batch/formats.h"
#include "app/system/output_files.h"
#include "app/terminal/case_text.h"

namespace fuselens {

void outputCases(const std::vector<CaseRecord>& records, const std::vector<std::string>& notes, bool alreadyListed,
                 const Options& options, Console& console) {
    Page page = options.json ? Page() : console.resultPage();
    if (!alreadyListed && !options.json)
        printCases(page, records);
    printConclusion(page, records, notes);
    if (options.json)
        console.relay(page.text());
    console.result(options.json ? casesToJson(records, notes) : page.text());
    writeCaseFiles(records, notes, options.caseFiles);
}

void writeCaseFiles(const std::vector<CaseRecord>& records, const std::vector<std::string>& notes,
                    const CaseFiles& files) {
    if (!files.junit.empty())
        writeOutput(files.junit, OutputKind::CasesJunit, casesToJunit(records, notes));
    if (!files.csv.empty())
        writeOutput(files.csv, OutputKind::CasesCsv, casesToCsv(records, notes));
    if (!files.markdown.empty())
        writeOutput(files.markdown, OutputKind::CasesMarkdown, casesToMarkdown(records, notes));
}

} // namespace fuselens
