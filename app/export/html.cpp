#include "app/export/document.h"
#include "app/export/sections.h"
#include "engine/export/repro_script.h"
#include "engine/report/finding_notes.h"
#include "engine/report/fusion_tables.h"
#include "engine/report/kernel_names.h"
#include "engine/report/model_tables.h"
#include "engine/report/overview_table.h"
#include "engine/report/sentences.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"
#include "resources/resource.h"
#include "views/layout/palette.h"

#include <fmt/core.h>

#include <algorithm>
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

/// Returns the table's element.
xml_node addTable(xml_node parent, const Table& table) {
    const auto side = [&](size_t column) {
        return table.columns[column].holds == Holds::Figures ? "figure " : "words ";
    };
    addElement(parent, "h3", {}, table.title);
    const xml_node element = addElement(addElement(parent, "div", {{"class", "scrolls"}}), "table");
    const xml_node header = addElement(addElement(element, "thead"), "tr");
    for (size_t column = 0; column < table.columns.size(); ++column)
        addElement(header, "th", {{"class", side(column)}, {"title", table.columns[column].meaning}},
                   table.columns[column].title);
    for (const Line& cells : table.rows) {
        const xml_node row = addElement(element, "tr");
        for (size_t column = 0; const Span& cell : cells)
            addElement(row, "td", {{"class", side(column++) + classOf(cell.ink)}, {"title", cell.detail}}, cell.text);
    }
    addParagraph(parent, {table.caption, Ink::Faint});
    return element;
}

void addFindings(xml_node parent, const std::vector<Span>& lines) {
    if (!lines.empty())
        addElement(parent, "h3", {}, "Findings");
    for (const Span& line : lines)
        addParagraph(parent, line);
}

std::string anchorOf(const OverviewRow& row) {
    return fmt::format("fusion{}-{}", row.script, row.fusion);
}

/// A fusion's name links to its section, and a bar shows each row's time lost.
void addOverview(xml_node section, const Overview& overview) {
    const std::vector<int> rows = costliestRows(overview, overview.rows.size());
    const Table table = printedOverview(overview, rows);
    const auto lostColumn =
        std::ranges::find(table.columns, lostColumnTitle, &TableColumn::title) - table.columns.begin();
    const double scale = barScaleOf(overview);
    xml_node element = addTable(section, table);
    element.append_attribute("class") = "overview";
    xml_node line = element.child("tr");
    for (const int index : rows) {
        const OverviewRow& row = overview.rows[index];
        if (row.kind == OverviewRow::Kind::Fusion && index > 0) {
            const std::string name = line.first_child().text().get();
            line.first_child().remove_children();
            addElement(line.first_child(), "a", {{"href", "#" + anchorOf(row)}}, name);
        }
        if (row.lostUs && index > 0 && scale > 0)
            std::next(line.begin(), lostColumn)->append_attribute("style") =
                fmt::format("--lost:{:.0f}%;--loss:{}", 100 * *row.lostUs / scale, hexColour(lossRgb(row.loss())))
                    .c_str();
        line = line.next_sibling();
    }
    addFindings(section, leadingFindings(overview));
    if (const Table totals = findingTotals(overview, 0); !totals.rows.empty())
        addTable(section, totals);
}

/// Returns the id of the radio button that switches a fusion's section to a compiler, or nothing if it has none.
std::string switchOf(xml_node section, const FusionReport& fusion, const std::string& compiler) {
    const std::vector<std::string> compilers = compilersOf(fusion);
    const auto found = std::ranges::find(compilers, compiler);
    if (found == compilers.end() || compilers.size() == 1)
        return "";
    return fmt::format("{}-{}", section.attribute("id").value(), found - compilers.begin());
}

