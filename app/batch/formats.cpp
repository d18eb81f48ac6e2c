#include "app/batch/formats.h"

#include "app/text/escape.h"
#include "app/text/xml.h"
#include "engine/report/cells.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace fuselens {
namespace {

/// Keeps a summary within what a pull request's comment may hold, 65,536 characters on GitHub.
constexpr size_t maxMarkdownFindings = 50;
constexpr size_t maxMarkdownRows = 200;

std::ptrdiff_t countOf(const std::vector<CaseRecord>& records, CaseStatus status) {
    return std::ranges::count(records, status, &CaseRecord::status);
}

template <class T>
std::string textOf(const std::optional<T>& value) {
    return value ? fmt::format("{}", *value) : "";
}

void addJunitNotes(pugi::xml_node parent, const std::vector<std::string>& notes) {
    if (!notes.empty())
        addElement(parent, "system-out", {}, joined(notes, "\n"));
}

void addJunitCase(pugi::xml_node suite, const CaseRecord& record) {
    const pugi::xml_node test = addElement(suite, "testcase",
                                           {{"classname", record.script},
                                            {"name", titleOf(record)},
                                            {"file", record.script},
                                            {"time", fmt::format("{:.3f}", record.seconds)}});
    if (isBad(record.status))
        addElement(test, "failure",
                   {{"type", nameOf(record.status)}, {"message", record.findings.empty() ? "" : record.findings[0]}},
                   joined(record.findings, "\n"));
    addJunitNotes(test, record.notes);
}

std::string markdownList(const std::vector<std::string>& items, std::string_view indent = "") {
    std::string text;
    for (size_t i = 0; i < std::min(items.size(), maxMarkdownFindings); ++i)
        text += fmt::format("{}- {}\n", indent, forMarkdown(items[i]));
    if (items.size() > maxMarkdownFindings)
        text += fmt::format("{}- … and {} more\n", indent, items.size() - maxMarkdownFindings);
    return text;
}

/// Returns the case's time as a multiple of `otherUs`, if both are known.
std::optional<double> timeOver(const CaseRecord& record, std::optional<double> otherUs) {
    return record.timeUs && otherUs > 0.0 ? std::optional(*record.timeUs / *otherUs) : std::nullopt;
}

Span changeFromBaseline(const CaseRecord& record) {
    const std::optional<double> ratio = timeOver(record, record.baselineUs);
    return {ratio ? fmt::format("{:+.1f}%", (*ratio - 1) * 100) : ""};
}

} // namespace

std::string casesToJunit(const std::vector<CaseRecord>& records, const std::vector<std::string>& notes) {
    double seconds = 0;
    for (const CaseRecord& record : records)
        seconds += record.seconds;
    const std::initializer_list<XmlAttribute> totals = {
        {"name", "fuselens"},
        {"tests", std::to_string(records.size())},
        {"failures", std::to_string(std::ranges::count_if(records, isBad, &CaseRecord::status))},
        {"errors", "0"},
        {"time", fmt::format("{:.3f}", seconds)}};
    pugi::xml_document document;
    pugi::xml_node declaration = document.append_child(pugi::node_declaration);
    declaration.append_attribute("version") = "1.0";
    declaration.append_attribute("encoding") = "UTF-8";
    const pugi::xml_node suite = addElement(addElement(document, "testsuites", totals), "testsuite", totals);
    for (const CaseRecord& record : records)
        addJunitCase(suite, record);
    addJunitNotes(suite, notes);
    return xmlTextOf(document);
}

std::string casesToCsv(const std::vector<CaseRecord>& records, const std::vector<std::string>& notes) {
    std::string text = "script,fusion,status,launches,verdict,time_us,baseline_us,copy_us,eager_us,findings,notes\n";
    for (const CaseRecord& record : records) {
        std::vector<std::string> allNotes = record.notes;
        allNotes.insert(allNotes.end(), notes.begin(), notes.end());
        text += joined({forCsv(record.script), forCsv(record.fusion), std::string(nameOf(record.status)),
                        textOf(record.launches), forCsv(record.verdict), textOf(record.timeUs),
                        textOf(record.baselineUs), textOf(record.copyUs), textOf(record.eagerUs),
                        forCsv(joined(record.findings, "\n")), forCsv(joined(allNotes, "\n"))},
                       ",") +
                "\n";
    }
    return text;
}

std::string casesToMarkdown(const std::vector<CaseRecord>& records, const std::vector<std::string>& notes) {
    std::string text = fmt::format("### Fuselens: {}\n\n", tally(records));
    size_t bad = 0;
    for (const CaseRecord& record : records)
        if (isBad(record.status) && ++bad <= maxMarkdownFindings)
            text += fmt::format("- **{}** {}\n{}", nameOf(record.status), forMarkdown(titleOf(record)),
                                markdownList(record.findings, "  "));
    if (bad > maxMarkdownFindings)
        text += fmt::format("- … and {} more\n", bad - maxMarkdownFindings);
    if (const std::vector<std::string> all = gatherNotes(records, notes); !all.empty())
        text += "\nNotes:\n\n" + markdownList(all);
    if (!records.empty()) {
        Table table = caseTable(records);
        table.rows.resize(std::min(table.rows.size(), maxMarkdownRows));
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
    using Row = const CaseRecord&;
    constexpr Holds figures = Holds::Figures;
    return tabulate<CaseRecord>(
        "", records,
        {{{"Status"}, [](Row row) { return statusSpan(row.status); }},
         {{"Case"}, [](Row row) { return Span{titleOf(row)}; }},
         {{"Launches", figures}, [](Row row) { return numberCell(row.launches); }},
         {{"Verdict"}, [](Row row) { return Span{row.verdict}; }},
         {{"Time", figures}, [](Row row) { return timeCell(row.timeUs); }},
         {{"Baseline", figures}, [](Row row) { return timeCell(row.baselineUs); }},
         {{"Change", figures}, changeFromBaseline},
         {{"× floor", figures}, [](Row row) { return multipleCell(timeOver(row, row.copyUs)); }}});
}

std::vector<std::string> gatherNotes(const std::vector<CaseRecord>& records, std::vector<std::string> notes) {
    std::map<std::string_view, std::vector<const CaseRecord*>> holders;
    for (const CaseRecord& record : records)
        for (const std::string& note : record.notes)
            holders[note].push_back(&record);
    for (const CaseRecord& record : records) {
        for (const std::string& note : record.notes) {
            const std::vector<const CaseRecord*> sharing = std::exchange(holders[note], {});
            if (sharing.size() == 1)
                notes.push_back(titleOf(record) + ": " + note);
            else if (!sharing.empty())
                notes.push_back((sharing.back()->script == record.script ? record.script
                                                                         : formatCount(std::ssize(sharing), "case")) +
                                ": " + note);
        }
    }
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
