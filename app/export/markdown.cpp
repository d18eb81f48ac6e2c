#include "app/export/document.h"
#include "app/export/sections.h"
#include "app/text/escape.h"
#include "app/text/page.h"
#include "engine/export/repro_script.h"
#include "engine/report/finding_notes.h"
#include "engine/report/model_tables.h"
#include "engine/report/overview_table.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <utility>

namespace fuselens {
namespace {

/// GitHub allows 65,536 characters in an issue. The rest is left for the summary's last lines and the user's own.
constexpr size_t maxSummaryBytes = 60'000;
constexpr size_t maxMarkdownRows = 12;
constexpr size_t maxOverviewRows = 30;
constexpr size_t maxFusionsInFull = 5;
constexpr size_t maxReproBytes = 30'000;

std::string tableText(const Table& table) {
    return markdownOf(table) + (table.caption.empty() ? "" : "\n" + forMarkdown(table.caption) + "\n");
}

std::string tablesText(std::vector<Table> tables) {
    std::string text;
    for (Table& table : tables) {
        table.shorten(maxMarkdownRows);
        if (!table.rows.empty())
            text += fmt::format("\n### {}\n\n{}", table.title, tableText(table));
    }
    return text;
}

std::string findingsText(const std::vector<Span>& lines) {
    std::string text = lines.empty() ? "" : "\n### Findings\n";
    for (size_t i = 0; i < lines.size(); ++i) {
        const bool followsTitle = i > 0 && lines[i - 1].ink == Ink::Strong;
        text += fmt::format(fmt::runtime(lines[i].ink == Ink::Strong ? "{}**{}.**\n" : "{}{}\n"),
                            followsTitle ? "" : "\n", forMarkdown(lines[i].text));
    }
    return text;
}

std::string headlinesText(const std::vector<Span>& headlines) {
    std::string text;
    for (const Span& headline : headlines)
        text += "- " + forMarkdown(headline.text) + "\n";
    return text;
}

std::string fusionText(const Overview& overview, int row) {
    const FusionReport& fusion = overview.fusionOf(overview.rows[row]);
    const std::string title = titleOfFusionRow(overview, row);
    std::string text;
    std::vector<Table> times = timeTablesOf(fusion);
    for (const std::string& compiler : compilersOf(fusion)) {
        const bool isOwn = compiler == ownCompiler;
        text += isOwn ? fmt::format("\n## Fusion of {}\n\n", forMarkdown(title))
                      : fmt::format("\n## {}, on {}\n\n", forMarkdown(labelOfCompiler(compiler)), forMarkdown(title));
        const Section section = sectionOf(overview, row, compiler);
        text += headlinesText(section.headlines);
        if (!isOwn || row != 0) // The root's own findings follow the Overview.
            text += findingsText(findingLines(fusion, compiler));
        // The times cover all compilers, and follow the first one's headlines.
        text += tablesText(std::exchange(times, {})) + tablesText(section.tables);
    }
    return text;
}

} // namespace

std::string markdownOf(const Overview& overview) {
    std::string text = fmt::format("## Fusion overview of {}\n\n", forMarkdown(overview.rows.front().name)) +
                       tableText(printedOverview(overview, costliestRows(overview, maxOverviewRows))) +
                       findingsText(leadingFindings(overview)) + tablesText({findingTotals(overview, 0)});
    if (overview.rows.front().kind == OverviewRow::Kind::Step)
        text += tablesText(modelTables(*overview.scripts.front().report));
    const std::vector<int> rows = fusionRowsOf(overview);
    size_t scriptBytes = 0;
    size_t shown = 0;
    for (; shown < std::min(rows.size(), maxFusionsInFull); ++shown) {
        const FusionReport& fusion = overview.fusionOf(overview.rows[rows[shown]]);
        const std::string section = fusionText(overview, rows[shown]);
        if (shown > 0 && text.size() + section.size() > maxSummaryBytes)
            break;
        text += section;
        if (fusion.source.definition.statements.empty())
            continue;
        // A repro holds none of the script's own text, so nothing in it can close the fence.
        const std::string repro = reproScript(fusion.source);
        scriptBytes += repro.size();
        text += scriptBytes > maxReproBytes || text.size() + repro.size() > maxSummaryBytes
                    ? fmt::format("\nThe repro is too long to show: `fuselens export {0} --format repro` writes it, "
                                  "and `fuselens minimize {0}` shrinks it.\n",
                                  argumentsOfRow(overview, overview.rows[rows[shown]]))
                    : "\n<details><summary>Repro</summary>\n\n```python\n" + repro + "```\n\n</details>\n";
    }
    if (rows.size() > shown)
        text +=
            fmt::format("\nThis shows the costliest {} of {} fusions. `--fusion` picks another, and HTML has all.\n",
                        shown, rows.size());
    return text + "\n" + forMarkdown(provenanceOf(overview)) + "\n";
}

} // namespace fuselens