/// Draws a bar for each timing, with a piece for each launch. A click on a compiler's bar switches to that compiler.
void addBars(xml_node section, const FusionReport& fusion) {
    constexpr double maxBarPercent = 75; // The rest of the width holds the bar's label.
    double maxUs = 0;
    for (const std::string& key : timingKeysOf(fusion))
        maxUs = std::max(maxUs, *medianUs(fusion, key));
    if (maxUs <= 0)
        return;
    const std::vector<TimingRow> rows = timingRows(fusion);
    const xml_node bars = addElement(section, "div", {{"class", "bars"}});
    for (const std::string& key : timingKeysOf(fusion)) {
        const std::string compiler = compilerOfTiming(key);
        const double totalUs = *medianUs(fusion, key);
        addElement(bars, "label", {{"for", switchOf(section, fusion, compiler)}}, labelOfTiming(fusion, key));
        const xml_node lane =
            addElement(bars, "label", {{"class", "lane"}, {"for", switchOf(section, fusion, compiler)}});
        const xml_node bar = addElement(
            lane, "span", {{"class", "bar"}, {"style", fmt::format("width:{:.2f}%", maxBarPercent * totalUs / maxUs)}});
        for (const TimingRow& row : rows) {
            if (row.timingKey != key || row.launch == nullptr)
                continue;
            const double us = median(row.launch->samplesUs);
            const uint32_t colour = lossRgb(row.loss.value_or(Loss::Unknown));
            addElement(bar, "i",
                       {{"style", fmt::format("flex:{:.3f};background:{}", 1e3 * us, hexColour(colour))},
                        {"title", shortKernelName(row.launch->name) + ": " + formatTime(us)}});
        }
        addText(lane, formatTime(totalUs) + whereTimed(fusion, compiler));
    }
}

void addLines(xml_node parent, std::string_view code) {
    const xml_node listing = addElement(parent, "pre");
    for (const std::string& line : splitLines(code)) {
        addElement(listing, "i"); // The style sheet puts the line's number here.
        addText(listing, line + "\n");
    }
}

xml_node addFold(xml_node parent, const std::string& title) {
    const xml_node details = addElement(parent, "details");
    addElement(details, "summary", {}, title);
    return details;
}

void addSide(xml_node sides, const FusionReport& fusion, const std::string& compiler, int segment,
             const KernelReport& kernel) {
    const xml_node side = addElement(sides, "div");
    addParagraph(side, {titleOfKernel(fusion, compiler, segment, kernel), Ink::Faint});
    addLines(side, bodyOf(kernel));
}

/// Another compiler's kernel is set beside the kernel of Fuselens's that shares most ops with it.
void addCode(xml_node parent, const FusionReport& fusion, const std::string& compiler) {
    const std::vector<SegmentReport>& segments = compilationOf(fusion, compiler).segments;
    std::set<std::string> shown;
    for (int segment = 0; segment < std::ssize(segments); ++segment) {
        const int own = compiler == ownCompiler ? -1 : closestSegment(fusion, segments[segment].ops).value_or(-1);
        for (const KernelReport& kernel : segments[segment].kernels) {
            if (kernel.source.empty() || !shown.insert(digestOfCode(kernel)).second)
                continue;
            if (shown.size() == 1)
                addElement(parent, "h3", {}, "Code");
            const xml_node fold =
                addFold(parent, fmt::format("{} of {}{}", languageOf(compiler), kernel.name,
                                            kernel.helperLines > 0 ? ", without its device helpers" : ""));
            const xml_node sides = addElement(fold, "div", {{"class", "sides"}});
            if (own >= 0 && !fusion.segments[own].kernels.empty())
                addSide(sides, fusion, ownCompiler, own, fusion.segments[own].kernels.front());
            addSide(sides, fusion, compiler, segment, kernel);
        }
    }
}

