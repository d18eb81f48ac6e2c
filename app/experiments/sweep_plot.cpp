#include "app/experiments/sweep_plot.h"

#include "app/text/escape.h"
#include "engine/report/wording.h"
#include "views/layout/palette.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace fuselens {
namespace {

/// Where points and times fall, as shares of a chart's width and height.
struct Chart {
    std::vector<const Series*> series;
    std::vector<double> across; ///< For each point.
    int lowest = 0;             ///< These two are powers of ten.
    int highest = 0;

    Chart(const SweepResult& sweep, bool ofHost) {
        const bool isNumeric =
            std::ranges::all_of(sweep.points, [](const SweepPoint& point) { return point.number > 0; });
        for (const SweepPoint& point : sweep.points)
            across.push_back(isNumeric ? std::log(*point.number) : static_cast<double>(across.size()));
        std::vector<double> powers;
        for (const Series& each : sweep.series) {
            const size_t known = powers.size();
            for (const std::optional<double>& us : each.us)
                if (each.isOnHost == ofHost && us > 0)
                    powers.push_back(std::log10(*us));
            if (powers.size() > known)
                series.push_back(&each);
        }
        if (series.empty())
            return;
        const auto [left, right] = std::ranges::minmax(across);
        for (double& x : across)
            x = right > left ? (x - left) / (right - left) : 0.5;
        lowest = static_cast<int>(std::floor(std::ranges::min(powers)));
        highest = static_cast<int>(std::floor(std::ranges::max(powers))) + 1;
    }

    double up(double us) const { return (std::log10(us) - lowest) / (highest - lowest); }
};

std::string tickLabel(int power) {
    const int unit = std::clamp(power / 3, 0, 2);
    return fmt::format("{:g} {}", std::pow(10, power - 3 * unit), std::array{"µs", "ms", "s"}[unit]);
}

std::string legendOf(const Series& series) {
    return series.exponent ? fmt::format("{} ({:.2f})", series.name, *series.exponent) : series.name;
}

class SvgChart {
public:
    static constexpr double width = 900;
    static constexpr double height = 330;

    SvgChart(const SweepResult& sweep, const Chart& chart, const PlotColours& colours, double top)
        : m_sweep(sweep), m_chart(chart), m_colours(colours), m_top(top + 50) {}

    std::string draw(const std::string& title) {
        label(left, m_top - 28, "start", title, R"( font-weight="bold")");
        for (int power = m_chart.lowest; power <= m_chart.highest; ++power) {
            const double y = yOf(std::pow(10, power));
            line(left, y, right, y, m_colours.grid);
            label(left - 8, y + 4, "end", tickLabel(power));
        }
        drawPoints();
        label((left + right) / 2, m_top + span + 38, "middle", m_sweep.varied);
        for (size_t i = 0; i < m_chart.series.size(); ++i)
            drawSeries(*m_chart.series[i], i);
        return std::move(m_text);
    }

private:
    static constexpr double left = 70;
    static constexpr double right = 650;
    static constexpr double span = 230;

    double xOf(size_t point) const { return left + 14 + m_chart.across[point] * (right - left - 28); }
    double yOf(double us) const { return m_top + span * (1 - m_chart.up(us)); }

    void line(double x1, double y1, double x2, double y2, const std::string& colour, std::string_view more = "") {
        m_text += fmt::format(R"(<line x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}" stroke="{}"{}/>)"
                              "\n",
                              x1, y1, x2, y2, colour, more);
    }

