#include "app/experiments/sweep_text.h"

#include "app/experiments/sweep_plot.h"
#include "app/text/escape.h"
#include "engine/report/json.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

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

/// Of the series on one side, those for which `valueOf` has a number.
std::string figuresJson(const SweepResult& sweep, bool ofHost,
                        const std::function<std::optional<double>(const Series&)>& valueOf) {
    std::vector<std::string> members;
    for (const Series& series : sweep.series)
        if (const std::optional<double> value = valueOf(series); value && series.isOnHost == ofHost)
            members.push_back(jsonString(series.name) + ": " + jsonValue(*value));
    return "{" + joined(members, ", ") + "}";
}

std::string pointJson(const SweepResult& sweep, size_t index) {
    const SweepPoint& point = sweep.points[index];
    std::string text = "{\"value\": " + jsonString(point.value);
    if (point.isPlanned)
        text += fmt::format(R"(, "launches": {}, "schedulers": {}, "vector_widths": {})", point.launches,
                            jsonString(point.schedulers), jsonString(point.vectorWidths));
    if (!point.change.empty())
        text += ", \"change\": " + jsonString(point.change);
    if (point.verdict)
        text += ", \"verdict\": " + jsonString(nameOf(*point.verdict));
    if (point.failure)
        text += ", \"failure\": " + jsonString(describe(*point.failure, sweep.script));
    const auto timeOf = [&](const Series& series) { return series.us[index]; };
    return text + fmt::format(R"(, "kernel_us": {}, "host_us": {}}})", figuresJson(sweep, false, timeOf),
                              figuresJson(sweep, true, timeOf));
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
        const bool isHeadline = series.name == "planning" || series.name == labelOfContender("fuselens");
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
    std::vector<std::string> points;
    points.reserve(sweep.points.size());
    for (size_t i = 0; i < sweep.points.size(); ++i)
        points.push_back(pointJson(sweep, i));
    std::vector<std::string> environment;
    environment.reserve(sweep.environment.size());
    for (const auto& [key, value] : sweep.environment)
        environment.push_back(jsonString(key) + ": " + jsonString(value));
    const auto exponentOf = [](const Series& series) { return series.exponent; };
    return fmt::format(
        "{{\"script_path\": {}, \"fusion\": {}, \"varied\": {},\n \"points\": [\n  {}],\n"
        " \"kernel_exponents\": {},\n \"host_exponents\": {},\n \"environment\": {{{}}},\n \"notes\": {}}}\n",
        jsonString(sweep.script), jsonString(sweep.fusion), jsonString(sweep.varied), joined(points, ",\n  "),
        figuresJson(sweep, false, exponentOf), figuresJson(sweep, true, exponentOf), joined(environment, ", "),
        toJson(sweep.notes));
}

} // namespace fuselens
