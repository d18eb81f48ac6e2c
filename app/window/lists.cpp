#include "app/window/lists.h"

#include "engine/report/cells.h"
#include "engine/report/statistics.h"
#include "views/model/text.h"

#include <fmt/core.h>

#include <filesystem>

namespace fuselens {
namespace {

constexpr const char* dot = " · ";

Span stateOf(const Document& document, int index) {
    if (const JobFailure* failure = document.failureOf(index))
        return {qt(failure->message).simplified().toStdString(), Ink::Bad};
    const std::vector<FusionReport>& fusions = document.report->fusions;
    if (index >= fusions.size() || compilersOf(fusions[index]).empty())
        return {document.isWaiting ? "working…" : "not planned"};
    const FusionReport& fusion = fusions[index];
    std::vector<std::string> figures = {isPlanned(fusion) ? formatLaunches(fusion.launches)
                                                          : listCompilers(compilersOf(fusion))};
    if (const int calls = fusion.source.role.calls.value_or(1); calls > 1)
        figures.push_back(formatCount(calls, "call"));
    if (const auto time = medianUs(fusion))
        figures.push_back(formatTime(*time));
    if (fusion.check)
        figures.push_back(verdictCell(fusion.check->verdict).text);
    if (document.isWaiting)
        figures.emplace_back("working…");
    return {joined(figures, dot), fusion.check && !isRight(fusion.check->verdict) ? Ink::Bad : Ink::Plain};
}

} // namespace

std::vector<ListedFusion> listFusions(const std::list<Document>& documents) {
    std::vector<ListedFusion> listed;
    for (const Document& document : documents)
        for (int index = 0; index < std::max<size_t>(document.report->fusions.size(), 1); ++index)
            listed.push_back({&document, index});
    return listed;
}

std::vector<Line> fusionRows(const std::list<Document>& documents) {
    std::vector<Line> rows;
    std::vector<std::string> names;
    for (const auto& [document, index] : listFusions(documents)) {
        if (index == 0)
            names = fusionKeys(*document->report);
        const std::string title = document->title.toStdString();
        const Span heading = {.text = names.size() > 1 ? names[index] + dot + title : title,
                              .detail = (names.empty() ? "" : names[index] + '\n') + document->path.toStdString()};
        rows.push_back({heading, stateOf(*document, index)});
    }
    return rows;
}

std::vector<Line> runRows(const std::vector<StoredCase>& cases) {
    std::vector<Line> rows;
    for (const StoredCase& stored : cases) {
        const CaseRecord& record = stored.record;
        std::vector<std::string> figures;
        if (isBad(record.status))
            figures.emplace_back(nameOf(record.status));
        if (record.timeUs)
            figures.push_back(formatTime(*record.timeUs));
        else if (record.launches)
            figures.push_back(formatLaunches(*record.launches));
        figures.push_back(localTime(stored.createdAt).toStdString());
        const Span heading = {.text = std::filesystem::path(record.script).filename(),
                              .detail = fmt::format("{}\n{}\nrun {} {}\n{}", record.script, record.fusion, stored.run,
                                                    stored.runName, stored.device)};
        rows.push_back({heading, {joined(figures, dot), isBad(record.status) ? Ink::Bad : Ink::Plain}});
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
