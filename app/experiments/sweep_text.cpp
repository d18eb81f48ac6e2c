#include "app/experiments/sweep_text.h"

#include "app/experiments/sweep_plot.h"
#include "app/text/escape.h"
#include "engine/report/cells.h"
#include "engine/report/json.h"
#include "engine/report/wording.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fuselens {
namespace {

/// A row is the position of a point.
std::vector<ColumnRule<size_t>> planColumns(const std::vector<SweepPoint>& points) {
    return {
        {{"Launches", Holds::Figures},
         [&](size_t row) { return points[row].isPlanned ? numberCell(points[row].launches) : Span(); }},
        {{"Schedulers"}, [&](size_t row) { return Span{points[row].schedulers}; }},
        {{"Vector widths"}, [&](size_t row) { return Span{points[row].vectorWidths}; }},
        {{"Changes"},
         [&](size_t row) { return Span{points[row].change.empty() ? "" : "← " + points[row].change, Ink::Warning}; }},
        {{"Verdict"}, [&](size_t row) {
             const SweepPoint& point = points[row];
             if (point.failure)
                 return Span{"failed", Ink::Bad};
             return point.verdict ? verdictCell(*point.verdict) : Span();
         }}};
}

bool isOnHost(const Series& series) {
    return series.quantity == Quantity::HostTime;
}

/// Names a series in the CSV.
std::string headingOf(const Series& series) {
    if (series.quantity == Quantity::Bytes || series.quantity == Quantity::Registers)
        return series.name;
    return fmt::format("{} {} us", isOnHost(series) ? "host" : series.isEstimate ? "estimated" : "kernel", series.name);
}

std::string subjectOf(const Series& series) {
    if (series.isEstimate)
        return series.name == "floor" ? "The floor" : "The estimated kernel time";
    return fmt::format("The {} time of {}", isOnHost(series) ? "host" : "kernel", series.name);
}

/// Names the value at which the kernels are fastest.
Span describeFastest(const SweepResult& sweep) {
    const auto series = std::ranges::find(sweep.series, Quantity::KernelTime, &Series::quantity);
    if (series == sweep.series.end())
        return {};
    std::vector<std::pair<double, size_t>> times;
    for (size_t i = 0; i < sweep.points.size(); ++i)
        if (series->values[i] && isRight(sweep.points[i].verdict.value_or(Verdict::Exact)))
            times.emplace_back(*series->values[i], i);
    if (times.size() < 2)
        return {};
    const auto [fastest, slowest] = std::ranges::minmax(times);
    if (formatTime(fastest.first) == formatTime(slowest.first))
        return {series->isEstimate ? "The estimate does not tell these values apart; only a GPU can."
                                   : "These values are equally fast.",
                Ink::Strong};
    return {fmt::format("{}={} is {}fastest, at {}.", sweep.varied, sweep.points[fastest.second].value,
                        series->isEstimate ? "estimated to be " : "", formatValue(*series, fastest.first)),
            Ink::Strong};
}

std::string toCsv(const SweepResult& sweep) {
    std::string text = forCsv(sweep.varied) + ",launches,schedulers,vector_widths,change,verdict,failure";
    for (const Series& series : sweep.series)
        text += "," + forCsv(headingOf(series));
    for (size_t i = 0; i < sweep.points.size(); ++i) {
        const SweepPoint& point = sweep.points[i];
        text += fmt::format("\n{},{},{},{},{},{},{}", forCsv(point.value),
                            point.isPlanned ? std::to_string(point.launches) : "", forCsv(point.schedulers),
                            forCsv(point.vectorWidths), point.change, point.verdict ? nameOf(*point.verdict) : "",
                            forCsv(point.failure ? point.failure->message : ""));
        for (const Series& series : sweep.series)
            text += series.values[i] ? fmt::format(",{}", *series.values[i]) : ",";
    }
    return text + "\n";
}

/// Maps the name of each measured time of that kind to the number that `valueOf` has for it.
JsonValue jsonOfSeries(const SweepResult& sweep, Quantity quantity,
                       const std::function<std::optional<double>(const Series&)>& valueOf) {
    JsonValue figures = JsonValue::object();
    for (const Series& series : sweep.series)
        if (const std::optional<double> value = valueOf(series);
            value && series.quantity == quantity && !series.isEstimate)
            figures[series.name] = *value;
    return figures;
}

JsonValue jsonOfPoint(const SweepResult& sweep, size_t index) {
    const SweepPoint& point = sweep.points[index];
    JsonValue entry = {{"value", point.value}};
    if (point.isPlanned)
        entry.update(
            {{"launches", point.launches}, {"schedulers", point.schedulers}, {"vector_widths", point.vectorWidths}});
    if (!point.change.empty())
        entry["change"] = point.change;
    if (!point.recompileReason.empty())
        entry["recompile_reason"] = point.recompileReason;
    if (point.verdict)
        entry["verdict"] = nameOf(*point.verdict);
    if (point.failure)
        entry["failure"] = describe(*point.failure, sweep.script);
    const auto timeOf = [&](const Series& series) { return series.values[index]; };
    entry["kernel_us"] = jsonOfSeries(sweep, Quantity::KernelTime, timeOf);
    entry["host_us"] = jsonOfSeries(sweep, Quantity::HostTime, timeOf);
    const std::map<std::string, std::string> keys = {{"estimate", "estimated_us"},
                                                     {"floor", "floor_us"},
                                                     {"bytes moved", "bytes_moved"},
                                                     {"bytes needed", "bytes_needed"},
                                                     {"registers", "registers"}};
    for (const Series& series : sweep.series) {
        if (const std::optional<double> value = series.values[index]; value && keys.contains(series.name))
            entry[keys.at(series.name)] = series.isEstimate ? JsonValue(*value) : JsonValue(std::llround(*value));
    }
    return entry;
}

/// Returns the end of the sentence that gives an exponent.
std::string judgeGrowth(const Series& series) {
    constexpr double nearlyLinear = 1.2;
    if (series.workExponent > nearlyLinear)
        return fmt::format(", {} its floor with {:.2f}", isSuperlinear(series) ? "but" : "and", series.workExponent);
    return isSuperlinear(series) ? ": faster than linearly" : "";
}

} // namespace

