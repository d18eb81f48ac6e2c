// A SweepResult on logarithmic axes, where a power law is a straight line. Each Quantity has a chart.
#pragma once

#include "app/experiments/sweep.h"
#include "app/text/page.h"

namespace fuselens {

struct PlotStyle {
    std::string background = "#ffffff";
    std::string text = "#1c2330";
    std::string grid = "#d0d5dd";
    std::string mark = "#955800"; ///< This marks a change of schedule.
    double width = 900;           ///< These two are of one chart.
    double height = 330;
};

/// Returns "41.3 µs", "~41.3 µs" for an estimate, "126 MB" or "64".
std::string formatValue(const Series& series, double value);

/// Draws the charts one above the other, or only that of one Quantity.
std::string sweepSvg(const SweepResult& sweep, const PlotStyle& style = {}, std::optional<Quantity> only = {});
/// Draws a chart in characters. It prints nothing for a quantity that is unknown, or for a count that stays the same.
void printPlot(Page& page, const SweepResult& sweep, Quantity quantity);

} // namespace fuselens
