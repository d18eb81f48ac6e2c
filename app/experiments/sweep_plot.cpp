#include "app/experiments/sweep_plot.h"

#include "app/text/xml.h"
#include "engine/report/encoding.h"
#include "engine/report/wording.h"
#include "views/layout/palette.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace fuselens {
namespace {

/// Where points and values fall, as shares of a chart's width and height.
struct Chart {
    Quantity quantity;
    std::vector<const Series*> series;
    std::vector<double> across; ///< This holds each point's horizontal position.
    std::vector<double> ticks;  ///< These ascend, and enclose every value.
    bool varies = false;

    Chart(const SweepResult& sweep, Quantity quantity) : quantity(quantity) {
        const bool isNumeric =
            std::ranges::all_of(sweep.points, [](const SweepPoint& point) { return point.number > 0; });
        for (const SweepPoint& point : sweep.points)
            across.push_back(isNumeric ? std::log(*point.number) : static_cast<double>(across.size()));
        std::vector<double> values;
        for (const Series& each : sweep.series) {
            const size_t known = values.size();
            for (const std::optional<double>& value : each.values) {
                if (each.quantity == quantity && value > 0) {
                    values.push_back(*value);
                    varies |= *value != values[known];
                }
            }
            if (values.size() > known)
                series.push_back(&each);
        }
        if (series.empty())
            return;
        const auto [left, right] = std::ranges::minmax(across);
        for (double& x : across)
            x = right > left ? (x - left) / (right - left) : 0.5;
        chooseTicks(std::ranges::min(values), std::ranges::max(values));
    }

    double up(double value) const { return std::log(value / ticks.front()) / std::log(ticks.back() / ticks.front()); }

    std::string labelOf(double tick) const {
        if (quantity == Quantity::Registers)
            return fmt::format("{:g}", tick);
        const bool isBytes = quantity == Quantity::Bytes;
        const int unit = std::clamp(static_cast<int>(std::log10(tick * 1.001)) / 3, 0, isBytes ? 3 : 2);
        return fmt::format("{:g} {}", tick / std::pow(1000, unit),
                           isBytes ? std::array{"B", "kB", "MB", "GB"}[unit] : std::array{"µs", "ms", "s"}[unit]);
    }

private:
    /// Registers get powers of two, a wide range powers of ten, and a narrow one also their doubles and halves.
    void chooseTicks(double lowest, double highest) {
        constexpr double narrowRange = 30;
        const double base = quantity == Quantity::Registers ? 2 : 10;
        const std::vector<double> steps =
            base == 10 && highest < narrowRange * lowest ? std::vector<double>{1, 2, 5} : std::vector<double>{1};
        for (int power = static_cast<int>(std::floor(std::log(lowest) / std::log(base))) - 1;; ++power) {
            for (const double step : steps) {
                const double tick = step * std::pow(base, power);
                if (tick <= lowest)
                    ticks.clear();
                ticks.push_back(tick);
                if (tick > highest)
                    return;
            }
        }
    }
};

std::string titleOf(const Chart& chart) {
    constexpr std::array titles = {"Kernel time", "Bytes", "Most registers for each thread", "Host time"};
    return chart.series.front()->isEstimate ? "Estimated kernel time" : titles.at(static_cast<size_t>(chart.quantity));
}

std::string legendOf(const Series& series) {
    return series.exponent ? fmt::format("{} ({:.2f})", series.name, *series.exponent) : series.name;
}

class SvgChart {
public:
    SvgChart(pugi::xml_node svg, const SweepResult& sweep, const Chart& chart, const PlotStyle& style, double top)
        : m_svg(svg), m_sweep(sweep), m_chart(chart), m_style(style), m_top(top + 40), m_right(style.width - 230),
          m_span(style.height - 80) {}

    void draw(const std::string& title) {
        label(left, m_top - 24, "start", title, {"font-weight", "bold"});
        for (const double tick : m_chart.ticks) {
            line(left, yOf(tick), m_right, yOf(tick), m_style.grid);
            label(left - 8, yOf(tick) + 4, "end", m_chart.labelOf(tick));
        }
        drawPoints();
        label((left + m_right) / 2, m_top + m_span + 34, "middle", m_sweep.varied);
        for (size_t i = 0; i < m_chart.series.size(); ++i)
            drawSeries(*m_chart.series[i], i);
    }

private:
    static constexpr double left = 70;

