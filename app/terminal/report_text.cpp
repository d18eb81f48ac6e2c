#include "app/terminal/report_text.h"

#include "engine/report/cells.h"
#include "engine/report/counter_table.h"
#include "engine/report/finding_notes.h"
#include "engine/report/fusion_tables.h"
#include "engine/report/model_tables.h"
#include "engine/report/overview_table.h"
#include "engine/report/sentences.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

void printTable(Page& page, const Table& table) {
    if (table.rows.empty())
        return;
    page.blank();
    page.line(2, {{table.title, Ink::Strong}});
    page.table(4, table);
}

void printFindings(Page& page, const std::vector<Span>& lines) {
    if (!lines.empty())
        page.blank();
    for (size_t i = 0; i < lines.size(); ++i) {
        const bool continuesFinding = lines[i].ink == Ink::Accent || (i > 0 && lines[i - 1].ink == Ink::Strong);
        page.paragraph(continuesFinding ? 4 : 2, lines[i].text, lines[i].ink);
    }
}

void printCheck(Page& page, const FusionReport& fusion, const CheckReport& check, const Detail& detail) {
    constexpr size_t maxRightResults = 12;
    Table table = checkTable(fusion, check);
    if (!detail.everything)
        table.shorten(maxRightResults +
                      std::ranges::count_if(check.outputs, std::not_fn(isRight), &OutputCheck::verdict));
    page.blank();
    page.line(2, {{"check: ", Ink::Strong}, verdictCell(check.verdict)});
    page.table(4, table);
}

void printCompilation(Page& page, const FusionReport& fusion, const std::string& compiler, const std::string& arguments,
                      const Detail& detail, bool withFindings) {
    if (compiler != ownCompiler) {
        page.blank();
        page.line(0, {{fmt::format("{}, on {}", labelOfCompiler(compiler), fusion.name), Ink::Strong}});
    }
    for (const Span& headline : headlinesOf(fusion, compiler, arguments))
        page.paragraph(2, headline.text, headline.ink);
    if (compiler == ownCompiler)
        printSignature(page, fusion, detail);
    if (withFindings)
        printFindings(page, findingLines(fusion, compiler));
    printPlan(page, fusion, compiler, detail);
    if (const std::optional<CheckReport>& check = compilationOf(fusion, compiler).check)
        printCheck(page, fusion, *check, detail);
    for (const std::string& note : notesOf(fusion, compiler))
        page.paragraph(2, "note: " + note, Ink::Warning);
}

/// Unless everything is wanted, launches are listed only where they belong to segments, and there are several.
void printTimes(Page& page, const FusionReport& fusion, const Detail& detail) {
    constexpr size_t maxTimingRows = 24;
    std::vector<TimingRow> rows = timingRows(fusion);
    if (!detail.everything)
        std::erase_if(rows, [&](const TimingRow& row) {
            return row.launch != nullptr &&
                   (row.segment < 0 || fusion.timings.at(row.timingKey).activities.size() == 1);
        });
    Table table = timingTable(fusion, rows);
    table.shorten(detail.everything ? rows.size() : maxTimingRows);
    printTable(page, table);
    printTable(page, counterTable(fusion));
}

} // namespace

void printFusion(Page& page, const std::string& title, const FusionReport& fusion, const std::string& arguments,
                 const Detail& detail, bool withOwnFindings) {
    const std::vector<std::string> compilers = compilersOf(fusion);
    if (compilers.empty())
        return;
    page.line(0, {{title, Ink::Strong}});
    for (const std::string& compiler : compilers)
        printCompilation(page, fusion, compiler, arguments, detail, withOwnFindings || compiler != compilers.front());
    printTimes(page, fusion, detail);
    printTable(page, hostTable(fusion));
    if (fusion.compiles && detail.everything)
        for (const CacheMiss& miss : fusion.compiles->misses)
            page.paragraph(4, fmt::format("compiled {}: {}", miss.kernel, miss.reason), Ink::Faint);
    if (!fusion.recompileReason.empty())
        page.paragraph(2, describeRecompile(fusion), Ink::Warning);
    if (detail.everything)
        printTable(page, conditionTable(fusion));
    printListings(page, fusion, detail);
    page.blank();
}

void printOverview(Page& page, const Overview& overview, const Detail& detail) {
    constexpr size_t maxRows = 30; // With the findings, this fills about one screen.
    const std::vector<int> rows = costliestRows(overview, detail.everything ? overview.rows.size() : maxRows);
    page.table(0, printedOverview(overview, rows, detail.everything));
    printFindings(page, leadingFindings(overview));
    printTable(page, findingTotals(overview, 0));
    page.blank();
    for (const ScriptReport& script : overview.scripts) {
        if (!script.report->model)
            continue;
        page.line(0, {{script.name + ": " + describeModel(*script.report), Ink::Strong}});
        for (const Table& table : modelTables(*script.report))
            printTable(page, table);
        page.blank();
    }
}

void printFooter(Page& page, const std::map<std::string, std::string>& environment, bool showsOthers) {
    page.paragraph(0, provenanceOfDocument(showsOthers), Ink::Faint);
    page.paragraph(0, describeEnvironment(environment), Ink::Faint);
}

} // namespace fuselens
