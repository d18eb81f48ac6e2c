#include "app/batch/formats.h"

#include "app/text/escape.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace fuselens {
namespace {

/// Keeps a summary within what a pull request's comment may hold, 65,536 characters on GitHub.
constexpr size_t mostMarkdownFindings = 50;
constexpr size_t mostMarkdownRows = 200;

std::ptrdiff_t countOf(const std::vector<CaseRecord>& records, CaseStatus status) {
    return std::ranges::count(records, status, &CaseRecord::status);
}

template <class T>
std::string textOf(const std::optional<T>& value) {
    return value ? fmt::format("{}", *value) : "";
}

std::string junitCase(const CaseRecord& record) {
    std::string body;
    if (isBad(record.status))
        body += fmt::format("      <failure type=\"{}\" message=\"{}\">{}</failure>\n", nameOf(record.status),
                            forXml(record.findings.empty() ? "" : record.findings.front()),
                            forXml(joined(record.findings, "\n")));
    if (!record.notes.empty())
        body += fmt::format("      <system-out>{}</system-out>\n", forXml(joined(record.notes, "\n")));
    return fmt::format("    <testcase classname=\"{0}\" name=\"{1}\" file=\"{0}\" time=\"{2:.3f}\"{3}\n",
                       forXml(record.script), forXml(titleOf(record)), record.seconds,
                       body.empty() ? "/>" : ">\n" + body + "    </testcase>");
}

std::string markdownList(const std::vector<std::string>& items, std::string_view indent = "") {
    std::string text;
    for (size_t i = 0; i < std::min(items.size(), mostMarkdownFindings); ++i)
        text += fmt::format("{}- {}\n", indent, forMarkdown(items[i]));
    if (items.size() > mostMarkdownFindings)
        text += fmt::format("{}- … and {} more\n", indent, items.size() - mostMarkdownFindings);
    return text;
}

} // namespace

std::string casesToJunit(const std::vector<CaseRecord>& records) {
    std::string cases;
    double seconds = 0;
    for (const CaseRecord& record : records) {
        cases += junitCase(record);
        seconds += record.seconds;
    }
    const std::string totals =
        fmt::format(R"(name="fuselens" tests="{}" failures="{}" errors="0" time="{:.3f}")", records.size(),
                    std::ranges::count_if(records, isBad, &CaseRecord::status), seconds);
    return fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite {0}>\n{1}"
                       "  </testsuite>\n</testsuites>\n",
                       totals, cases);
}

std::string casesToCsv(const std::vector<CaseRecord>& records) {
    std::string text = "script,fusion,status,launches,verdict,time_us,baseline_us,copy_us,eager_us,findings,notes\n";
    for (const CaseRecord& record : records)
        text += joined({forCsv(record.script), forCsv(record.fusion), std::string(nameOf(record.status)),
                        textOf(record.launches), forCsv(record.verdict), textOf(record.timeUs),
                        textOf(record.baselineUs), textOf(record.copyUs), textOf(record.eagerUs),
                        forCsv(joined(record.findings, "\n")), forCsv(joined(record.notes, "\n"))},
                       ",") +
                "\n";
    return text;
}

std::string casesToMarkdown(const std::vector<CaseRecord>& records, const std::vector<std::string>& notes) {
    std::string text = fmt::format("### Fuselens: {}\n\n", tally(records));
    size_t bad = 0;
    for (const CaseRecord& record : records)
        if (isBad(record.status) && ++bad <= mostMarkdownFindings)
            text += fmt::format("- **{}** {}\n{}", nameOf(record.status), forMarkdown(titleOf(record)),
                                markdownList(record.findings, "  "));
    if (bad > mostMarkdownFindings)
        text += fmt::format("- … and {} more\n", bad - mostMarkdownFindings);
    if (const std::vector<std::string> all = gatherNotes(records, notes); !all.empty())
        text += "\nNotes:\n\n" + markdownList(all);
    if (!records.empty()) {
        Table table = caseTable(records);
        table.rows.resize(std::min(table.rows.size(), mostMarkdownRows));
        text += fmt::format("\n<details><summary>{}</summary>\n\n{}\n</details>\n",
                            table.rows.size() < records.size() ? fmt::format("The first {} cases", table.rows.size())
                                                               : "All cases",
                            markdownOf(table));
    }
    return text + fmt::format("\n{}\n", provenanceNotice);
}

std::string titleOf(const CaseRecord& record) {
    return record.fusion.empty() ? record.script : record.script + "::" + record.fusion;
}

Span statusSpan(CaseStatus status) {
    return {std::string(nameOf(status)), isBad(status)               ? Ink::Bad
                                         : status == CaseStatus::New ? Ink::Accent
                                                                     : Ink::Good};
}

Table caseTable(const std::vector<CaseRecord>& records) {
    Table table{"llrlrrrr", {"Status", "Case", "Launches", "Verdict", "Time", "Baseline", "Change", "× copy"}};
    for (const CaseRecord& record : records) {
        const auto over = [&](std::optional<double> other) { return record.timeUs && other > 0.0; };
        table.rows.push_back(
            {statusSpan(record.status),
             {titleOf(record)},
             {textOf(record.launches)},
             {record.verdict},
             {record.timeUs ? formatTime(*record.timeUs) : ""},
             {record.baselineUs ? formatTime(*record.baselineUs) : ""},
             {over(record.baselineUs) ? fmt::format("{:+.1f}%", (*record.timeUs / *record.baselineUs - 1) * 100) : ""},
             {over(record.copyUs) ? formatMultiple(*record.timeUs / *record.copyUs) : ""}});
    }
    table.dropEmptyColumns();
    return table;
}

std::vector<std::string> gatherNotes(const std::vector<CaseRecord>& records, std::vector<std::string> notes) {
    std::map<std::string_view, int> holders;
    for (const CaseRecord& record : records)
        for (const std::string& note : record.notes)
            ++holders[note];
    for (const CaseRecord& record : records)
        for (const std::string& note : record.notes)
            if (const int count = std::exchange(holders[note], 0); count > 0)
                notes.push_back((count == 1 ? titleOf(record) : formatCount(count, "case")) + ": " + note);
    return notes;
}

std::string tally(const std::vector<CaseRecord>& records) {
    if (records.empty())
        return "no cases";
    std::vector<std::string> counts;
    for (const CaseStatus status : caseStatuses)
        if (const std::ptrdiff_t count = countOf(records, status); count > 0)
            counts.push_back(fmt::format("{} {}", count, nameOf(status)));
    return formatCount(std::ssize(records), "case") + ": " + joined(counts, ", ");
}

} // namespace fuselens
