#include "views/panels/details.h"

#include "engine/report/counter_table.h"
#include "engine/report/fusion_tables.h"
#include "engine/report/sentences.h"
#include "engine/report/statistics.h"
#include "views/model/text.h"
#include "views/style/theme.h"

#include <algorithm>
#include <map>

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

QString row(const QString& name, const QString& html) {
    return "<tr><td style='padding-right:10px'>" + muted(name) + "</td><td>" + html + "</td></tr>";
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

/// Turns a table of facts on its side: each column becomes a row.
QString factRows(const Table& facts) {
    QString rows;
    for (size_t column = 0; column < facts.columns.size(); ++column) {
        const Span& cell = facts.rows.front()[column];
        rows += row(escaped(facts.columns[column].title),
                    coloured(colourOfInk(cell.ink), escaped(cell.text)) +
                        (cell.detail.empty() ? "" : muted(" · " + escaped(cell.detail))));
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
                         factRows(cutFacts(shown.fusion(), compared)));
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

/// Accesses that are alike share a line.
QString accessList(const ShownFusion& shown, const KernelReport& kernel) {
    std::map<std::tuple<bool, std::string, std::string>, std::vector<int>> groups;
    for (const AccessReport& access : kernel.accesses) {
        std::vector<int>& ops = groups[{access.isStore, formatVector(access), access.limit}];
        if (std::ranges::find(ops, access.op) == ops.end())
            ops.push_back(access.op);
    }
    QString rows;
    for (const auto& [kind, ops] : groups) {
        const auto& [isStore, vector, limit] = kind;
        rows += row(isStore ? "Store" : "Load", listOf(ops, ", ", [&](int op) { return opLink(shown, op); }) + ": " +
                                                    qt(vector) + (limit.empty() ? "" : "<br>" + muted(escaped(limit))));
    }
    return rows.isEmpty() ? rows : heading("Vector widths") + table(rows);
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

QString segmentDetails(const ShownFusion& shown, const Selection& selection) {
    const SegmentReport& segment = shown.segments()[selection.segment];
    const KernelReport* const kernel = kernelOf(shown, selection);
    QStringList names;
    for (int index = 0; index < segment.kernels.size(); ++index) {
        const QString name = escaped(shortKernelName(segment.kernels[index].name));
        names << (index == selection.kernel ? name : link("kernel", index, name));
    }

    const QString whose = shown.isOwn() ? "" : escaped(labelOfCompiler(shown.compiler())) + "'s ";
    QString html = title(coloured(colourOfScheduler(segment.scheduler), "■ ") + whose +
                         escaped(titleOfSegment(shown.compilation(), selection.segment)));
    html += paragraph(names.join("<br>")) + paragraph(escaped(segment.libraryCall));
    html += table(factRows(segmentFacts(shown.fusion(), shown.compiler(), selection.segment)) +
                  (kernel ? factRows(kernelFacts(*kernel)) : ""));
    if (const Table counters = counterFacts(shown.fusion(), shown.compiler(), selection.segment, selection.kernel);
        !counters.rows.empty())
        html += heading(qt(counters.title)) + table(factRows(counters));
    if (!segment.unmatchedOps.empty())
        html += heading("Ops with no match in the script") + paragraph(listOf(segment.unmatchedOps, "<br>", escaped));
    if (!segment.why.empty())
        html += heading("Why this schedule") + paragraph(escaped(segment.why));
    if (kernel)
        html += accessList(shown, *kernel);
    QString rows;
    for (const auto& [name, value] : segment.schedule)
        rows += row(escaped(name), escaped(value));
    return html + cutList(shown, selection.segment) + (rows.isEmpty() ? rows : heading("Schedule") + table(rows));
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

QString environmentOf(const ShownFusion& shown) {
    QString rows;
    for (const auto& [name, value] : shown.report().environment)
        rows += row(escaped(name), escaped(value));
    return rows.isEmpty() ? rows : heading("Environment") + table(rows);
}

} // namespace

QString detailsOf(const ShownFusion& shown, const Selection& selection) {
    if (selection.cut >= 0)
        return cutDetails(shown, shown.comparedCut(selection.cut));
    return paragraph(escaped(describeRole(shown.fusion().source.role))) + opDetails(shown, selection.ops) +
           (selection.segment >= 0 ? segmentDetails(shown, selection)
                                   : paragraph(muted(whyNoSegment(shown, selection)))) +
           noteList(shown) + environmentOf(shown);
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
