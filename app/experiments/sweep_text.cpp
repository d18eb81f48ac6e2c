#include "app/experiments/sweep_text.h"

#include "app/experiments/sweep_plot.h"
#include "app/text/escape.h"
#include "engine/report/cells.h"
#include "engine/report/json.h"
#include "engine/report/wording.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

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

std::string toCsv(const SweepResult& sweep) {
    std::string text = forCsv(sweep.varied) + ",launches,schedulers,vector_widths,change,verdict,failure";
    for (const Series& series : sweep.series)
        text += "," + forCsv(fmt::format("{} {} us", series.isOnHost ? "host" : "kernel", series.name));
    for (size_t i = 0; i < sweep.points.size(); ++i) {
        const SweepPoint& point = sweep.points[i];
        text += fmt::format("\n{},{},{},{},{},{},{}", forCsv(point.value),
                            point.isPlanned ? std::to_string(point.launches) : "", forCsv(point.schedulers),
                            forCsv(point.vectorWidths), point.change, point.verdict ? nameOf(*point.verdict) : "",
                            forCsv(point.failure ? point.failure->message : ""));
        for (const Series& series : sweep.series)
            text += series.us[i] ? fmt::format(",{}", *series.us[i]) : ",";
    }
    return text + "\n";
}

/// Maps the name of each host series, or of each kernel series, to the number that `valueOf` has for it.
JsonValue jsonOfSeries(const SweepResult& sweep, bool ofHost,
                       const std::function<std::optional<double>(const Series&)>& valueOf) {
    JsonValue figures = JsonValue::object();
    for (const Series& series : sweep.series)
        if (const std::optional<double> value = valueOf(series); value && series.isOnHost == ofHost)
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
    if (point.verdict)
        entry["verdict"] = nameOf(*point.verdict);
    if (point.failure)
        entry["failure"] = describe(*point.failure, sweep.script);
    const auto timeOf = [&](const Series& series) { return series.us[index]; };
    entry["kernel_us"] = jsonOfSeries(sweep, false, timeOf);
    entry["host_us"] = jsonOfSeries(sweep, true, timeOf);
    return entry;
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
        if (series.isOnHost != ofHost)
            continue;
        table.columns.push_back({series.name, Holds::Figures});
        for (size_t i = 0; i < series.us.size(); ++i)
            table.rows[i].push_back(timeCell(series.us[i]));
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
        const bool isHeadline = series.name == "planning" || series.name == nameOfCompiler("fuselens");
        if (series.exponent && (isHeadline || isSuperlinear(series)))
            findings.push_back(
                {fmt::format("The {} time of {} grows with exponent {:.2f}{}.", series.isOnHost ? "host" : "kernel",
                             series.name, *series.exponent, isSuperlinear(series) ? ": faster than linearly" : ""),
                 isSuperlinear(series) ? Ink::Bad : Ink::Strong});
    }
    if (!findings.empty())
        findings.push_back({"Exponents are fitted to the larger half of the points. Planning covers the phases from "
                            "import to codegen.",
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
                       {"kernel_exponents", jsonOfSeries(sweep, false, &Series::exponent)},
                       {"host_exponents", jsonOfSeries(sweep, true, &Series::exponent)},
                       {"environment", sweep.environment},
                       {"notes", sweep.notes}});
}

} // namespace fuselens
