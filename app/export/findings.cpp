#include "app/export/findings.h"

#include "engine/report/cells.h"
#include "engine/report/counter_table.h"
#include "engine/report/fusion_tables.h"
#include "engine/report/sentences.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

namespace fuselens {
namespace {

std::vector<Table> withoutEmptyTables(std::vector<Table> tables) {
    std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
    return tables;
}

} // namespace

Findings findingsOf(const FusionReport& fusion, const std::string& compiler) {
    const Compilation& compilation = compilationOf(fusion, compiler);
    const std::optional<CheckReport>& check = compilation.check;
    std::vector<Span> headlines = headlinesOf(fusion, compiler);
    const Span verdict = check ? verdictCell(check->verdict) : Span{"not checked", Ink::Faint};
    headlines.push_back({"Verdict: " + verdict.text, verdict.ink});
    for (const std::string& note : notesOf(fusion, compiler))
        headlines.push_back({"Note: " + note, Ink::Warning});
    return {headlines, withoutEmptyTables({segmentTable(fusion, compiler), cutTable(fusion, compiler),
                                           kernelTable(compilation), check ? checkTable(fusion, *check) : Table()})};
}

std::vector<Table> timeTablesOf(const FusionReport& fusion) {
    // A launch's time is in its compiler's table of segments.
    std::vector<TimingRow> totals = timingRows(fusion);
    std::erase_if(totals, [](const TimingRow& row) { return row.launch != nullptr; });
    return withoutEmptyTables({timingTable(fusion, totals), counterTable(fusion), hostTable(fusion)});
}

std::string provenanceOf(const Report& report) {
    return fmt::format("Recorded {}: {}. {}", report.createdAt, describeEnvironment(report.environment),
                       provenanceOfDocument(hasOtherCompilers(report)));
}

} // namespace fuselens