    void label(double x, double y, std::string_view anchor, const std::string& text, std::string_view more = "") {
        m_text += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}"{}>{}</text>)"
                              "\n",
                              x, y, anchor, more, forXml(text));
    }

    void drawPoints() {
        std::optional<double> lastLabel;
        std::optional<double> lastMark;
        for (size_t i = 0; i < m_sweep.points.size(); ++i) {
            const SweepPoint& point = m_sweep.points[i];
            const double x = xOf(i);
            line(x, m_top + span, x, m_top + span + 4, m_colours.text);
            if (!lastLabel || std::abs(x - *lastLabel) > 8.0 * (widthOf(point.value) + 1))
                label(*(lastLabel = x), m_top + span + 18, "middle", clipped(point.value, 14));
            if (point.change.empty())
                continue;
            line(x, m_top - 4, x, m_top + span, m_colours.mark, R"( stroke-dasharray="4 3")");
            if (!lastMark || std::abs(x - *lastMark) > 90)
                label(*(lastMark = x), m_top - 8, "middle",
                      point.change.starts_with("scheduler") ? "scheduler" : point.change,
                      fmt::format(R"( fill="{}")", m_colours.mark));
        }
    }

    void drawSeries(const Series& series, size_t index) {
        const std::string colour = hexColour(seriesRgb(index));
        std::string corners;
        for (size_t i = 0; i < series.us.size(); ++i) {
            if (!(series.us[i] > 0))
                continue;
            corners += fmt::format("{:.1f},{:.1f} ", xOf(i), yOf(*series.us[i]));
            m_text += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="{}"/>)"
                                  "\n",
                                  xOf(i), yOf(*series.us[i]), colour);
        }
        m_text += fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="2"/>)"
                              "\n",
                              corners, colour);
        const double y = m_top + 4 + 19 * static_cast<double>(index);
        line(right + 16, y, right + 36, y, colour, R"( stroke-width="4")");
        label(right + 42, y + 4, "start", legendOf(series), isSuperlinear(series) ? R"( font-weight="bold")" : "");
    }

    const SweepResult& m_sweep;
    const Chart& m_chart;
    const PlotColours& m_colours;
    double m_top;
    std::string m_text;
};

} // namespace

std::string sweepSvg(const SweepResult& sweep, const PlotColours& colours) {
    std::string charts;
    double height = 0;
    for (const bool ofHost : {false, true}) {
        const Chart chart(sweep, ofHost);
        if (chart.series.empty())
            continue;
        const bool hasExponents =
            std::ranges::any_of(chart.series, [](const Series* series) { return series->exponent.has_value(); });
        charts += SvgChart(sweep, chart, colours, height)
                      .draw(fmt::format("{} time of {}{}", ofHost ? "Host" : "Kernel", clipped(sweep.fusion, 40),
                                        hasExponents ? ", with growth exponents" : ""));
        height += SvgChart::height;
    }
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" font-family="sans-serif" font-size="12" fill="{2}">
<rect width="{0}" height="{1}" fill="{3}"/>
{4}</svg>
)",
        SvgChart::width, std::max(height, 1.0), colours.text, colours.background, charts);
}

void printPlot(Page& page, const SweepResult& sweep, bool ofHost) {
    constexpr int columns = 64;
    constexpr int margin = 8;
    Chart chart(sweep, ofHost);
    // Characters have no room for every phase, so those that make up the planning give way to their sum.
    std::erase_if(chart.series, [](const Series* series) {
        return series->isOnHost && !isSuperlinear(*series) && !series->name.ends_with("call") &&
               series->name != "planning" && series->name != "read" && series->name != "compile";
    });
    if (chart.series.empty() || sweep.points.size() < 2)
        return;
    const int rowsPerPower = std::max(12 / (chart.highest - chart.lowest), 2);
    const int rows = rowsPerPower * (chart.highest - chart.lowest);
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
        for (size_t i = 0; i < series->us.size(); ++i) {
            if (series->us[i] > 0) {
                char& cell = grid[std::lround(chart.up(*series->us[i]) * rows)][columnOf(i)];
                cell = cell == ' ' || cell == ':' ? letter : '*';
            }
        }
    }
    page.blank();
    for (int row = rows; row >= 0; --row) {
        const std::string tick = row % rowsPerPower == 0 ? tickLabel(chart.lowest + row / rowsPerPower) : "";
        page.line(margin - widthOf(tick), {{tick + " │", Ink::Faint}, {grid[row]}});
    }
    page.line(margin + 2, {{labels, Ink::Faint}});
    page.paragraph(margin + 2, joined(legend, "   ") + "   * several", Ink::Faint);
}

} // namespace fuselens
