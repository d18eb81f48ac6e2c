#include "app/export/document.h"
#include "app/export/findings.h"
#include "app/text/escape.h"
#include "engine/export/repro_script.h"
#include "engine/report/encoding.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"
#include "resources/resource.h"
#include "views/layout/palette.h"

#include <fmt/core.h>

#include <filesystem>
#include <set>

namespace fuselens {
namespace {

using pugi::xml_node;

/// Returns the class of resources/report.css that stands for an Ink.
std::string classOf(Ink ink) {
    return std::array{"", "strong", "faint", "accent", "good", "warning", "bad"}[static_cast<size_t>(ink)];
}

void addParagraph(xml_node parent, const Span& sentence) {
    if (!sentence.text.empty())
        addElement(parent, "p", {{"class", classOf(sentence.ink)}}, sentence.text);
}

void addTable(xml_node parent, const TitledTable& titled) {
    const Table& table = titled.table;
    const auto side = [&](size_t column) { return table.alignment[column] == 'r' ? "figure " : "words "; };
    addElement(parent, "h3", {}, titled.title);
    const xml_node element = addElement(addElement(parent, "div", {{"class", "scrolls"}}), "table");
    const xml_node header = addElement(addElement(element, "thead"), "tr");
    for (size_t column = 0; column < table.header.size(); ++column)
        addElement(header, "th", {{"class", side(column)}}, table.header[column]);
    for (const Line& cells : table.rows) {
        const xml_node row = addElement(element, "tr");
        for (size_t column = 0; column < cells.size(); ++column)
            addElement(row, "td", {{"class", side(column) + classOf(cells[column].ink)}}, cells[column].text);
    }
    addParagraph(parent, {titled.caption, Ink::Faint});
}

/// Draws a bar for each timing, with a piece for each launch.
void addBars(xml_node parent, const FusionReport& fusion) {
    constexpr double longestBarPercent = 85; // The rest of the width holds the bar's label.
    constexpr int maxNameColumns = 120;
    double longestUs = 0;
    for (const std::string& contender : timingKeysOf(fusion))
        longestUs = std::max(longestUs, *medianUs(fusion, contender));
    if (longestUs <= 0)
        return;
    const xml_node bars = addElement(parent, "div", {{"class", "bars"}});
    for (const std::string& contender : timingKeysOf(fusion)) {
        const double totalUs = *medianUs(fusion, contender);
        addElement(bars, "span", {}, nameOfCompiler(contender));
        const xml_node lane = addElement(bars, "div", {{"class", "lane"}});
        const xml_node bar = addElement(
            lane, "div",
            {{"class", "bar"}, {"style", fmt::format("width:{:.2f}%", longestBarPercent * totalUs / longestUs)}});
        for (const ActivityTiming& activity : fusion.timings.at(contender).activities) {
            if (activity.samplesUs.empty())
                continue;
            const double us = median(activity.samplesUs);
            const uint32_t colour = schedulerRgb(activity.segment ? fusion.segments[*activity.segment].scheduler : "");
            addElement(bar, "i",
                       {{"style", fmt::format("flex:{:.3f};background:{}", 1e3 * us, hexColour(colour))},
                        {"title", clipped(forOneLine(activity.name), maxNameColumns) + ": " + formatTime(us)}});
        }
        addText(lane, formatTime(totalUs));
    }
}

void addListing(xml_node parent, const std::string& title, std::string_view code) {
    const xml_node details = addElement(parent, "details");
    addElement(details, "summary", {}, title);
    const xml_node listing = addElement(details, "pre");
    for (const std::string& line : splitLines(code)) {
        addElement(listing, "i"); // The style sheet puts the line's number here.
        addText(listing, line + "\n");
    }
}

void addCode(xml_node parent, const FusionReport& fusion) {
    addElement(parent, "h3", {}, "Code");
    std::set<std::string_view> shown;
    for (const SegmentReport& segment : fusion.segments)
        for (const KernelReport& kernel : segment.kernels)
            if (shown.insert(kernel.source).second)
                addListing(parent, "CUDA of " + kernel.name + ", without its device helpers", bodyOf(kernel));
    std::string ir;
    for (const OpReport& op : fusion.ops)
        ir += forOneLine(op.text) + "\n";
    addListing(parent, "IR", ir);
    addListing(parent, "Repro", reproScript(fusion.source));
}

void addFusion(xml_node section, const FusionReport& fusion, const GraphDrawer& drawGraph) {
    const Findings findings = findingsOf(fusion);
    for (const Span& headline : findings.headlines)
        addParagraph(section, headline);
    addBars(section, fusion);
    for (const TitledTable& table : findings.tables)
        addTable(section, table);
    addElement(section, "h3", {}, "Graph");
    drawGraph(addElement(section, "div", {{"class", "graph"}}), fusion);
    addCode(section, fusion);
}

void addHead(xml_node html, const std::string& title) {
    const xml_node head = addElement(html, "head");
    addElement(head, "meta", {{"charset", "utf-8"}});
    addElement(
        head, "meta",
        {{"http-equiv", "Content-Security-Policy"}, {"content", "default-src 'none'; style-src 'unsafe-inline'"}});
    addElement(head, "meta", {{"name", "viewport"}, {"content", "width=device-width, initial-scale=1"}});
    addElement(head, "title", {}, title + " – Fuselens");
    addElement(head, "style", {}, resource("report.css"));
}

} // namespace

std::string htmlOf(const Report& report, const std::vector<int>& fusions, const GraphDrawer& drawGraph) {
    const std::vector<std::string> keys = fusionKeys(report);
    const std::string file = std::filesystem::path(report.scriptPath).filename();
    pugi::xml_document document;
    document.append_child(pugi::node_doctype).set_value("html");
    const xml_node html = addElement(document, "html", {{"lang", "en"}});
    addHead(html, file);
    const xml_node body = addElement(html, "body");
    addElement(body, "h1", {}, file);
    addParagraph(body, {provenanceOf(report), Ink::Faint});
    for (const std::string& note : report.notes)
        addParagraph(body, {"Note: " + note, Ink::Warning});
    if (fusions.size() > 1)
        for (const int index : fusions)
            addElement(body, "a", {{"href", fmt::format("#fusion{}", index)}}, keys[index]);
    for (const int index : fusions) {
        const xml_node section = addElement(body, "section", {{"id", fmt::format("fusion{}", index)}});
        addElement(section, "h2", {}, keys[index]);
        addFusion(section, report.fusions[index], drawGraph);
    }
    if (!report.scriptText.empty()) {
        const xml_node section = addElement(body, "section");
        addElement(section, "h2", {}, "Script");
        addListing(section, report.scriptPath, report.scriptText);
    }
    // HTML reads <td/> as a cell that is never closed. With an empty text inside, it is written as <td></td>.
    for (const pugi::xpath_node& empty : body.select_nodes(".//*[not(node() or self::input)]"))
        addText(empty.node(), "");
    return xmlTextOf(document);
}

} // namespace fuselens