    double xOf(size_t point) const { return left + 14 + m_chart.across[point] * (m_right - left - 28); }
    double yOf(double value) const { return m_top + m_span * (1 - m_chart.up(value)); }

    void line(double x1, double y1, double x2, double y2, const std::string& colour,
              const XmlAttribute& extra = {"", ""}) {
        addElement(m_svg, "line", {{"x1", x1}, {"y1", y1}, {"x2", x2}, {"y2", y2}, {"stroke", colour}, extra});
    }

    void label(double x, double y, std::string_view anchor, const std::string& text,
               const XmlAttribute& extra = {"", ""}) {
        addElement(m_svg, "text", {{"x", x}, {"y", y}, {"text-anchor", anchor}, extra}, text);
    }

    void drawPoints() {
        std::optional<double> lastLabel;
        std::optional<double> lastMark;
        for (size_t i = 0; i < m_sweep.points.size(); ++i) {
            const SweepPoint& point = m_sweep.points[i];
            const double x = xOf(i);
            line(x, m_top + m_span, x, m_top + m_span + 4, m_style.text);
            if (!lastLabel || std::abs(x - *lastLabel) > 8.0 * (widthOf(point.value) + 1))
                label(*(lastLabel = x), m_top + m_span + 18, "middle", clipped(point.value, 14));
            if (point.change.empty())
                continue;
            line(x, m_top - 4, x, m_top + m_span, m_style.mark, {"stroke-dasharray", "4 3"});
            if (!lastMark || std::abs(x - *lastMark) > 90)
                label(*(lastMark = x), m_top - 8, "middle",
                      point.change.starts_with("scheduler") ? "scheduler" : point.change, {"fill", m_style.mark});
        }
    }

    void drawSeries(const Series& series, size_t index) {
        const std::string colour = hexColour(seriesRgb(index));
        std::string corners;
        for (size_t i = 0; i < series.values.size(); ++i) {
            if (!(series.values[i] > 0))
                continue;
            corners += fmt::format("{:.1f},{:.1f} ", xOf(i), yOf(*series.values[i]));
            addElement(m_svg, "circle", {{"cx", xOf(i)}, {"cy", yOf(*series.values[i])}, {"r", "3"}, {"fill", colour}});
        }
        addElement(m_svg, "polyline",
                   {{"points", corners},
                    {"fill", "none"},
                    {"stroke", colour},
                    {"stroke-width", "2"},
                    {"stroke-dasharray", series.isEstimate ? "6 3" : ""}});
        const double y =
            m_top + 4 +
            std::min(19.0, (m_span + 30) / static_cast<double>(m_chart.series.size())) * static_cast<double>(index);
        line(m_right + 16, y, m_right + 36, y, colour, {"stroke-width", "4"});
        label(m_right + 42, y + 4, "start", legendOf(series), {"font-weight", isSuperlinear(series) ? "bold" : ""});
    }

    pugi::xml_node m_svg;
    const SweepResult& m_sweep;
    const Chart& m_chart;
    const PlotStyle& m_style;
    double m_top;
    double m_right;
    double m_span; ///< This is the height between the lowest tick and the highest.
};

/// The file's name says more than the name that nvFuser gives every repro.
const std::string& subjectOf(const SweepResult& sweep) {
    return sweep.fusion.starts_with("nvfuser_fusion") ? sweep.script : sweep.fusion;
}

} // namespace

std::string formatValue(const Series& series, double value) {
    if (series.quantity == Quantity::Bytes)
        return formatBytes(std::llround(value));
    if (series.quantity == Quantity::Registers)
        return fmt::format("{:g}", value);
    return (series.isEstimate ? "~" : "") + formatTime(value);
}