/// Each compiler has a radio button, its label and a pane. The style sheet shows the pane of the checked button.
void addFusion(xml_node section, const Overview& overview, int row, const GraphDrawer& drawGraph) {
    const FusionReport& fusion = overview.fusionOf(overview.rows[row]);
    const std::vector<std::string> compilers = compilersOf(fusion);
    for (const Span& headline : sectionOf(overview, row, compilers.front()).headlines)
        addParagraph(section, headline);
    if (row != 0) // The root's findings follow the Overview.
        addFindings(section, findingLines(fusion, compilers.front()));
    addBars(section, fusion);
    for (const Table& table : timeTablesOf(fusion))
        addTable(section, table);
    const xml_node panes = addElement(section, "div", {{"class", compilers.size() > 1 ? "switch" : ""}});
    for (const std::string& compiler : compilers) {
        const bool isFirst = compiler == compilers.front();
        if (const std::string id = switchOf(section, fusion, compiler); !id.empty()) {
            addElement(panes, "input",
                       {{"type", "radio"},
                        {"id", id},
                        {"name", section.attribute("id").value()},
                        {"checked", isFirst ? "checked" : ""}});
            addElement(panes, "label", {{"for", id}}, labelOfCompiler(compiler));
        }
        const xml_node pane = addElement(panes, "div", {{"class", "pane"}});
        const Section part = sectionOf(overview, row, compiler);
        if (!isFirst) {
            for (const Span& headline : part.headlines)
                addParagraph(pane, headline);
            addFindings(pane, findingLines(fusion, compiler));
        }
        for (const Table& table : part.tables)
            addTable(pane, table);
        if (compiler == ownCompiler || !compilationOf(fusion, compiler).segments.empty()) {
            addElement(pane, "h3", {}, "Graph");
            drawGraph(addElement(pane, "div", {{"class", "graph"}}), fusion, compiler);
        }
        addCode(pane, fusion, compiler);
    }
    if (!fusion.ops.empty())
        addLines(addFold(section, "IR"), irListing(fusion));
    if (!fusion.source.definition.statements.empty())
        addLines(addFold(section, "Repro"), reproScript(fusion.source));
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

std::string htmlOf(const Overview& overview, const GraphDrawer& drawGraph) {
    const bool isOneScript = overview.scripts.size() == 1;
    const std::string& title = isOneScript ? overview.scripts.front().name : overview.rows.front().name;
    pugi::xml_document document;
    document.append_child(pugi::node_doctype).set_value("html");
    const xml_node html = addElement(document, "html", {{"lang", "en"}});
    addHead(html, title);
    const xml_node body = addElement(html, "body");
    addElement(body, "h1", {}, title);
    addParagraph(body, {provenanceOf(overview), Ink::Faint});
    const xml_node lead = addElement(body, "section");
    addOverview(lead, overview);
    for (const ScriptReport& script : overview.scripts) {
        const std::string whose = isOneScript ? "" : script.name + ": ";
        for (const auto& [fusion, failure] : script.failures)
            addParagraph(lead, {whose + failure, Ink::Bad});
        for (const std::string& note : script.report->notes)
            addParagraph(lead, {fmt::format("Note: {}{}", whose, note), Ink::Warning});
        for (Table& table : modelTables(*script.report)) {
            table.title.insert(0, whose);
            addTable(lead, table);
        }
    }
    for (const int row : fusionRowsOf(overview)) {
        const xml_node section = addElement(body, "section", {{"id", anchorOf(overview.rows[row])}});
        addElement(section, "h2", {}, titleOfFusionRow(overview, row));
        addFusion(section, overview, row, drawGraph);
    }
    xml_node sources;
    for (const ScriptReport& script : overview.scripts) {
        if (script.report->scriptText.empty())
            continue;
        if (!sources) {
            sources = addElement(body, "section");
            addElement(sources, "h2", {}, "Source");
        }
        addLines(addFold(sources, script.name), script.report->scriptText);
    }
    // HTML reads <td/> as a cell that is never closed. With an empty text inside, it is written as <td></td>.
    for (const pugi::xpath_node& empty : body.select_nodes(".//*[not(node() or self::input)]"))
        addText(empty.node(), "");
    return xmlTextOf(document);
}

} // namespace fuselens
