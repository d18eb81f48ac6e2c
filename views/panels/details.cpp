#include "views/panels/details.h"

#include "engine/report/cells.h"
#include "engine/report/counter_table.h"
#include "engine/report/fusion_tables.h"
#include "engine/report/memory_profile.h"
#include "engine/report/model_tables.h"
#include "engine/report/overview_table.h"
#include "engine/report/sentences.h"
#include "engine/report/statistics.h"
#include "views/model/text.h"
#include "views/style/theme.h"

#include <algorithm>

namespace fuselens {
namespace {

/// Longer lists end in "and N more": rich text is slow to lay out, and nobody reads that far.
constexpr size_t maxListed = 12;

QString coloured(const QColor& colour, const QString& html) {
    return "<span style='color:" + colour.name() + "'>" + html + "</span>";
}

QString muted(const QString& html) {
    return coloured(theme().muted, html);
}

QString link(const char* scheme, int index, const QString& html) {
    return QString("<a style='text-decoration:none' href='%1:%2'>").arg(scheme).arg(index) + html + "</a>";
}

QString title(const QString& html) {
    return "<p style='margin:0 0 3px 0; font-size:large'><b>" + html + "</b></p>";
}

QString heading(const QString& text) {
    return "<p style='margin:9px 0 2px 0'><b>" + text + "</b></p>";
}

QString paragraph(const QString& html) {
    return html.isEmpty() ? html : "<p style='margin:0 0 3px 0'>" + html + "</p>";
}

QString cells(const QString& name, const QString& html, int span) {
    return "<td style='padding-right:10px; white-space:nowrap'>" + muted(name) +
           QString("</td><td colspan='%1' style='padding-right:%2px'>").arg(span).arg(span == 1 ? 20 : 0) + html +
           "</td>";
}

/// A table has room for two names and their values, and this row takes all of it.
QString row(const QString& name, const QString& html) {
    return "<tr>" + cells(name, html, 3) + "</tr>";
}

QString table(const QString& rows) {
    return "<table style='margin-top:3px' cellspacing='0' cellpadding='1'>" + rows + "</table>";
}

template <class Items, class Format>
QString listOf(const Items& items, const QString& separator, Format format) {
    QStringList parts;
    for (const auto& item : items) {
        if (parts.size() == maxListed) {
            parts << muted(QString("and %1 more").arg(items.size() - maxListed));
            break;
        }
        parts << format(item);
    }
    return parts.join(separator);
}

/// Turns tables of facts on their side. Short facts stand two in a row, so that a launch fits without scrolling.
QString factRows(const std::vector<Table>& tables) {
    constexpr size_t maxShortLength = 16;
    QString rows;
    bool hasRoom = false; // The last row has one short fact.
    for (const Table& facts : tables) {
        for (size_t column = 0; column < facts.columns.size(); ++column) {
            const QString name = escaped(facts.columns[column].title);
            const Span& cell = facts.rows.front()[column];
            const QString value = coloured(colourOfInk(cell.ink), escaped(cell.text)) +
                                  (cell.detail.empty() ? "" : muted(" · " + escaped(cell.detail)));
            const bool isShort = cell.detail.empty() && cell.text.size() <= maxShortLength;
            if (isShort && hasRoom)
                rows.insert(rows.lastIndexOf("</tr>"), cells(name, value, 1));
            else
                rows += isShort ? "<tr>" + cells(name, value, 1) + "</tr>" : row(name, value);
            hasRoom = isShort && !hasRoom;
        }
    }
    return rows;
}

QString segmentLink(const ShownFusion& shown, int segment) {
    return link("segment", segment, escaped(titleOfSegment(shown.compilation(), segment)));
}

QString opLink(const ShownFusion& shown, int op) {
    return link("op", op, shown.nameOf(op).toHtmlEscaped());
}

QString opLine(const ShownFusion& shown, int op) {
    const OpReport& report = shown.fusion().ops[op];
    return opLink(shown, op) + " = " + escaped(report.name) + " " +
           muted(shown.typeOf(op) + (report.line > 0 ? QString(", line&nbsp;%1").arg(report.line) : ""));
}

QString opLines(const ShownFusion& shown, const std::vector<int>& ops) {
    return paragraph(listOf(ops, "<br>", [&](int op) { return opLine(shown, op); }));
}

QString cutDetails(const ShownFusion& shown, const ComparedCut& compared) {
    const CutReport& cut = *compared.cut;
    QString html = title(shown.isOwn() ? "Cut" : escaped(labelOfCompiler(shown.compiler())) + "'s cut") +
                   paragraph(escaped(reasonOfCut(cut))) +
                   table(row("From", segmentLink(shown, cut.from)) + row("To", segmentLink(shown, cut.to)) +
                         factRows({cutFacts(shown.fusion(), compared)}));
    if (!cut.blamed.empty())
        html += heading("Ops responsible") + opLines(shown, cut.blamed);
    if (!cut.values.empty())
        html += heading("Values that cross") + opLines(shown, cut.values);
    return html;
}

/// Describes the ops that are selected, and what other compilers make of them.
QString opDetails(const ShownFusion& shown, const std::vector<int>& ops) {
    QString html = opLines(shown, ops);
    if (const std::optional<Location> location = ops.empty() ? std::nullopt : shown.fusion().ops[ops.front()].location)
        html += paragraph(muted(escaped(describeLocation(*location))));
    const auto isCutAfter = [&](int op) { return shown.rivalCutAfter(op) != nullptr; };
    if (const auto op = std::ranges::find_if(ops, isCutAfter); op != ops.end()) {
        const auto& [compiler, cut] = *shown.rivalCutAfter(*op);
        const std::string lead =
            labelOfCompiler(compiler) + " cuts here (" + formatBytes(bytesOfCut(shown.fusion(), *cut)) + "): ";
        html += paragraph(coloured(theme().warning, escaped(lead)) + escaped(reasonOfCut(*cut)));
    }
    return html;
}

/// Returns a heading that opens and closes what stands under it.
QString fold(DetailsFold which, const DetailsFolds& open, const QString& name, const QString& html) {
    if (html.isEmpty())
        return {};
    const bool isOpen = open.contains(which);
    return "<p style='margin:9px 0 2px 0'>" + link(foldScheme, static_cast<int>(which), (isOpen ? "▾ " : "▸ ") + name) +
           "</p>" + (isOpen ? html : "");
}

QString cutList(const ShownFusion& shown, int segment) {
    const std::vector<CutReport>& cuts = shown.cuts();
    std::vector<int> own;
    for (int cut = 0; cut < cuts.size(); ++cut)
        if (cuts[cut].from == segment || cuts[cut].to == segment)
            own.push_back(cut);
    if (own.empty())
        return {};
    return heading("Cuts") + listOf(own, "", [&](int index) {
               const CutReport& cut = cuts[index];
               const QString name = cut.to == segment ? QString("From %1").arg(cut.from) : QString("To %1").arg(cut.to);
               return paragraph(link("cut", index, name) + ": " + escaped(reasonOfCut(cut)));
           });
}

QString segmentDetails(const ShownFusion& shown, const Selection& selection, const DetailsFolds& open) {
    const SegmentReport& segment = shown.segments()[selection.segment];
    const KernelReport* const kernel = kernelOf(shown, selection);
    QStringList names;
    for (int index = 0; index < segment.kernels.size(); ++index) {
        const QString name = escaped(shortKernelName(segment.kernels[index].name));
        names << (index == selection.kernel ? name : link("kernel", index, name));
    }

    const QString whose = shown.isOwn() ? "" : escaped(labelOfCompiler(shown.compiler())) + "'s ";
    const Standing& standing = shown.standing(selection.segment);
    names.prepend(whose + escaped(titleOfSegment(shown.compilation(), selection.segment)));
    QString html = title(coloured(colourOfLoss(standing.loss), "■ ") + escaped(standing.name));
    html +=
        paragraph(muted(names.join(" · "))) + paragraph(escaped(segment.libraryCall)) + paragraph(escaped(segment.why));
    html += table(factRows(
        {segmentFacts(shown.fusion(), shown.compiler(), selection.segment), kernel ? kernelFacts(*kernel) : Table()}));
    if (const Table counters = counterFacts(shown.fusion(), shown.compiler(), selection.segment, selection.kernel);
        !counters.rows.empty())
        html += heading(qt(counters.title)) + table(factRows({counters}));
    if (!segment.unmatchedOps.empty())
        html += heading("Ops with no match in the script") + paragraph(listOf(segment.unmatchedOps, "<br>", escaped));
    QString rows;
    for (const auto& [name, value] : segment.schedule)
        rows += row(escaped(name), escaped(value));
    const QString preface = paragraph(muted("These are the scheduler's choices, by the names that what-if --set takes. "
                                            "Its “registers” is a cap, which the compiled kernel may stay under."));
    return html + cutList(shown, selection.segment) +
           fold(DetailsFold::Schedule, open, "Schedule fields",
                rows.isEmpty() ? rows : (shown.isOwn() ? preface : "") + table(rows));
}

QString noteList(const ShownFusion& shown) {
    QString html;
    for (const std::vector<std::string>& notes : {shown.report().notes, notesOf(shown.fusion(), shown.compiler())})
        for (const std::string& note : notes)
            html += paragraph(escaped(note));
    return html.isEmpty() ? html : heading("Notes") + html;
}

QString whyNoSegment(const ShownFusion& shown, const Selection& selection) {
    if (!shown.isPlanned())
        return "A segment's launch configuration, or a cut's reason, appears here.";
    if (shown.isOwn() || selection.ops.empty())
        return "No kernel is needed here.";
    return "This could not be matched with any of " + escaped(labelOfCompiler(shown.compiler())) + "'s segments.";
}

QString environmentOf(const ShownFusion& shown, const DetailsFolds& open) {
    QString rows;
    for (const auto& [name, value] : shown.report().environment)
        rows += row(escaped(name), escaped(value));
    return fold(DetailsFold::Environment, open, "Environment", rows.isEmpty() ? rows : table(rows));
}

/// Sets out a small table with each line's first cell as a label, and the rest beside it.
QString linesOf(const Table& lines) {
    if (lines.rows.empty())
        return {};
    return heading(escaped(lines.title)) +
           listOf(lines.rows, "",
                  [](const Line& line) {
                      QStringList texts;
                      for (size_t column = 1; column < line.size(); ++column)
                          if (!line[column].text.empty())
                              texts << escaped(line[column].text);
                      return paragraph(muted(escaped(line.front().text)) + "&nbsp; " + texts.join(" · "));
                  }) +
           paragraph(muted(escaped(lines.caption)));
}

QString rowDetails(const ShownFusion& shown, const Scope& scope) {
    const Overview& overview = *scope.overview;
    const OverviewRow& chosen = *scope.row();
    QString html = title(escaped(chosen.name)) + paragraph(coloured(theme().bad, escaped(chosen.failure)));
    if (chosen.kind == OverviewRow::Kind::LeftOp) {
        const LeftOp& left = overview.reportOf(chosen).model->leftToPytorch[chosen.left];
        html += paragraph(escaped(left.op + " is left to PyTorch. " + left.reason)) +
                paragraph(muted(escaped("It is first called at " + describeLocation(*chosen.location) + ".")));
    }
    if (chosen.kind == OverviewRow::Kind::Step)
        html += paragraph(escaped(describeModel(overview.reportOf(chosen)) + ". " +
                                  describePeakMemory(overview, memoryProfileOf(overview, scope.index))));
    if (const int worst = overview.worstFusionUnder(scope.index); worst >= 0)
        html += paragraph(muted(escaped(
            "Graph and Code show the fusion that loses the most: " + pathOfRow(overview, worst, scope.index) + ".")));
    Table facts = overviewTable(overview, {scope.index});
    facts.rows.front().front() = {};
    // The Overview shortens a verdict, but here there is room for all of it.
    if (Span& check = facts.rows.front().back(); chosen.verdict && chosen.failure.empty() && !chosen.isPending)
        check = verdictCell(*chosen.verdict);
    facts.dropEmptyColumns();
    html += table(factRows({facts}));
    if (chosen.kind == OverviewRow::Kind::Step)
        html += linesOf(stepTable(overview.reportOf(chosen))) + linesOf(graphBreakTable(overview.reportOf(chosen)));
    return html + (chosen.script >= 0 ? noteList(shown) : "");
}

} // namespace

QString detailsOf(const ShownFusion& shown, const Selection& selection, const Scope& scope, const DetailsFolds& open) {
    if (scope.row() && !scope.isFusion())
        return rowDetails(shown, scope) + environmentOf(shown, open);
    if (selection.cut >= 0)
        return cutDetails(shown, shown.comparedCut(selection.cut));
    const std::string role = describeRole(shown.fusion().source.role);
    return opDetails(shown, selection.ops) +
           (selection.segment >= 0 ? segmentDetails(shown, selection, open)
                                   : paragraph(muted(whyNoSegment(shown, selection)))) +
           (role.empty() ? "" : heading("Fusion") + paragraph(escaped(shown.fusion().name + ": " + role))) +
           noteList(shown) + environmentOf(shown, open);
}

Selection followLink(const ShownFusion& shown, const QUrl& link, int near) {
    const int index = link.path().toInt();
    if (link.scheme() == "op")
        return selectOps(shown, {index}, near);
    if (link.scheme() == "kernel")
        return {near, index};
    return link.scheme() == "cut" ? selectCut(shown, index) : Selection{index};
}

} // namespace fuselens
