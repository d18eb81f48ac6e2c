#include "views/panels/details.h"

#include "views/model/text.h"
#include "views/style/theme.h"

#include <QLocale>

#include <algorithm>
#include <map>

namespace fuselens {
namespace {

/// Longer lists end in "and N more": rich text is slow to lay out, and nobody reads that far.
constexpr size_t longestList = 12;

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
    return "<tr><td style='padding-right:10px; white-space:nowrap'>" + muted(name) + "</td><td>" + html + "</td></tr>";
}

QString table(const QString& rows) {
    return "<table style='margin-top:3px' cellspacing='0' cellpadding='1'>" + rows + "</table>";
}

template <class Items, class Format>
QString listOf(const Items& items, const QString& separator, Format format) {
    QStringList parts;
    for (const auto& item : items) {
        if (parts.size() == longestList) {
            parts << muted(QString("and %1 more").arg(items.size() - longestList));
            break;
        }
        parts << format(item);
    }
    return parts.join(separator);
}

QString segmentName(const ShownFusion& shown, int segment) {
    return QString::number(segment) + " " + escaped(shown.fusion().segments[segment].scheduler);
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

QString cutDetails(const ShownFusion& shown, const CutReport& cut) {
    QString html = title("Cut") + paragraph(escaped(cut.reason)) +
                   table(row("From", link("segment", cut.from, "segment " + segmentName(shown, cut.from))) +
                         row("To", link("segment", cut.to, "segment " + segmentName(shown, cut.to))) +
                         row("Crosses", qt(formatBytes(cut.bytes)) + muted(", written and read again")) +
                         row("Cost", qt(formatTime(cut.estimatedUs)) + muted(", an estimate")));
    if (!cut.blamed.empty())
        html += heading("Ops responsible") + opLines(shown, cut.blamed);
    if (!cut.values.empty())
        html += heading("Values that cross") + opLines(shown, cut.values);
    return html;
}

QString launchTable(const KernelReport& kernel) {
    const auto extents = [](const Dim3& sizes, std::string_view noun) {
        const QString total = QLocale(QLocale::English).toString(1.0 * sizes[0] * sizes[1] * sizes[2], 'f', 0);
        return qt(formatDim3(sizes)) + muted(" · " + total + " " + qt(noun) + (total == "1" ? "" : "s"));
    };
    const QString uncompiled = muted("not compiled");
    QString spills = uncompiled;
    if (kernel.spillBytes)
        spills = *kernel.spillBytes == 0 ? "none" : coloured(theme().warning, qt(formatBytes(*kernel.spillBytes)));
    QString occupancy = uncompiled;
    if (kernel.occupancy) {
        occupancy = QString("%1%").arg(100 * *kernel.occupancy, 0, 'f', 0);
        if (kernel.blocksPerSm)
            occupancy += muted(" · " + counted(*kernel.blocksPerSm, "block") + " per SM");
    }
    return table(
        row("Grid", extents(kernel.grid, "block")) + row("Block", extents(kernel.block, "thread")) +
        row("Cluster", kernel.cluster > 1 ? counted(kernel.cluster, "block") : "none") +
        row("Registers", kernel.registers ? QString::number(*kernel.registers) + muted(" per thread") : uncompiled) +
        row("Spills", spills) +
        row("Shared", kernel.sharedBytes > 0 ? qt(formatBytes(kernel.sharedBytes)) + muted(" per block") : "none") +
        row("Occupancy", occupancy) +
        (kernel.occupancyLimit.empty() ? "" : row("Limited by", escaped(kernel.occupancyLimit))) +
        row("Indices", QString("%1-bit").arg(kernel.indexBits)));
}

/// Accesses that are alike share a line.
QString accessList(const ShownFusion& shown, const KernelReport& kernel) {
    std::map<std::tuple<bool, int, int, std::string>, std::vector<int>> groups;
    for (const AccessReport& access : kernel.accesses) {
        std::vector<int>& ops = groups[{access.isStore, access.vectorWidth, access.vectorBytes, access.limit}];
        if (std::ranges::find(ops, access.op) == ops.end())
            ops.push_back(access.op);
    }
    QString rows;
    for (const auto& [kind, ops] : groups) {
        const auto& [isStore, width, bytes, limit] = kind;
        rows += row(isStore ? "Store" : "Load", listOf(ops, ", ", [&](int op) { return opLink(shown, op); }) + ": " +
                                                    QString("%1&nbsp;wide, %2&nbsp;B").arg(width).arg(bytes) +
                                                    (limit.empty() ? "" : "<br>" + muted(escaped(limit))));
    }
    return rows.isEmpty() ? rows : heading("Vector widths") + table(rows);
}

QString cutList(const ShownFusion& shown, int segment) {
    const std::vector<CutReport>& cuts = shown.fusion().cuts;
    std::vector<int> own;
    for (int cut = 0; cut < cuts.size(); ++cut)
        if (cuts[cut].from == segment || cuts[cut].to == segment)
            own.push_back(cut);
    if (own.empty())
        return {};
    return heading("Cuts") + listOf(own, "", [&](int index) {
               const CutReport& cut = cuts[index];
               const QString name = cut.to == segment ? QString("From %1").arg(cut.from) : QString("To %1").arg(cut.to);
               return paragraph(link("cut", index, name) + ": " + escaped(cut.reason));
           });
}

QString segmentDetails(const ShownFusion& shown, const Selection& selection) {
    const SegmentReport& segment = shown.fusion().segments[selection.segment];
    const KernelReport* const kernel = kernelOf(shown, selection);
    QStringList figures = {qt(formatBytes(segment.bytes)) + " moved"};
    if (const auto time = shown.segmentUs(selection.segment))
        figures.prepend(qt(formatTime(*time)));
    QString names;
    for (int index = 0; index < segment.kernels.size(); ++index) {
        const QString name = escaped(segment.kernels[index].name);
        names += (index == selection.kernel ? name : link("kernel", index, name)) + "<br>";
    }

    QString html = title(coloured(colourOfScheduler(segment.scheduler), "■ ") + segmentName(shown, selection.segment));
    html += paragraph(names + muted(figures.join(" · ")));
    html += kernel ? launchTable(*kernel) : paragraph(escaped(segment.libraryCall));
    if (!segment.why.empty())
        html += heading("Why this schedule") + paragraph(escaped(segment.why));
    if (kernel)
        html += accessList(shown, *kernel);
    QString rows;
    for (const auto& [name, value] : segment.schedule)
        rows += row(escaped(name), escaped(value));
    return html + cutList(shown, selection.segment) + (rows.isEmpty() ? rows : heading("Schedule") + table(rows));
}

QString notesOf(const ShownFusion& shown) {
    QString html;
    for (const auto* notes : {&shown.report().notes, &shown.fusion().source.notes, &shown.fusion().notes})
        for (const std::string& note : *notes)
            html += paragraph(escaped(note));
    return html.isEmpty() ? html : heading("Notes") + html;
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
        return cutDetails(shown, shown.fusion().cuts[selection.cut]);
    QString html = opLines(shown, selection.ops);
    if (selection.segment >= 0)
        html += segmentDetails(shown, selection);
    else
        html +=
            paragraph(muted(shown.isPlanned() ? "No kernel is needed here."
                                              : "A segment's launch configuration, or a cut's reason, appears here."));
    return html + notesOf(shown) + environmentOf(shown);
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
