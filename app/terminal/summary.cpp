#include "app/terminal/summary.h"

#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

using Times = std::map<std::string, double>;

/// One unit throughout a column, so that its figures compare at a glance.
std::string figure(double value) {
    return fmt::format("{:.{}f}", value, value < 99.95 ? 1 : 0);
}

/// Fuselens's time is followed by its multiple of the copy.
void appendTimes(Line& row, const std::vector<std::string>& contenders, const Times& times) {
    for (const std::string& contender : contenders) {
        const auto time = times.find(contender);
        const auto copy = times.find("copy");
        row.push_back({time == times.end() ? "" : figure(time->second)});
        if (contender == "fuselens")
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
    for (const std::string& contender : timingKeysOf(fusion))
        row.timesUs[contender] = *medianUs(fusion, contender);
    m_rows.push_back(std::move(row));
}

std::vector<std::string> Summary::contenders() const {
    std::vector<std::string> all;
    for (const Row& row : m_rows)
        for (const auto& [contender, time] : row.timesUs)
            if (std::ranges::find(all, contender) == all.end())
                all.push_back(contender);
    constexpr std::array<std::string_view, 4> order = {"copy", "fuselens", "eager", "torch_compile"};
    std::ranges::stable_sort(all, {}, [&](const std::string& name) { return std::ranges::find(order, name); });
    return all;
}

Table Summary::table() const {
    const std::vector<std::string> timed = contenders();
    Table table{"lrrl", {"Workload", "MB", "Launches", "Verdict"}};
    for (const std::string& contender : timed) {
        table.header.push_back((contender == "copy" ? "Copy" : nameOfCompiler(contender)) + ", µs");
        if (contender == "fuselens")
            table.header.emplace_back("× copy");
    }
    table.alignment.resize(table.header.size(), 'r');
    for (const Row& row : m_rows) {
        const std::string verdict = row.failed ? "failed" : row.verdict ? std::string(nameOf(*row.verdict)) : "";
        table.rows.push_back({{row.workload},
                              {row.bytes ? figure(static_cast<double>(*row.bytes) / 1e6) : ""},
                              {row.launches ? std::to_string(*row.launches) : ""},
                              {verdict, !row.failed && row.verdict && isRight(*row.verdict) ? Ink::Good : Ink::Bad}});
        appendTimes(table.rows.back(), timed, row.timesUs);
    }
    addMeans(table);
    table.dropEmptyColumns();
    return table;
}

void Summary::addMeans(Table& table) const {
    const std::vector<std::string> timed = contenders();
    std::map<std::string, std::vector<double>> columns;
    for (const Row& row : m_rows) {
        const bool complete = row.timesUs.size() == timed.size() &&
                              std::ranges::all_of(row.timesUs, [](const auto& time) { return time.second > 0; });
        if (complete && !row.failed && (!row.verdict || isRight(*row.verdict)))
            for (const auto& [contender, time] : row.timesUs)
                columns[contender].push_back(time);
    }
    if (columns.empty() || m_rows.size() < 2)
        return;
    Times means;
    for (const auto& [contender, times] : columns)
        means[contender] = geometricMean(times);
    Line row = {{fmt::format("Geometric mean of {}", columns.begin()->second.size()), Ink::Strong}, {}, {}, {}};
    appendTimes(row, timed, means);
    table.rows.push_back(std::move(row));
    if (!means.contains("copy"))
        return;
    Line multiples = {{"As a multiple of the copy", Ink::Strong}, {}, {}, {}};
    for (const std::string& contender : timed) {
        multiples.push_back({fmt::format("{:.2f}", means[contender] / means["copy"])});
        if (contender == "fuselens")
            multiples.emplace_back();
    }
    table.rows.push_back(std::move(multiples));
}

} // namespace fuselens