Table sweepTable(const SweepResult& sweep, bool ofHost) {
    std::vector<ColumnRule<size_t>> columns = ofHost ? std::vector<ColumnRule<size_t>>() : planColumns(sweep.points);
    columns.insert(columns.begin(), {{sweep.varied, Holds::Figures},
                                     [&](size_t row) { return Span{sweep.points[row].value, Ink::Strong}; }});
    std::vector<size_t> rows(sweep.points.size());
    std::iota(rows.begin(), rows.end(), 0);
    Table table = tabulate("", rows, columns);
    Line exponents(table.columns.size());
    for (const Series& series : sweep.series) {
        if (isOnHost(series) != ofHost)
            continue;
        table.columns.push_back({series.name, Holds::Figures});
        for (size_t i = 0; i < series.values.size(); ++i)
            table.rows[i].push_back({series.values[i] ? formatValue(series, *series.values[i]) : ""});
        exponents.push_back({series.exponent ? fmt::format("{:.2f}", *series.exponent) : "",
                             isSuperlinear(series) ? Ink::Bad : Ink::Strong});
    }
    if (!textOf(exponents).empty()) {
        exponents[0] = {"exponent", Ink::Strong};
        table.rows.push_back(std::move(exponents));
    }
    table.dropEmptyColumns();
    return table;
}

std::vector<Span> sweepFindings(const SweepResult& sweep) {
    std::vector<Span> findings;
    for (const Series& series : sweep.series) {
        const bool isHeadline =
            series.name == "planning" || series.name == "estimate" || series.name == nameOfCompiler("fuselens");
        if (series.exponent && (isHeadline || isSuperlinear(series)))
            findings.push_back({fmt::format("{} grows with exponent {:.2f}{}.", subjectOf(series), *series.exponent,
                                            judgeGrowth(series)),
                                isSuperlinear(series) ? Ink::Bad : Ink::Strong});
    }
    if (!findings.empty())
        findings.push_back(
            {"Exponents are fitted to the larger points, and left out where those scatter. Planning covers "
             "the phases from import to codegen.",
             Ink::Faint});
    if (const Span fastest = sweep.variesSchedule ? describeFastest(sweep) : Span(); !fastest.text.empty())
        findings.push_back(fastest);
    for (size_t i = 1; i < sweep.points.size(); ++i)
        if (const SweepPoint& point = sweep.points[i]; !point.recompileReason.empty())
            findings.push_back({fmt::format("The open kernels for {}={} do not serve {}: {}.", sweep.varied,
                                            point.value, sweep.points[i - 1].value, point.recompileReason),
                                Ink::Faint});
    for (const SweepPoint& point : sweep.points)
        if (point.failure)
            findings.push_back(
                {fmt::format("At {}={}: {}", sweep.varied, point.value, describe(*point.failure, sweep.script)),
                 Ink::Bad});
    for (const std::string& note : sweep.notes)
        findings.push_back({note, Ink::Faint});
    return findings;
}

std::map<std::string, std::string> sweepFiles(const SweepResult& sweep) {
    return {{"sweep.svg", sweepSvg(sweep)}, {"sweep.csv", toCsv(sweep)}, {"sweep.json", toJson(sweep)}};
}

std::string toJson(const SweepResult& sweep) {
    JsonValue points = JsonValue::array();
    for (size_t i = 0; i < sweep.points.size(); ++i)
        points.push_back(jsonOfPoint(sweep, i));
    return jsonTextOf({{"script_path", sweep.script},
                       {"fusion", sweep.fusion},
                       {"varied", sweep.varied},
                       {"points", points},
                       {"kernel_exponents", jsonOfSeries(sweep, Quantity::KernelTime, &Series::exponent)},
                       {"host_exponents", jsonOfSeries(sweep, Quantity::HostTime, &Series::exponent)},
                       {"environment", sweep.environment},
                       {"notes", sweep.notes}});
}

} // namespace fuselens