std::string sweepSvg(const SweepResult& sweep, const PlotStyle& style, std::optional<Quantity> only) {
    std::vector<Chart> charts;
    for (const Quantity quantity : allQuantities)
        if (Chart chart(sweep, quantity); !chart.series.empty() && only.value_or(quantity) == quantity)
            charts.push_back(std::move(chart));
    const double height = std::max(static_cast<double>(charts.size()) * style.height, 1.0);
    pugi::xml_document document;
    const pugi::xml_node svg = addElement(document, "svg",
                                          {{"xmlns", "http://www.w3.org/2000/svg"},
                                           {"width", style.width},
                                           {"height", height},
                                           {"viewBox", fmt::format("0 0 {} {}", style.width, height)},
                                           {"font-family", "sans-serif"},
                                           {"font-size", "12"},
                                           {"fill", style.text}});
    addElement(svg, "rect", {{"width", style.width}, {"height", height}, {"fill", style.background}});
    double top = 0;
    for (const Chart& chart : charts) {
        const bool hasExponents =
            std::ranges::any_of(chart.series, [](const Series* series) { return series->exponent.has_value(); });
        SvgChart(svg, sweep, chart, style, top)
            .draw(fmt::format("{} of {}{}", titleOf(chart), clipped(subjectOf(sweep), 40),
                              hasExponents ? ", with growth exponents" : ""));
        top += style.height;
    }
    return xmlTextOf(document);
}

void printPlot(Page& page, const SweepResult& sweep, Quantity quantity) {
    constexpr int columns = 64;
    constexpr int margin = 8;
    Chart chart(sweep, quantity);
    // Characters have no room for every phase, so those that make up the planning give way to their sum.
    std::erase_if(chart.series, [](const Series* series) {
        return series->quantity == Quantity::HostTime && !isSuperlinear(*series) && !series->name.ends_with("call") &&
               series->name != "planning" && series->name != "read" && series->name != "compile";
    });
    if (chart.series.empty() || !chart.varies)
        return;
    const bool isTime = quantity == Quantity::KernelTime || quantity == Quantity::HostTime;
    const int rows = std::max(isTime ? 12 : 6, 2 * (static_cast<int>(chart.ticks.size()) - 1));
    std::vector<std::string> tickLabels(rows + 1);
    for (const double tick : chart.ticks)
        tickLabels[std::lround(chart.up(tick) * rows)] = chart.labelOf(tick);
    const auto columnOf = [&](size_t point) {
        return static_cast<size_t>(std::lround(chart.across[point] * (columns - 1)));
    };
    std::vector<std::string> grid(rows + 1, std::string(columns, ' '));
    std::string labels(columns + 16, ' ');
    for (size_t i = 0; i < sweep.points.size(); ++i) {
        for (std::string& row : grid)
            row[columnOf(i)] = sweep.points[i].change.empty() ? row[columnOf(i)] : ':';
        const std::string value = sweep.points[i].value.substr(0, 14);
        const size_t start = columnOf(i) - std::min<size_t>(columnOf(i), 1);
        if (labels.find_first_not_of(' ', start) > columnOf(i) + value.size())
            labels.replace(columnOf(i), value.size(), value);
    }
    std::vector<std::string> legend;
    for (const Series* series : chart.series) {
        const char letter = static_cast<char>('a' + legend.size());
        legend.push_back(fmt::format("{} {}", letter, series->name));
        for (size_t i = 0; i < series->values.size(); ++i) {
            if (series->values[i] > 0) {
                char& cell = grid[std::lround(chart.up(*series->values[i]) * rows)][columnOf(i)];
                cell = cell == ' ' || cell == ':' ? letter : '*';
            }
        }
    }
    page.blank();
    page.line(margin + 2, {{titleOf(chart), Ink::Faint}});
    for (int row = rows; row >= 0; --row)
        page.line(margin - widthOf(tickLabels[row]), {{tickLabels[row] + " │", Ink::Faint}, {grid[row]}});
    page.line(margin + 2, {{labels, Ink::Faint}});
    page.paragraph(margin + 2, joined(legend, "   ") + (legend.size() > 1 ? "   * several" : ""), Ink::Faint);
}

} // namespace fuselens
