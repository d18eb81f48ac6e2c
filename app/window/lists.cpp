#include "app/window/lists.h"

#include "views/model/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <span>

namespace fuselens {
namespace {

Line lineOfRun(std::span<const StoredCase> cases) {
    const StoredCase& first = cases.front();
    const CaseRecord& record = first.record;
    std::set<std::string> scripts;
    std::vector<std::string> figures;
    bool hasBad = false;
    for (const StoredCase& stored : cases) {
        scripts.insert(stored.record.script);
        hasBad = hasBad || isBad(stored.record.status);
        if (const std::string choices = choicesAmong(stored.record.notes); !choices.empty())
            figures.push_back("what-if: " + choices);
    }
    if (hasBad)
        figures.emplace_back("failed");
    if (cases.size() == 1 && (record.timeUs || record.launches))
        figures.push_back(record.timeUs ? formatTime(*record.timeUs) : formatLaunches(*record.launches));
    figures.push_back(localTime(first.createdAt).toStdString());
    const std::string name = std::filesystem::path(record.script).filename();
    return {{.text = scripts.size() > 1 ? fmt::format("{} and {} more", name, scripts.size() - 1) : name,
             .detail = fmt::format("{}\nrun {} {}\n{}", record.script, first.run, first.runName, first.device)},
            {joined(figures, " · "), hasBad ? Ink::Bad : Ink::Plain}};
}

} // namespace

std::vector<RecentRun> recentRunsOf(const std::vector<StoredCase>& cases) {
    std::vector<std::vector<StoredCase>> runs;
    std::map<int64_t, size_t> places;
    for (const StoredCase& stored : cases) {
        const auto [place, isNew] = places.emplace(stored.run, runs.size());
        (isNew ? runs.emplace_back() : runs[place->second]).push_back(stored);
    }
    std::vector<RecentRun> recent;
    recent.reserve(runs.size());
    for (const std::vector<StoredCase>& run : runs)
        recent.push_back({run.front(), lineOfRun(run)});
    return recent;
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
