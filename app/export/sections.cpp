#include "app/export/sections.h"

#include "engine/report/cells.h"
#include "engine/report/counter_table.h"
#include "engine/report/finding_notes.h"
#include "engine/report/fusion_tables.h"
#include "engine/report/sentences.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

std::vector<Table> withoutEmptyTables(std::vector<Table> tables) {
    std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
    return tables;
}

} // namespace

Section sectionOf(const Overview& overview, int row, const std::string& compiler) {
    const FusionReport& fusion = overview.fusionOf(overview.rows[row]);
    const std::optional<CheckReport>& check = compilationOf(fusion, compiler).check;
    std::vector<Span> headlines = headlinesOf(fusion, compiler, argumentsOfRow(overview, overview.rows[row]));
    const Span verdict = check ? verdictCell(check->verdict) : Span{"not checked", Ink::Faint};
    headlines.push_back({"Verdict: " + verdict.text, verdict.ink});
    for (const std::string& note : notesOf(fusion, compiler))
        headlines.push_back({"Note: " + note, Ink::Warning});
    if (compiler == ownCompiler && !fusion.recompileReason.empty())
        headlines.push_back({describeRecompile(fusion), Ink::Warning});
    return {headlines,
            withoutEmptyTables({segmentTable(fusion, compiler), cutTable(fusion, compiler),
                                kernelTable(fusion, compiler), check ? checkTable(fusion, *check) : Table()})};
}

std::vector<Table> timeTablesOf(const FusionReport& fusion) {
    // A launch's time is in its compiler's table of segments.
    std::vector<TimingRow> totals = timingRows(fusion);
    std::erase_if(totals, [](const TimingRow& row) { return row.launch != nullptr; });
    return withoutEmptyTables(
        {timingTable(fusion, totals), counterTable(fusion), hostTable(fusion), conditionTable(fusion)});
}

std::vector<int> fusionRowsOf(const Overview& overview) {
    std::vector<int> rows = overview.rowsUnder(0);
    std::ranges::stable_sort(rows, std::greater<>(), [&](int row) { return rankOf(overview.rows[row]); });
    std::set<std::pair<int, int>> seen;
    std::vector<int> kept;
    for (const int index : rows)
        if (const OverviewRow& row = overview.rows[index]; row.kind == OverviewRow::Kind::Fusion &&
                                                           !compilersOf(overview.fusionOf(row)).empty() &&
                                                           seen.emplace(row.script, row.fusion).second)
            kept.push_back(index);
    return kept;
}

std::string titleOfFusionRow(const Overview& overview, int row) {
    const OverviewRow& fusion = overview.rows[row];
    const std::vector<std::string> keys = fusionKeys(overview.reportOf(fusion));
    return overview.scripts[fusion.script].name + (keys.size() > 1 ? ", " + keys[fusion.fusion] : "");
}

std::string provenanceOf(const Overview& overview) {
    std::map<std::string, std::string> environment;
    bool showsOthers = false;
    for (const ScriptReport& script : overview.scripts) {
        environment.insert(script.report->environment.begin(), script.report->environment.end());
        showsOthers = showsOthers || hasOtherCompilers(*script.report);
    }
    return fmt::format("Recorded {}: {}. {}", overview.scripts.front().report->createdAt,
                       describeEnvironment(environment), provenanceOfDocument(showsOthers));
}

} // namespace fuselens
