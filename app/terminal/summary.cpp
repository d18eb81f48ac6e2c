#include "app/terminal/summary.h"

#include "engine/report/cells.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

using Times = std::map<std::string, double>;

/// Writes a figure with no unit. A column keeps to one unit, so that its figures compare at a glance.
std::string figure(double value) {
    return fmt::format("{:.{}f}", value, value < 99.95 ? 1 : 0);
}

/// Fuselens's time is followed by its multiple of the floor.
void appendTimes(Line& row, const std::vector<std::string>& timingKeys, const Times& times) {
    for (const std::string& key : timingKeys) {
        const auto time = times.find(key);
        const auto copy = times.find("copy");
        row.push_back({time == times.end() ? "" : figure(time->second)});
        if (key == ownCompiler)
            row.push_back({time == times.end() || copy == times.end() || copy->second <= 0
                               ? ""
                               : fmt::format("{:.2f}", time->second / copy->second),
                           Ink::Strong});
    }
}

} // namespace

void Summary::add(const std::string& workload, const FusionReport& fusion, bool failed) {
    Row row{.workload = workload, .failed = failed};
    if (isPlanned(fusion)) {
        row.bytes = fusion.compulsoryBytes;
        row.launches = fusion.launches;
    }
    if (fusion.check)
        row.verdict = fusion.check->verdict;
    for (const std::string& key : timingKeysOf(fusion))
        if (wasTimedHere(fusion, key))
            row.timesUs[key] = *medianUs(fusion, key);
    m_rows.push_back(std::move(row));
}

std::vector<std::string> Summary::timingKeys() const {
    std::vector<std::string> all;
    for (const Row& row : m_rows)
        for (const auto& [key, time] : row.timesUs)
            if (std::ranges::find(all, key) == all.end())
                all.push_back(key);
    constexpr std::array<std::string_view, 4> order = {"copy", "fuselens", "eager", "torch_compile"};
    std::ranges::stable_sort(all, {}, [&](const std::string& name) { return std::ranges::find(order, name); });
    return all;
}

Table Summary::table() const {
    const std::vector<std::string> timed = timingKeys();
    Table table = {{{"Workload"}, {"MB", Holds::Figures}, {"Launches", Holds::Figures}, {"Verdict"}}};
    for (const std::string& key : timed) {
        table.columns.push_back({(key == "copy" ? "Copy" : nameOfCompiler(key)) + ", µs", Holds::Figures});
        if (key == ownCompiler)
            table.columns.push_back({"× floor", Holds::Figures});
    }
    for (const Row& row : m_rows) {
        const std::string verdict = row.failed ? "failed" : row.verdict ? std::string(nameOf(*row.verdict)) : "";
        table.rows.push_back({{row.workload},
                              {row.bytes ? figure(static_cast<double>(*row.bytes) / 1e6) : ""},
                              numberCell(row.launches),
                              {verdict, !row.failed && row.verdict && isRight(*row.verdict) ? Ink::Good : Ink::Bad}});
        appendTimes(table.rows.back(), timed, row.timesUs);
    }
    addMeans(table);
    table.dropEmptyColumns();
    return table;
}

void Summary::addMeans(Table& table) const {
    const std::vector<std::string> timed = timingKeys();
    std::map<std::string, std::vector<double>> columns;
    for (const Row& row : m_rows) {
        const bool complete = row.timesUs.size() == timed.size() &&
                              std::ranges::all_of(row.timesUs, [](const auto& time) { return time.second > 0; });
        if (complete && !row.failed && (!row.verdict || isRight(*row.verdict)))
            for (const auto& [key, time] : row.timesUs)
                columns[key].push_back(time);
    }
    if (columns.empty() || m_rows.size() < 2)
        return;
    Times means;
    for (const auto& [key, times] : columns)
        means[key] = geometricMean(times);
    Line row = {{fmt::format("Geometric mean of {}", columns.begin()->second.size()), Ink::Strong}, {}, {}, {}};
    appendTimes(row, timed, means);
    table.rows.push_back(std::move(row));
    if (!means.contains("copy"))
        return;
    Line multiples = {{"As a multiple of the floor", Ink::Strong}, {}, {}, {}};
    for (const std::string& key : timed) {
        multiples.push_back({fmt::format("{:.2f}", means[key] / means["copy"])});
        if (key == ownCompiler)
            multiples.emplace_back();
    }
    table.rows.push_back(std::move(multiples));
}

} // namespace fuselens
