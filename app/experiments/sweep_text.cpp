#include "app/experiments/sweep_text.h"

#include "app/experiments/sweep_plot.h"
#include "app/text/escape.h"
#include "engine/report/json.h"
#include "engine/report/wording.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace fuselens {
namespace {

Line planCells(const SweepPoint& point) {
    const bool isBad = point.failure || (point.verdict && !isRight(*point.verdict));
    return {{point.isPlanned ? std::to_string(point.launches) : ""},
            {point.schedulers},
            {point.vectorWidths},
            {point.change.empty() ? "" : "← " + point.change, Ink::Warning},
            {point.failure   ? "failed"
             : point.verdict ? std::string(nameOf(*point.verdict))
                             : "",
             isBad ? Ink::Bad : Ink::Good}};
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
    Table table =
        ofHost ? Table{"r", {sweep.varied}}
               : Table{"rrllll", {sweep.varied, "launches", "schedulers", "vector widths", "changes", "verdict"}};
    Line exponents(table.header.size());
    for (const SweepPoint& point : sweep.points) {
        table.rows.push_back(ofHost ? Line() : planCells(point));
        table.rows.back().insert(table.rows.back().begin(), {point.value, Ink::Strong});
    }
    for (const Series& series : sweep.series) {
        if (series.isOnHost != ofHost)
            continue;
        table.alignment += 'r';
        table.header.push_back(series.name);
        for (size_t i = 0; i < series.us.size(); ++i)
            table.rows[i].push_back({series.us[i] ? formatTime(*series.us[i]) : ""});
        exponents.push_back({series.exponent ? fmt::format("{:.2f}", *series.exponent) : "",
                             isSuperlinear(series) ? Ink::Bad : Ink::Strong});
        if (series.exponent)
            exponents[0] = {"exponent", Ink::Strong};
    }
    if (!exponents[0].text.empty())
        table.rows.push_back(std::move(exponents));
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
        findings.push_back(
            {"Exponents are fitted to the larger half of the points. Planning is import to codegen.", Ink::Faint});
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
