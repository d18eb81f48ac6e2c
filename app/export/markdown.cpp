#include "app/export/document.h"
#include "app/export/findings.h"
#include "app/text/escape.h"
#include "engine/export/repro_script.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <filesystem>

namespace fuselens {
namespace {

// GitHub takes 65,536 characters in an issue.
constexpr size_t mostRows = 12;
constexpr size_t mostScriptBytes = 40'000;

std::string tableText(TitledTable titled) {
    std::vector<Line>& rows = titled.table.rows;
    if (rows.size() > mostRows + 1) {
        titled.caption = fmt::format("… and {} more. {}", rows.size() - mostRows, titled.caption);
        rows.resize(mostRows);
    }
    return fmt::format("\n### {}\n\n{}{}", titled.title, markdownOf(titled.table),
                       titled.caption.empty() ? "" : "\n" + titled.caption + "\n");
}

} // namespace

std::string markdownOf(const Report& report, const std::vector<int>& fusions) {
    const std::vector<std::string> keys = fusionKeys(report);
    const std::string file = std::filesystem::path(report.scriptPath).filename();
    std::string text;
    size_t scriptBytes = 0;
    for (const int index : fusions) {
        const Findings findings = findingsOf(report.fusions[index]);
        text += fmt::format("## Fusion {} of {}\n\n", forMarkdown(keys[index]), forMarkdown(file));
        for (const Span& headline : findings.headlines)
            text += "- " + forMarkdown(headline.text) + "\n";
        for (const TitledTable& table : findings.tables)
            text += tableText(table);
        // A repro holds none of the script's own text, so nothing in it can close the fence.
        const std::string repro = reproScript(report.fusions[index].source);
        scriptBytes += repro.size();
        text += scriptBytes > mostScriptBytes
                    ? "\nThe repro is too long to show: `fuselens export --format repro` writes it, and `fuselens "
                      "minimize` shrinks it.\n\n"
                    : "\n<details><summary>Repro</summary>\n\n```python\n" + repro + "```\n\n</details>\n\n";
    }
    return text + forMarkdown(provenanceOf(report)) + "\n";
}

} // namespace fuselens
