#include "app/export/document.h"
#include "app/export/findings.h"
#include "app/text/escape.h"
#include "engine/export/repro_script.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"
#include "resources/resource.h"
#include "views/layout/palette.h"

#include <fmt/core.h>

#include <filesystem>
#include <set>

namespace fuselens {
namespace {

/// The classes of resources/report.css, in the order of Ink.
constexpr std::array inkClasses = {"", "strong", "faint", "accent", "good", "warning", "bad"};

const char* classOf(Ink ink) {
    return inkClasses[static_cast<size_t>(ink)];
}

std::string tableHtml(const TitledTable& titled) {
    const Table& table = titled.table;
    const auto side = [&](size_t column) { return table.alignment[column] == 'r' ? "figure" : "words"; };
    std::string text = fmt::format("<h3>{}</h3>\n<div class=\"scrolls\"><table>\n<thead><tr>", titled.title);
    for (size_t column = 0; column < table.header.size(); ++column)
        text += fmt::format("<th class=\"{}\">{}</th>", side(column), forXml(table.header[column]));
    text += "</tr></thead>\n";
    for (const Line& row : table.rows) {
        text += "<tr>";
        for (size_t column = 0; column < row.size(); ++column)
            text += fmt::format("<td class=\"{} {}\">{}</td>", side(column), classOf(row[column].ink),
                                forXml(row[column].text));
        text += "</tr>\n";
    }
    return text + "</table></div>\n" +
           (titled.caption.empty() ? "" : "<p class=\"faint\">" + titled.caption + "</p>\n");
}

/// A bar for each contender, in pieces for its launches.
std::string barsHtml(const FusionReport& fusion) {
    double longest = 0;
    for (const std::string& contender : contendersOf(fusion))
        longest = std::max(longest, *medianUs(fusion, contender));
    if (longest <= 0)
        return "";
    std::string text = "<div class=\"bars\">\n";
    for (const std::string& contender : contendersOf(fusion)) {
        const double total = *medianUs(fusion, contender);
        text += fmt::format(R"(<span>{}</span><div><div class="bar" style="width:{:.2f}%">)",
                            forXml(labelOfContender(contender)), 85 * total / longest);
        for (const ActivityTiming& activity : fusion.timings.at(contender).activities)
            if (!activity.samplesUs.empty())
                text += fmt::format(
                    R"(<i style="flex:{:.3f};background:{}" title="{}: {}"></i>)", 1e3 * median(activity.samplesUs),
                    hexColour(schedulerRgb(activity.segment ? fusion.segments[*activity.segment].scheduler : "")),
                    forXml(clipped(forOneLine(activity.name), 120)), formatTime(median(activity.samplesUs)));
        text += fmt::format("</div>{}</div>\n", formatTime(total));
    }
    return text + "</div>\n";
}

std::string listingHtml(const std::string& title, std::string_view code) {
    std::string text = fmt::format("<details><summary>{}</summary><pre>", forXml(title));
    for (const std::string& line : splitLines(code))
        text += "<i></i>" + forXml(line) + "\n";
    return text + "</pre></details>\n";
}

std::string codeHtml(const FusionReport& fusion) {
    std::string text = "<h3>Code</h3>\n";
    std::set<std::string_view> shown;
    for (const SegmentReport& segment : fusion.segments)
        for (const KernelReport& kernel : segment.kernels)
            if (shown.insert(kernel.source).second)
                text += listingHtml("CUDA of " + kernel.name + ", without its device helpers", bodyOf(kernel));
    std::string ir;
    for (const OpReport& op : fusion.ops)
        ir += forOneLine(op.text) + "\n";
    return text + listingHtml("IR", ir) + listingHtml("Repro", reproScript(fusion.source));
}

} // namespace

std::string htmlOf(const Report& report, const std::vector<int>& fusions,
                   const std::function<std::string(const FusionReport&)>& svgOf) {
    const std::vector<std::string> keys = fusionKeys(report);
    std::string text = fmt::format(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0} – Fuselens</title>
<style>
{1}</style>
</head>
<body>
<h1>{0}</h1>
<p class="faint">{2}</p>
)",
                                   forXml(std::filesystem::path(report.scriptPath).filename().string()),
                                   resource("report.css"), forXml(provenanceOf(report)));
    for (const std::string& note : report.notes)
        text += "<p class=\"warning\">Note: " + forXml(note) + "</p>\n";
    if (fusions.size() > 1)
        for (const int index : fusions)
            text += fmt::format("<a href=\"#fusion{}\">{}</a>\n", index, forXml(keys[index]));
    for (const int index : fusions) {
        const FusionReport& fusion = report.fusions[index];
        const Findings findings = findingsOf(fusion);
        text += fmt::format("<section id=\"fusion{}\">\n<h2>{}</h2>\n", index, forXml(keys[index]));
        for (const Span& headline : findings.headlines)
            text += fmt::format("<p class=\"{}\">{}</p>\n", classOf(headline.ink), forXml(headline.text));
        text += barsHtml(fusion);
        for (const TitledTable& table : findings.tables)
            text += tableHtml(table);
        text +=
            "<h3>Graph</h3>\n<div class=\"graph\">" + svgOf(fusion) + "</div>\n" + codeHtml(fusion) + "</section>\n";
    }
    if (!report.scriptText.empty())
        text += "<section>\n<h2>Script</h2>\n" + listingHtml(report.scriptPath, report.scriptText) + "</section>\n";
    return text + "</body>\n</html>\n";
}

} // namespace fuselens
