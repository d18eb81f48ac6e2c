#include "app/cli/case_output.h"

#include "app/batch/formats.h"
#include "app/system/files.h"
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
        writeFile(files.junit, casesToJunit(records));
    if (!files.csv.empty())
        writeFile(files.csv, casesToCsv(records));
    if (!files.markdown.empty())
        writeFile(files.markdown, casesToMarkdown(records, notes));
}

} // namespace fuselens
