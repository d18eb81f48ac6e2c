#include "app/export/document.h"
#include "app/export/sections.h"
#include "app/text/escape.h"
#include "app/text/page.h"
#include "engine/export/repro_script.h"
#include "engine/report/model_tables.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <utility>

namespace fuselens {
namespace {

// These keep a summary within the 65,536 characters that GitHub allows in an issue.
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
        const bool startsParagraph = i == 0 || lines[i - 1].ink == Ink::Accent;
        text += fmt::format(fmt::runtime(lines[i].ink == Ink::Strong ? "{}**{}.**" : "{}{}"),
                            startsParagraph ? "\n" : "", forMarkdown(lines[i].text)) +
                "\n";
    }
    return text;
}

std::string headlinesText(const std::vector<Span>& headlines) {
    std::string text;
    for (const Span& headline : headlines)
        text += "- " + forMarkdown(headline.text) + "\n";
    return text;
}

std::string fusionText(const FusionReport& fusion, const std::string& title, bool withOwnFindings) {
    std::string text;
    std::vector<Table> times = timeTablesOf(fusion);
    for (const std::string& compiler : compilersOf(fusion)) {
        const bool isOwn = compiler == ownCompiler;
        text += isOwn ? fmt::format("\n## Fusion of {}\n\n", forMarkdown(title))
                      : fmt::format("\n## {}, on {}\n\n", forMarkdown(labelOfCompiler(compiler)), forMarkdown(title));
        const Section section = sectionOf(fusion, compiler);
        text += headlinesText(section.headlines);
        if (!isOwn || withOwnFindings)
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
    for (size_t i = 0; i < std::min(rows.size(), maxFusionsInFull); ++i) {
        const FusionReport& fusion = overview.fusionOf(overview.rows[rows[i]]);
        text += fusionText(fusion, titleOfFusionRow(overview, rows[i]), rows[i] != 0);
        if (fusion.source.definition.statements.empty())
            continue;
        // A repro holds none of the script's own text, so nothing in it can close the fence.
        const std::string repro = reproScript(fusion.source);
        scriptBytes += repro.size();
        text += scriptBytes > maxReproBytes
                    ? "\nThe repro is too long to show: `fuselens export --format repro` writes it, and `fuselens "
                      "minimize` shrinks it.\n"
                    : "\n<details><summary>Repro</summary>\n\n```python\n" + repro + "```\n\n</details>\n";
    }
    if (rows.size() > maxFusionsInFull)
        text += fmt::format("\nThese are the {} costliest of {} fusions. `--fusion` picks another, and HTML has all.\n",
                            maxFusionsInFull, rows.size());
    return text + "\n" + forMarkdown(provenanceOf(overview)) + "\n";
}

} // namespace fuselens
