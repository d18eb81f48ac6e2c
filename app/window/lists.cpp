#include "app/window/lists.h"

#include "engine/report/statistics.h"
#include "views/model/text.h"
#include "views/style/theme.h"

#include <QFileInfo>

namespace fuselens {
namespace {

const QString dot = " · ";

Cell stateOf(const Document& document, int index) {
    if (const JobFailure* failure = document.failureOf(index))
        return {.text = qt(failure->message).simplified(), .colour = theme().bad};
    const std::vector<FusionReport>& fusions = document.report->fusions;
    if (index >= fusions.size() || fusions[index].ops.empty())
        return {document.isWaiting ? "working…" : "not planned"};
    const FusionReport& fusion = fusions[index];
    QStringList figures = {counted(fusion.launches, "launch", "launches")};
    if (const auto time = medianUs(fusion))
        figures << qt(formatTime(*time));
    if (fusion.check)
        figures << qt(nameOf(fusion.check->verdict));
    if (document.isWaiting)
        figures << "working…";
    return {.text = figures.join(dot),
            .colour = fusion.check && !isRight(fusion.check->verdict) ? theme().bad : QColor()};
}

} // namespace

std::vector<TableRow> fusionRows(const std::list<Document>& documents) {
    std::vector<TableRow> rows;
    for (const Document& document : documents) {
        const std::vector<std::string> names = fusionKeys(*document.report);
        for (int index = 0; index < std::max<size_t>(names.size(), 1); ++index) {
            const QString name = names.empty() ? QString() : qt(names[index]);
            const Cell title = {.text = names.size() > 1 ? name + dot + document.title : document.title,
                                .toolTip = (name + '\n' + document.path).trimmed()};
            rows.push_back({{title, stateOf(document, index)}, FusionKey{document.id, index}.packed()});
        }
    }
    return rows;
}

std::vector<TableRow> runRows(const std::vector<StoredCase>& cases) {
    std::vector<TableRow> rows;
    for (const StoredCase& stored : cases) {
        const CaseRecord& record = stored.record;
        QStringList figures;
        if (isBad(record.status))
            figures << qt(nameOf(record.status));
        if (record.timeUs)
            figures << qt(formatTime(*record.timeUs));
        else if (record.launches)
            figures << counted(*record.launches, "launch", "launches");
        figures << localTime(stored.createdAt);
        const QString run = QString("run %1 ").arg(stored.run) + qt(stored.runName);
        const QStringList facts = {qt(record.script), qt(record.fusion), run, qt(stored.device)};
        rows.push_back({{{.text = QFileInfo(qt(record.script)).fileName(), .toolTip = facts.join('\n').trimmed()},
                         {.text = figures.join(dot), .colour = isBad(record.status) ? theme().bad : QColor()}},
                        std::ssize(rows)});
    }
    return rows;
}

std::vector<HistoryEntry> historyOf(const std::vector<StoredCase>& cases) {
    std::vector<HistoryEntry> entries;
    for (const StoredCase& stored : cases)
        if (const CaseRecord& record = stored.record; record.launches)
            entries.push_back({stored.report, stored.createdAt, stored.device.empty() ? "no GPU" : qt(stored.device),
                               *record.launches, record.timeUs, record.copyUs});
    return entries;
}

} // namespace fuselens
