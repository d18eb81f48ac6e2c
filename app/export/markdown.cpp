#include "app/export/document.h"
#include "app/export/findings.h"
#include "app/text/escape.h"
#include "app/text/page.h"
#include "engine/export/repro_script.h"
#include "engine/report/model_tables.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <filesystem>
#include <utility>

namespace fuselens {
namespace {

// These keep a summary within the 65,536 characters that GitHub allows in an issue.
constexpr size_t maxMarkdownRows = 12;
constexpr size_t maxReproBytes = 40'000;

std::string tablesText(std::vector<Table> tables) {
    std::string text;
    for (Table& table : tables) {
        table.shorten(maxMarkdownRows);
        text += fmt::format("\n### {}\n\n{}{}", table.title, markdownOf(table),
                            table.caption.empty() ? "" : "\n" + forMarkdown(table.caption) + "\n");
    }
    return text;
}

std::string headlinesText(const std::vector<Span>& headlines) {
    std::string text;
    for (const Span& headline : headlines)
        text += "- " + forMarkdown(headline.text) + "\n";
    return text;
}

} // namespace

std::string markdownOf(const Report& report, const std::vector<int>& fusions) {
    const std::vector<std::string> keys = fusionKeys(report);
    const std::string file = std::filesystem::path(report.scriptPath).filename();
    std::string text;
    size_t scriptBytes = 0;
    for (const int index : fusions) {
        const FusionReport& fusion = report.fusions[index];
        text += fmt::format("## Fusion {} of {}\n\n", forMarkdown(keys[index]), forMarkdown(file));
        std::vector<Table> times = timeTablesOf(fusion);
        for (const std::string& compiler : compilersOf(fusion)) {
            if (compiler != ownCompiler)
                text +=
                    fmt::format("\n## {}, on {}\n\n", forMarkdown(labelOfCompiler(compiler)), forMarkdown(keys[index]));
            const Findings findings = findingsOf(fusion, compiler);
            // The times cover all compilers, and follow the first one's headlines.
            text +=
                headlinesText(findings.headlines) + tablesText(std::exchange(times, {})) + tablesText(findings.tables);
        }
        if (fusion.source.definition.statements.empty()) {
            text += "\n";
            continue;
        }
        // A repro holds none of the script's own text, so nothing in it can close the fence.
        const std::string repro = reproScript(fusion.source);
        scriptBytes += repro.size();
        text += scriptBytes > maxReproBytes
                    ? "\nThe repro is too long to show: `fuselens export --format repro` writes it, and `fuselens "
                      "minimize` shrinks it.\n\n"
                    : "\n<details><summary>Repro</summary>\n\n```python\n" + repro + "```\n\n</details>\n\n";
    }
    if (report.model)
        text += fmt::format("## The model of {}\n{}\n", forMarkdown(file), tablesText(modelTables(report)));
    return text + forMarkdown(provenanceOf(report)) + "\n";
}

} // namespace fuselens
